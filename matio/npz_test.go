package matio

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/klauspost/compress/zip"
)

func npyOf(descr, shape string, values any) []byte {
	return npyFile("'"+descr+"'", "False", shape, encode(binary.LittleEndian, values))
}

func ints(values ...int64) []byte { return npyOf("<i8", fmt.Sprint(len(values), ","), values) }

// makeZIP stores the members as they are, each under its name and the suffix.
func makeZIP(t testing.TB, suffix string, members map[string][]byte) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: name + suffix})
		if err == nil {
			_, err = w.Write(members[name])
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func sparseNPZ(t testing.TB, kind string, rows, cols int64, arrays map[string][]byte) []byte {
	arrays = maps.Clone(arrays)
	arrays["format"], arrays["shape"] = npyOf("|S3", "", []byte(kind)), ints(rows, cols)
	return makeZIP(t, ".npy", arrays)
}

var smallArrays = map[string]map[string][]byte{
	"csr": {"data": npyOf("<f8", "7,", []float64{3, 1.5, 6, 2200, 7, 8, 0.25}), "indices": ints(2, 0, 2, 3, 0, 1, 3), "indptr": ints(0, 2, 4, 7)},
	"csc": {"data": npyOf("<f4", "7,", []float32{1.5, 7, 8, 3, 6, 2200, 0.25}), "indices": ints(0, 2, 2, 0, 1, 1, 2), "indptr": ints(0, 2, 3, 5, 7)},
	"coo": {"data": npyOf("<f4", "8,", []float32{0.25, 1.5, 4, 7, 3, 6, 2200, 4}), "row": ints(2, 0, 2, 2, 0, 1, 1, 2), "col": ints(3, 0, 1, 0, 2, 2, 3, 1)},
	"bsr": {"data": npyOf("<f4", "5, 1, 2", []float32{1.5, 0, 3, 0, 6, 2200, 7, 8, 0, 0.25}), "indices": ints(0, 1, 1, 0, 1), "indptr": ints(0, 2, 3, 5)},
	"dia": {"data": npyOf("<f4", "5, 4", []float32{7, 9, 9, 9, 0, 8, 9, 9, 1.5, 0, 0, 9, 9, 0, 6, 0.25, 9, 9, 3, 2200}), "offsets": ints(-2, -1, 0, 1, 2)},
}

func TestEverySparseFormatOfSciPy(t *testing.T) {
	for kind, arrays := range smallArrays {
		file := sparseNPZ(t, kind, 3, 4, arrays)
		assertReadsAs(t, file, Options{}, 4, small)
		assertTruncationsRejected(t, file, Options{})
	}
	coords := map[string][]byte{"data": npyOf("<i2", "2,", []int16{5, 7}), "coords": npyOf("<i4", "2, 2", []int32{1, 0, 1, 1})}
	assertReadsAs(t, sparseNPZ(t, "coo", 2, 2, coords), Options{}, 2, []float64{0, 7, 0, 5})
}

func TestBadSparseArraysAreNamed(t *testing.T) {
	for _, c := range []struct {
		kind, name string
		content    []byte
		part       string
	}{
		{"csr", "indices", ints(2, 0, 2, 4, 0, 1, 3), "indices[3] is 4"},
		{"csr", "indices", ints(2, 0, 2, 1<<32, 0, 1, 3), "indices[3] is 4294967296"},
		{"csr", "indices", ints(2, 0), "indices has 2 entries"},
		{"csr", "indptr", ints(0, 5, 4, 7), "indptr[2]"},
		{"csr", "indptr", ints(0, 2, 4, 9), "indptr runs"},
		{"csr", "indptr", ints(), "indptr has 0"},
		{"csr", "data", npyOf("<f8", "1000000000000,", []float64{1}), "data claims"},
		{"coo", "row", ints(2, 0, 2, 2, 0, 1, -1, 2), "row[6] is -1"},
		{"bsr", "indices", ints(0, 1, 1, 0, 2), "indices[4]"},
		{"bsr", "data", npyOf("<f4", "1, 2, 2", make([]float32, 4)), "do not tile"},
		{"dia", "offsets", ints(0), "offsets has 1"},
	} {
		arrays := maps.Clone(smallArrays[c.kind])
		arrays[c.name] = c.content
		assertRejected(t, sparseNPZ(t, c.kind, 3, 4, arrays), Options{}, c.part)
	}
	assertRejected(t, sparseNPZ(t, "csr", 3, 4, smallArrays["coo"]), Options{}, `"indices" is missing`)
	assertRejected(t, sparseNPZ(t, "lil", 3, 4, smallArrays["csr"]), Options{}, "lil")
	// One changed value shows only in the checksum.
	file := sparseNPZ(t, "csr", 3, 4, smallArrays["csr"])
	assertRejected(t, bytes.Replace(file, encode(binary.LittleEndian, 2200.0), encode(binary.LittleEndian, 2201.0), 1), Options{}, "checksum")
}

func TestArchiveGivesItsOnlyMatrixOrListsThem(t *testing.T) {
	members := map[string][]byte{"x": npyOf("<f8", "3, 4", small), "y": ints(1, 2, 3), "names": npyOf("|S1", "2, 2", []byte("abcd"))}
	assertReadsAs(t, makeZIP(t, ".npy", members), Options{}, 4, small)
	members["z"] = npyOf("<c8", "2, 2", []complex64{3 + 4i, 0, -1, 2i})
	file := makeZIP(t, ".npy", members)
	assertRejected(t, file, Options{}, `"x" (3×4), "z" (2×2)`)
	assertRejected(t, file, Options{Key: "w"}, `no array "w"`, `"x"`)
	assertRejected(t, file, Options{Key: "y"}, "two dimensions")
	assertRejected(t, file, Options{Key: "z"}, "Complex")
	assertReadsAs(t, file, Options{Key: "z", Complex: Power}, 2, []float64{25, 0, 1, 4})

	file = makeZIP(t, "", map[string][]byte{"a.csv": []byte(clean), "__MACOSX/._a.csv": {0}})
	assertReadsAs(t, file, Options{}, 3, cleanValues)
	assertRejected(t, makeZIP(t, "", map[string][]byte{"a.zip": file}), Options{}, "unpack")
	assertRejected(t, clean, Options{Key: "x"}, "Key")
}

// FuzzSparseNPZ changes the arrays, since a change to the archive stops at its checksum.
func FuzzSparseNPZ(f *testing.F) {
	for kind, a := range smallArrays {
		f.Add(kind, int16(3), int16(4), a["data"], slices.Concat(a["indices"], a["row"], a["offsets"]), slices.Concat(a["indptr"], a["col"]), false)
	}
	f.Fuzz(func(t *testing.T, kind string, rows, cols int16, data, first, second []byte, coords bool) {
		arrays := map[string][]byte{"data": data, "indices": first, "row": first, "offsets": first, "indptr": second, "col": second}
		if coords {
			arrays["coords"] = first
		}
		in, err := Read(t.Context(), bytes.NewReader(sparseNPZ(t, kind, int64(rows), int64(cols), arrays)), Options{Sparse: true, Complex: Power, Threads: 1})
		if err != nil {
			assertInputError(t, err)
		} else if m, n := in.Sparse.Dims(); m != int(rows) || n != int(cols) {
			t.Error(in.Description)
		}
	})
}

func TestCorruptIndexArrayIsReportedByItsChecksum(t *testing.T) {
	rows := ints(0, 1, 1)
	file := sparseNPZ(t, "coo", 2, 2, map[string][]byte{"data": ints(1, 2, 3), "row": rows, "col": ints(0, 0, 1)})
	file[bytes.Index(file, rows)+len(rows)-1] = 0x40
	assertRejected(t, file, Options{}, "checksum")
}
