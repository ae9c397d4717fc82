package matio

import "testing"

func TestOctaveTextGivesItsMatrices(t *testing.T) {
	const file = "# Created by Octave 9.2.0\n" +
		"# name: full\n# type: matrix\n# rows: 3\n# columns: 4\n 1.5 0 3 0\n 0 0 6 2200\n 7 8 0 0.25\n\n\n" +
		"# name: title\n# type: string\n# elements: 1\n# length: 2\nab\n\n\n" +
		"# name: thin\n# type: sparse matrix\n# nnz: 7\n# rows: 3\n# columns: 4\n1 1 1.5\n3 1 7\n3 2 8\n1 3 3\n2 3 6\n2 4 2200\n3 4 0.25\n\n\n"
	for _, key := range []string{"full", "thin"} {
		assertReadsAs(t, file, Options{Key: key}, 4, small)
	}
	assertRejected(t, file, Options{}, `"full" (3×4), "thin" (3×4)`)
	assertRejected(t, file, Options{Key: "title"}, "save -v7")
	assertRejected(t, file[:len(file)-12], Options{Key: "thin"}, "truncated")
	assertRejected(t, file[:100], Options{Key: "full"}, "truncated")
}
