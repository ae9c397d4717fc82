package matio

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"betanmf/matrix"
)

const (
	banner   = "%%MatrixMarket matrix "
	general  = banner + "coordinate real general\n"
	smallMTX = general + "% a comment\n3 4 7\n1 1 1.5\n1 3 3\n2 3 6\n2 4 2200\n3 1 7\n3 2 8\n3 4 0.25\n"
)

func TestEverySpellingOfMatrixMarket(t *testing.T) {
	respelled := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(smallMTX) }
	for name, text := range map[string]string{
		"clean": smallMTX, "CRLF": respelled("\n", "\r\n"), "CR": respelled("\n", "\r"), "tabs": respelled(" ", "\t"), "padded": respelled(" ", "  ", "\n", " \n\n "),
		"capitals": strings.ToUpper(smallMTX), "no last line end": strings.TrimSpace(smallMTX), "UTF-16": utf16(unicode.LittleEndian, smallMTX),
		"UTF-8 mark": "\ufeff" + smallMTX, "comments among entries": respelled("3 1 7\n", "% late\n3 1 7 % seven\n"),
		"comment first": "% by hand\n" + smallMTX,
		"Fortran and R": respelled("2200", "2.2D+03", "3 2 8", "3e+00 2.0 +8"),
		"untidy":        general + "3 4 9\n3 4 0.25\n2 4 2000\n1 2 0\n3 2 8\n1 1 1.5\n2 4 200\n2 3 6\n3 1 7\n1 3 3\n",
		"array":         banner + "array real general\n3 4\n1.5\n0\n7\n0\n0\n8\n3\n6\n0\n0\n2200\n.25\n",
	} {
		t.Run(name, func(t *testing.T) { assertReadsAs(t, text, Options{}, 4, small) })
	}
}

var mtxVariants = map[string][]float64{
	"coordinate pattern general\n2 2 2\n1 2\n2 2\n":                           {0, 1, 0, 1},
	"coordinate integer symmetric\n2 2 2\n2 1 5\n2 2 3\n":                     {0, 5, 5, 3},
	"coordinate integer symmetric\n2 2 1\n1 2 5\n":                            {0, 5, 5, 0},
	"coordinate real skew-symmetric\n2 2 1\n2 1 5\n":                          {0, -5, 5, 0},
	"coordinate real general\n2 2 0\n":                                        {0, 0, 0, 0},
	"coordinate real general\n2 2 2\n1 1 NaN\n2 1 inf\n":                      {math.NaN(), 0, math.Inf(1), 0},
	"coordinate complex general\n2 2 3\n1 1 3 0\n2 2 0 -1\n1 1 0 4\n":         {5, 0, 0, 1},
	"coordinate complex hermitian\n2 2 1\n2 1 3 4\n":                          {0, 5, 5, 0},
	"array real symmetric\n2 2\n1\n2\n3\n":                                    {1, 2, 2, 3},
	"array real skew-symmetric\n2 2\n4\n":                                     {0, -4, 4, 0},
	"array complex general\n2 2\n1 0\n0 2\n3 4\n0 0\n":                        {1, 5, 2, 0},
	"coordinate unsigned-integer general\n2 2 1\n00000000002 000000001 017\n": {0, 0, 17, 0},
}

func TestEveryVariantOfMatrixMarket(t *testing.T) {
	for text, expected := range mtxVariants {
		t.Run(text, func(t *testing.T) { assertReadsAs(t, banner+text, Options{Complex: Magnitude}, 2, expected) })
	}
	assertReadsAs(t, "%%MatrixMarket vector coordinate real general\n3 1\n2 5\n", Options{}, 1, []float64{0, 5, 0})
	assertReadsAs(t, banner+"array complex general\n1 1\n3 4\n", Options{Complex: Power}, 1, []float64{25})
	assertEntries(t, mustRead(t, general+"1 2 2\n1 1 2\n1 2 1e-60\n", Options{}).Matrix, 2, []float64{2, 1e-60})
}

func TestBadMatrixMarketIsRejectedWithItsLine(t *testing.T) {
	padding := strings.Repeat("1 1 1\n", 20)
	for text, parts := range map[string][]string{
		general + "2 2 41\n" + padding + "3 1 1\n" + padding:          {"line 23", `row "3"`},
		general + "2 2 41\n" + padding + "1 0 1\n" + padding:          {"line 23", `column "0"`},
		general + "2 2 41\n" + padding + "1 1 1,5\n" + padding:        {"line 23", "not a number"},
		general + "2 2 41\n" + padding + "1 1 1 1\n" + padding:        {"line 23", "3 numbers"},
		general + "2 2 41\n" + padding + "1.5 1 1\n" + padding:        {"line 23", "outside"},
		general + "2 2 41\n" + padding + "4294967297 1 1\n" + padding: {"line 23", "outside"},
		general + "2 2 19\n" + padding:                                {"line 22", "past the 19"},
		general + "2 2 21\n" + padding:                                {"line 2 gives 21", "after 20"},
		general + "2 2 1000000000000\n" + padding:                     {"line 2", "truncated"},
		general + "2 2 1\n1 1 -":                                      {"line 3"},
		"Output:\n" + smallMTX:                                        {"line 1"},
		general + "2 2\n":                                             {"line 2"},
		general + "-2 2 0\n":                                          {"line 2"},
		general + "0 2 0\n":                                           {"empty"},
		general + "3000000000 2 0\n":                                  {"at most 2147483647"},
		general:                                                       {"truncated"},
		banner + "coordinate quaternion general\n":                    {"line 1", "quaternion"},
		banner + "array pattern general\n1 1\n":                       {"pattern"},
		banner + "coordinate complex general\n1 1 1\n1 1 3 4\n":       {"Complex"},
		banner + "coordinate real symmetric\n2 3 0\n":                 {"square"},
		banner + "coordinate real symmetric\n2 2 2\n2 1 5\n1 2 5\n":   {"count twice"},
		general + "2000000 2000000 1\n1 1 1\n":                        {"dense", "of memory"},
	} {
		assertRejected(t, text, Options{}, parts...)
	}
	// The size of a compressed file does not reveal that the header is wrong.
	assertRejected(t, makeGzip(t, []byte(general+"2 2 1000000000000\n"+strings.Repeat(padding, 1000))), Options{}, "line 2", "of memory")
}

func TestLongMatrixMarketIsTheSameInAnyOrderOnAnyThreads(t *testing.T) {
	const m, n, stored = 300, 200, 150000
	random := rand.New(rand.NewPCG(1, 1))
	position, expected := make([]int, stored), make([]float64, m*n)
	for e := range position {
		position[e] = random.IntN(m * n)
		expected[position[e]] += float64(position[e]%11) / 2
	}
	for threads, order := range map[int]func(a, b int) int{
		3: func(_, _ int) int { return 0 }, 1: func(a, b int) int { return a/n - b/n }, 4: func(a, b int) int { return a%n - b%n },
	} {
		text := fmt.Appendf(nil, "%s%d %d %d\n", general, m, n, stored)
		for _, e := range slices.SortedStableFunc(slices.Values(position), order) {
			text = fmt.Appendf(text, "%d %d %g\n", e/n+1, e%n+1, float64(e%11)/2)
		}
		assertEntries(t, mustRead(t, text, Options{Threads: threads}).Matrix, n, expected)
		assertRejected(t, append(text, "1 1 1\n"...), Options{Threads: threads}, "line 150003")
	}
}

func TestLinearSystemKeepsSignsAndComplexEntries(t *testing.T) {
	read := func(file []byte) Compressed {
		t.Helper()
		c, err := ReadCompressed(t.Context(), bytes.NewReader(file), Options{})
		if err != nil || (c.Real == nil) == (c.Complex == nil) {
			t.Fatal(c, err)
		}
		return c
	}
	if c := read([]byte(banner + "coordinate real skew-symmetric\n2 2 1\n2 1 0.1\n")); !slices.Equal(slices.Sorted(slices.Values(c.Real.Values)), []float64{-0.1, 0.1}) {
		t.Errorf("%+v", c.Real)
	}
	if c := read([]byte("-2\n0\n5\n")); c.Real.Rows != 3 || !slices.Equal(c.Real.Values, []float64{-2, 5}) {
		t.Errorf("%+v", c.Real)
	}
	expected := matrix.Compressed[complex128]{Rows: 2, Cols: 2, Starts: []int64{0, 2, 3}, Indices: []int32{0, 1, 0}, Values: []complex128{-1, 3 - 4i, 3 + 4i}}
	for _, file := range [][]byte{
		[]byte(banner + "coordinate complex hermitian\n2 2 2\n2 1 3 4\n1 1 -1 0\n"),
		npyOf("<c8", "2, 2", []complex64{-1, 3 - 4i, 3 + 4i, 0}),
		sparseNPZ(t, "csr", 2, 2, map[string][]byte{"data": npyOf("<c16", "3,", expected.Values), "indices": ints(0, 1, 0), "indptr": ints(0, 2, 3)}),
	} {
		got := *read(file).Complex
		if got.ByColumn { // the pattern is symmetric
			got.ByColumn, got.Values[1], got.Values[2] = false, got.Values[2], got.Values[1]
		}
		if fmt.Sprint(got) != fmt.Sprint(expected) {
			t.Errorf("got %+v, expected %+v", got, expected)
		}
	}
	if c := read(npyOf("<c16", "2,", []complex128{1i, -2})); c.Complex.Rows != 2 || c.Complex.Cols != 1 {
		t.Errorf("%+v", c.Complex)
	}
}

func TestTenxDirectories(t *testing.T) {
	dir := t.TempDir()
	set := func(prefix, features string, pack func([]byte) []byte, suffix string) {
		writeFile(t, filepath.Join(dir, prefix+"matrix.mtx"+suffix), pack([]byte(smallMTX)))
		writeFile(t, filepath.Join(dir, prefix+"barcodes.tsv"+suffix), pack([]byte("a\r\nb\r\nc\r\nd\r\n\r\n")))
		name, content, _ := strings.Cut(features, ":")
		writeFile(t, filepath.Join(dir, prefix+name+".tsv"+suffix), pack([]byte(content)))
	}
	packed := func(content []byte) []byte { return makeGzip(t, content) }
	set("v2/hg19/", "genes:E1\tp\nE2\tq\nE3\tr\n", bytes.Clone, "")
	set("v3/", "features:E1\tp\tGene Expression\nE2\tq\tAntibody Capture\nE3\tr\tGene Expression", packed, ".gz")
	set("geo/GSM1_", "genes:p\nq\nr\n", packed, ".gz")
	set("geo/GSM2_", "genes:p\nq\n", packed, ".gz")
	writeFile(t, filepath.Join(dir, "bare/matrix.mtx"), []byte(smallMTX))
	read := func(name, key string) (*Input, error) {
		return ReadFile(t.Context(), filepath.Join(dir, name), Options{Key: key})
	}
	for name, key := range map[string]string{"v2": "", "v2/hg19": "", "v3": "all", "geo": "GSM1"} {
		in, err := read(name, key)
		if err != nil || !in.SamplesInColumns {
			t.Fatal(name, err)
		}
		assertEntries(t, in.Matrix, 4, small)
		assertLabels(t, in.Matrix, smallRows, smallCols)
	}
	for _, key := range []string{"", "Gene Expression"} {
		in, err := read("v3", key)
		if err != nil {
			t.Fatal(err)
		}
		assertEntries(t, in.Matrix, 4, slices.Concat(small[:4], small[8:]))
		if len(in.Notices) != 1 || !strings.Contains(in.Notices[0], "Antibody Capture") {
			t.Errorf("the notices are %q, and should name the type that was left out", in.Notices)
		}
	}
	for _, c := range [][3]string{{"geo", "", `"GSM1", "GSM2"`}, {"geo", "GSM2", "2 features"}, {"v3", "RNA", "Antibody Capture"}, {"bare", "", "barcodes.tsv"}} {
		_, err := read(c[0], c[1])
		assertInputError(t, err, c[2])
	}
}

func FuzzMatrixMarket(f *testing.F) {
	f.Add([]byte(smallMTX+strings.Repeat(" ", 40)), uint8(0))
	for text := range mtxVariants {
		f.Add([]byte(banner+text), uint8(2))
	}
	fuzzReader(f)
}
