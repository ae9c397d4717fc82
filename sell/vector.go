package sell

import (
	"math/cmplx"
	"unsafe"

	"betanmf/internal/inputerror"
	"betanmf/internal/kernel"
	"betanmf/internal/parallel"
	"betanmf/matrix"
)

// Dots holds the inner products of y = A·x and another vector z, accumulated in double precision.
type Dots struct {
	ZY     complex128 // zᴴy
	YY, ZZ float64
}

func (d *Dots) add(other Dots) { d.ZY, d.YY, d.ZZ = d.ZY+other.ZY, d.YY+other.YY, d.ZZ+other.ZZ }

// MulVec sets y to A·x. y must not overlap x.
func (a *Matrix[T]) MulVec(y, x []T) error {
	_, err := a.MulVecDots(y, x, nil)
	return err
}

// MulVecDots is MulVec, and computes the inner products in the same pass. z has the length of y and must not
// overlap it; z may be x.
func (a *Matrix[T]) MulVecDots(y, x, z []T) (total Dots, err error) {
	level, err := a.checkOperands(y, x, 1)
	if err != nil {
		return total, err
	}
	if z != nil && (len(z) != len(y) || slicesOverlap(y, z)) {
		return total, inputerror.Errorf("z has %d entries; it must have %d, and must not overlap y", len(z), len(y))
	}
	gather, group := kernel.Gather[T](level), a.getGroupSize()
	tasks := a.Work()/minTaskEntries + 1
	pieces, parts := make([]T, a.Pieces), make([]Dots, tasks)
	parallel.For(a.threads, tasks, func(task int) {
		first, end := a.Span(task, tasks)
		sums, release := acquireBuffer[T](&a.sums, (end-first)*a.C)
		defer release()
		for chunk := first; chunk < end; chunk++ {
			chunkSums, offset, steps := sums[(chunk-first)*a.C:][:a.C], int(a.Starts[chunk]), a.getChunkLength(chunk)
			if steps == 0 {
				clear(chunkSums)
			}
			for r := 0; r < a.C && steps > 0; r += group {
				gather(chunkSums[r:r+group], x, a.Indices[offset+r:], a.Values[offset+r:], a.C, steps)
			}
		}
		firstUnsplit := max(first*a.C, min(a.Pieces, end*a.C))
		copy(pieces[min(first*a.C, a.Pieces):], sums)
		parts[task] = storeRows(y, z, a.Owners[firstUnsplit:end*a.C], sums[firstUnsplit-first*a.C:])
	})
	rows, sums := make([]int32, len(a.Long)), make([]T, len(a.Long))
	for i, row := range a.Long {
		count, _, stride := a.Cut(int(row))
		for piece := range count {
			sums[i] += pieces[int(a.Slots[row])+piece*stride]
		}
		rows[i] = row + 1
	}
	total = storeRows(y, z, rows, sums)
	for _, part := range parts {
		total.add(part)
	}
	return total, nil
}

// getGroupSize returns the number of slots that one kernel call processes.
func (l *Layout) getGroupSize() int {
	if l.C%kernel.Group == 0 {
		return kernel.Group
	}
	return 1
}

func (l *Layout) getChunkLength(chunk int) int { return int(l.Starts[chunk+1]-l.Starts[chunk]) / l.C }

// storeRows writes each sum to y at its 1-based row index, and returns these rows' contribution to the inner
// products. Empty slots, whose row is 0, must come last.
func storeRows[T matrix.Scalar](y, z []T, rows []int32, sums []T) Dots {
	for len(rows) > 0 && rows[len(rows)-1] == 0 {
		rows = rows[:len(rows)-1]
	}
	for i, row := range rows {
		y[row-1] = sums[i]
	}
	if z == nil {
		return Dots{}
	}
	switch z := any(z).(type) {
	case []float32:
		return computeRealDots(z, rows, any(sums).([]float32))
	case []float64:
		return computeRealDots(z, rows, any(sums).([]float64))
	case []complex64:
		return computeComplexDots(z, rows, any(sums).([]complex64))
	}
	return computeComplexDots(any(z).([]complex128), rows, any(sums).([]complex128))
}

func computeRealDots[T matrix.Float](z []T, rows []int32, sums []T) Dots {
	var zy, yy, zz float64
	for i, row := range rows {
		y, z := float64(sums[i]), float64(z[row-1])
		zy, yy, zz = zy+z*y, yy+y*y, zz+z*z
	}
	return Dots{complex(zy, 0), yy, zz}
}

func computeComplexDots[T complex64 | complex128](z []T, rows []int32, sums []T) (d Dots) {
	for i, row := range rows {
		y, z := complex128(sums[i]), complex128(z[row-1])
		d.add(Dots{cmplx.Conj(z) * y, real(cmplx.Conj(y) * y), real(cmplx.Conj(z) * z)})
	}
	return d
}

// CheckLengths returns an error unless y and x are valid lengths for blocks of the given width in y = A·x.
func (l *Layout) CheckLengths(y, x, width int) error {
	if width < 1 || float64(y) != float64(l.Rows)*float64(width) || float64(x) != float64(l.Cols)*float64(width) {
		return inputerror.Errorf("y has %d entries and x has %d, which are not %d vectors for a %d×%d matrix", y, x, width, l.Rows, l.Cols)
	}
	return nil
}

// checkOperands validates y and x, and returns the instruction set for the product.
func (a *Matrix[T]) checkOperands(y, x []T, width int) (kernel.Level, error) {
	if err := a.CheckLengths(len(y), len(x), width); err != nil {
		return 0, err
	}
	if slicesOverlap(y, x) {
		return 0, inputerror.Errorf("y overlaps x; pass a separate slice for y")
	}
	if a.getGroupSize() != kernel.Group {
		return kernel.Portable, nil
	}
	return kernel.Chosen()
}

func slicesOverlap[T any](a, b []T) bool {
	getAddress := func(e *T) uintptr { return uintptr(unsafe.Pointer(e)) }
	return len(a) > 0 && len(b) > 0 && getAddress(&a[0]) <= getAddress(&b[len(b)-1]) && getAddress(&b[0]) <= getAddress(&a[len(a)-1])
}
