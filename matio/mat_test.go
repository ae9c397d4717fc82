package matio

import (
	"slices"
	"strings"
	"testing"

	"betanmf/internal/hdf5"
)

func requireHDF5(t *testing.T) {
	t.Helper()
	if err := hdf5.Load(); err != nil {
		t.Skip(err)
	}
}

func TestEveryVersionOfMATLAB(t *testing.T) {
	for name, keys := range map[string]string{
		"v4.mat": "dense sparse z zs", "v6.mat": "dense sparse z zs s.inner", "v7.mat": "dense sparse z zs s.inner", "v73.mat.gz": "dense sparse z s.inner",
	} {
		t.Run(name, func(t *testing.T) {
			if name == "v73.mat.gz" {
				requireHDF5(t)
			}
			file := readFixture(t, name)
			for key := range strings.FieldsSeq(keys) {
				assertReadsAs(t, file, Options{Key: key, Complex: Magnitude}, 4, small)
			}
			assertRejected(t, file, Options{}, "Key", `"dense" (3×4)`, `"sparse"`)
			assertRejected(t, file, Options{Key: "name"}, "matrix of numbers")
			assertRejected(t, file, Options{Key: "z"}, "Complex")
			assertRejected(t, file[:len(file)-3], Options{Key: "dense"}, "truncated")
		})
	}
	file := slices.Clone(readFixture(t, "v7.mat"))
	file[128+8+int(file[128+4])-1]++ // the first variable's checksum
	assertRejected(t, file, Options{Key: "dense"}, "checksum")
}

func FuzzMATLAB(f *testing.F) {
	for _, name := range []string{"v4.mat", "v6.mat", "v7.mat"} {
		for key := range uint8(5) {
			f.Add(readFixture(f, name), key<<2|2)
		}
	}
	fuzzReader(f, "dense", "sparse", "z", "zs", "s.inner")
}
