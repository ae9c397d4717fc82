package matio

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"betanmf/matio/internal/core"
	"betanmf/matio/internal/npy"
	"betanmf/matrix"
)

func npyFile(descr, order, shape string, body []byte) []byte {
	header := fmt.Sprintf("{'descr': %s, 'fortran_order': %s, 'shape': (%s), }\n", descr, order, shape)
	return append(append(binary.LittleEndian.AppendUint16([]byte(npy.Magic+"\x01\x00"), uint16(len(header))), header...), body...)
}

func encode(order binary.ByteOrder, values any) []byte {
	body, _ := binary.Append(nil, order, values)
	return body
}

func writeTempFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "x")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryTypeAndByteOrder(t *testing.T) {
	for code, c := range map[string]struct {
		stored any
		want   []float64
	}{
		"b1": {[]bool{true, false}, []float64{1, 0}},
		"u1": {[]uint8{1, 255}, []float64{1, 255}}, "i1": {[]int8{1, -128}, []float64{1, -128}},
		"u2": {[]uint16{1, 65535}, []float64{1, 65535}}, "i2": {[]int16{1, -300}, []float64{1, -300}},
		"u4": {[]uint32{1, 1 << 31}, []float64{1, 1 << 31}}, "i4": {[]int32{1, -70000}, []float64{1, -70000}},
		"u8": {[]uint64{1, 1 << 63}, []float64{1, 1 << 63}}, "i8": {[]int64{1, -1 << 40}, []float64{1, -1 << 40}},
		"f2": {[]uint16{0x3e00, 1}, []float64{1.5, 0x1p-24}},
		"f4": {[]float32{1.5, -3}, []float64{1.5, -3}}, "f8": {[]float64{1.5, -3}, []float64{1.5, -3}},
	} {
		for decimalMark, order := range map[string]binary.ByteOrder{"<": binary.LittleEndian, ">": binary.BigEndian} {
			for _, p := range []matrix.Precision{matrix.F32, matrix.F64} {
				t.Run(decimalMark+code+"/"+p.String(), func(t *testing.T) {
					body := encode(order, c.stored)
					x := mustRead(t, npyFile("'"+decimalMark+code+"'", "False", "1, 2", body), Options{Precision: p}).Matrix
					assertEntries(t, x, 2, c.want)
					if x.Precision() != p {
						t.Errorf("stored in %v", x.Precision())
					}
					assertEntries(t, mustRead(t, body, Options{Precision: p, Raw: RawOptions{Rows: 2, Cols: 1, Dtype: decimalMark + code}}).Matrix, 1, c.want)
				})
			}
		}
	}
}

func TestColumnMajorIsNotTransposed(t *testing.T) {
	for _, shape := range [][2]int{{2, 3}, {1, 70000}, {3, 50001}, {701, 333}, {600001, 2}} {
		m, n := shape[0], shape[1]
		stored, expected := make([]float32, m*n), make([]float64, m*n)
		for offset := range expected {
			stored[offset%n*m+offset/n], expected[offset] = float32(offset), float64(offset)
		}
		file := npyFile("'<f4'", "True", fmt.Sprintf("%d, %d", m, n), encode(binary.LittleEndian, stored))
		assertEntries(t, mustRead(t, file, Options{Threads: 3}).Matrix, n, expected)
	}
}

func TestWideningAnArrayDoesNotDependOnThreads(t *testing.T) {
	x := randomMatrix(6, core.ChunkEntries, matrix.F64)
	x.Set(3, 0, 1e-200)
	file := encodeMatrix(t, x, NPY)
	alone := mustRead(t, file, Options{Threads: 1}).Matrix
	if alone.At(3, 0) != 1e-200 || float32(alone.At(0, 1)) != float32(x.At(0, 1)) || float32(alone.At(5, 1)) != float32(x.At(5, 1)) {
		t.Errorf("entries were lost: %v, %v, %v", alone.At(3, 0), alone.At(0, 1), alone.At(5, 1))
	}
	assertEntries(t, mustRead(t, file, Options{Threads: 6}).Matrix, core.ChunkEntries, getEntries(alone))
}

func TestBadNPYIsRejectedFromFileAndStream(t *testing.T) {
	good := npyFile("'<f4'", "False", "2, 3", make([]byte, 24))
	for name, c := range map[string]struct {
		file []byte
		part string
	}{
		"truncated":      {good[:len(good)-1], "truncated"},
		"cut header":     {good[:20], "header"},
		"two arrays":     {bytes.Repeat(good, 2), "one array"},
		"huge header":    {[]byte(npy.Magic + "\x02\x00\xff\xff\xff\xff{}"), "header"},
		"future version": {[]byte(npy.Magic + "\x09\x00\x02\x00\x00\x00{}"), "version 9"},
		"huge claim":     {npyFile("'<f4'", "False", "1000000000, 1000000", nil), "1000000000×1000000"},
		"overflow":       {npyFile("'<f4'", "False", "4294967296, 4294967296", nil), "4294967296×4294967296"},
		"no rows":        {npyFile("'<f4'", "False", "0, 3", nil), "empty"},
		"vector":         {npyFile("'<f4'", "False", "6,", make([]byte, 24)), "two dimensions"},
		"four axes":      {npyFile("'<f4'", "False", "1, 1, 2, 3", make([]byte, 24)), "two dimensions"},
		"complex":        {npyFile("'<c8'", "False", "1, 3", make([]byte, 24)), "complex"},
		"objects":        {npyFile("'|O'", "False", "1, 3", make([]byte, 24)), "astype"},
		"Unicode":        {npyFile("'<U2'", "False", "1, 3", make([]byte, 24)), "astype"},
		"records":        {npyFile("[('a', '<f4')]", "False", "2, 3", make([]byte, 24)), "records"},
	} {
		t.Run(name, func(t *testing.T) {
			assertRejected(t, c.file, Options{}, c.part)
			_, err := ReadFile(t.Context(), writeTempFile(t, c.file), Options{})
			assertInputError(t, err, c.part)
		})
	}
	assertRejected(t, good, withTable(TableOptions{Labels: new(1)}), "text tables")
	assertRejected(t, good, Options{Raw: RawOptions{Rows: 2, Cols: 3, Dtype: "f4"}}, "its own shape")
}

func TestRawMismatchSuggestsAShape(t *testing.T) {
	o := Options{Raw: RawOptions{Rows: 2, Cols: 3, Dtype: "float32"}}
	assertRejected(t, make([]byte, 48), o, "Raw.Dtype=float64", "Raw.Rows=4x3", "Raw.Rows=2x6")
	assertRejected(t, make([]byte, 28), o, "7 entries")
	assertRejected(t, make([]byte, 23), o, "truncated")
	assertRejected(t, make([]byte, 24), Options{Raw: RawOptions{Rows: 2, Cols: 3}}, "Raw.Dtype")
	assertRejected(t, make([]byte, 24), Options{Raw: RawOptions{Rows: 2, Cols: 3, Dtype: "float"}}, "float32")
}

func TestRawFileMayBeginLikeAnotherFormat(t *testing.T) {
	in, err := ReadFile(t.Context(), writeTempFile(t, []byte("\x1f\x8b\x08\x00")), Options{Raw: RawOptions{Rows: 2, Cols: 2, Dtype: "uint8", ColumnMajor: true}})
	if err != nil {
		t.Fatal(err)
	}
	assertEntries(t, in.Matrix, 2, []float64{0x1f, 8, 0x8b, 0})
}

type zeroReader struct{}

func (zeroReader) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestMoreEntriesThanAnInt32Counts(t *testing.T) {
	if os.Getenv("BETANMF_LARGE_TESTS") == "" {
		t.Skip("it takes 9 GiB of memory; set BETANMF_LARGE_TESTS to run it")
	}
	const m, n = 65537, 32768
	file := io.MultiReader(bytes.NewReader(npyFile("'|u1'", "False", fmt.Sprintf("%d, %d", m, n), nil)), io.LimitReader(zeroReader{}, m*n-1), strings.NewReader("\x07"))
	in, err := Read(t.Context(), file, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if got := in.Matrix.At(m-1, n-1); got != 7 {
		t.Errorf("the last entry is %v", got)
	}
}

func FuzzNPY(f *testing.F) {
	f.Add(npyFile("'>i2'", "True", "2, 3", make([]byte, 12)))
	f.Add(npyFile("'<f8'", "False", "1L, 1L", make([]byte, 8)))
	f.Fuzz(func(t *testing.T, file []byte) {
		in, err := ReadFile(t.Context(), writeTempFile(t, file), Options{})
		if err != nil {
			assertInputError(t, err)
		} else if m, n := in.Matrix.Dims(); m*n == 0 || m*n > len(file) {
			t.Errorf("%d bytes gave a %s", len(file), in.Description)
		}
	})
}
