package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"betanmf/internal/atomicfile"
	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/internal/source"
	"betanmf/internal/unsafeslice"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/spike"
)

// readSystem reads A and, if it is named, B. The options in last apply to the last input only.
func (s *solution) readSystem(c *cli.Context, names []string, last matio.Options) (a, b matio.Compressed, err error) {
	var inputs [2]matio.Compressed
	for i, name := range names {
		o := matio.Options{Threads: last.Threads}
		if i == len(names)-1 {
			o = last
		}
		if inputs[i], err = readCompressed(c, name, o); err != nil {
			return a, b, err
		}
		s.descriptions = append(s.descriptions, inputs[i].Description)
	}
	return inputs[0], inputs[1], nil
}

func readCompressed(c *cli.Context, name string, o matio.Options) (a matio.Compressed, err error) {
	from := c.App.Reader
	if name == source.StandardInput {
		name = "standard input"
	} else {
		f, err := os.Open(name)
		if err != nil {
			return a, inputerror.Errorf("%s: %w", name, errors.Unwrap(err))
		}
		defer f.Close() //nolint:errcheck // only read
		from = f
	}
	if a, err = matio.ReadCompressed(c.Context, from, o); err != nil {
		return a, fmt.Errorf("%s: %w", name, err)
	}
	return a, nil
}

func asComplex(a matio.Compressed) *matrix.Compressed[complex128] {
	r := a.Real
	if r == nil {
		return a.Complex
	}
	z := &matrix.Compressed[complex128]{Rows: r.Rows, Cols: r.Cols, ByColumn: r.ByColumn, Starts: r.Starts, Indices: r.Indices, Values: make([]complex128, len(r.Values))}
	for e, v := range r.Values {
		z.Values[e] = complex(v, 0)
	}
	return z
}

// getRightHandSides returns the columns of b concatenated, or ones if b is nil. A single row of length a.Rows counts as a column.
func getRightHandSides[T spike.Scalar](a, b *matrix.Compressed[T]) ([]T, error) {
	if a.Rows != a.Cols {
		return nil, inputerror.Errorf("the matrix is %d×%d; a linear system needs a square one", a.Rows, a.Cols)
	}
	sides := 1
	if b != nil {
		if b.Rows == 1 && b.Cols == a.Rows {
			b = new(b.T())
		}
		if sides = b.Cols; b.Rows != a.Rows {
			return nil, inputerror.Errorf("the matrix has %d rows, and the right-hand side is %d×%d; it needs a row for each", a.Rows, b.Rows, b.Cols)
		}
	}
	if err := memory.Check(32*float64(a.Rows)*float64(sides), "the solution", "solve for fewer right-hand sides at a time"); err != nil {
		return nil, err
	}
	if b == nil {
		return slices.Repeat([]T{1}, a.Rows), nil
	}
	x, majorStride, minorStride := make([]T, a.Rows*sides), 1, a.Rows
	if b.ByColumn {
		majorStride, minorStride = minorStride, majorStride
	}
	for major := range len(b.Starts) - 1 {
		indices, values := b.MajorVector(major)
		for e, v := range values {
			x[major*majorStride+int(indices[e])*minorStride] += v
		}
	}
	return x, nil
}

// buildSolutionTable returns a matrix with a column for each solution vector in x, or two columns if x is complex.
func buildSolutionTable[T spike.Scalar](x []T, rows int) *matrix.Dense {
	from, sides := unsafeslice.As[float64](x), len(x)/rows
	suffixes := []string{""}
	if len(from) > len(x) {
		suffixes = []string{"_real", "_imag"}
	}
	parts := len(suffixes)
	table := matrix.Zeros(rows, sides*parts, matrix.F64)
	for side := range sides {
		name := "x"
		if sides > 1 {
			name = fmt.Sprint("x", side+1)
		}
		for part, suffix := range suffixes {
			table.ColLabels = append(table.ColLabels, name+suffix)
			for i := range rows {
				table.Set(i, side*parts+part, from[(side*rows+i)*parts+part])
			}
		}
	}
	return table
}

// reserveSolutionFile returns the path and the format of the output file, after checking that it can be written.
func reserveSolutionFile(c *cli.Context, inputs []string) (path string, format matio.Format, err error) {
	path = cmp.Or(c.String("output"), source.GetDefaultDirectory(inputs[0], "solve")+".csv")
	if format = matio.Format(strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))); format.Check() != nil {
		return "", "", inputerror.Errorf("-o is %q; it takes a file that ends in .csv, .tsv or .npy", path)
	}
	if err := atomicfile.Probe(path); err != nil {
		return "", "", inputerror.Errorf("%w", err)
	}
	return path, format, atomicfile.Check(path, c.Bool("force"), source.ListPaths(inputs...)...)
}
