package cpu

import (
	"math"

	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/internal/kernel"
	"betanmf/matrix"
)

const (
	// panelBytes is the size of one component of a panel: four AVX-512 vectors.
	panelBytes = kernel.GrainBytes
	// maxLanes is the most elements in any vector.
	maxLanes = 16
)

// factor is a rows×k matrix in panels of panelRows rows. Entry (i, c) is at
// panel(i/side)[c*side+i%side], and the last panel is padded with zeros.
type factor[T matrix.Float] struct {
	rows, k, panelRows int
	data               []T
	isW                bool // its rows correspond to the rows of X, and not to the columns
}

func newFactor[T matrix.Float](rows, k int, isW bool) *factor[T] {
	f := &factor[T]{rows: rows, k: k, panelRows: panelBytes / kernel.SizeOf[T](), isW: isW}
	// The transposition kernel reads past the last panel, up to a whole number of vectors.
	size := f.panelCount() * k * f.panelRows
	f.data = kernel.MakeAligned[T](size + maxLanes*f.panelRows)[:size]
	return f
}

func (f *factor[T]) getSide() backend.Side {
	if f.isW {
		return backend.W
	}
	return backend.H
}

func (f *factor[T]) panelCount() int { return intmath.CeilDiv(f.rows, f.panelRows) }

func (f *factor[T]) panel(p int) []T { return f.data[p*f.k*f.panelRows:][:f.k*f.panelRows] }

// height returns the number of rows in a panel.
func (f *factor[T]) height(p int) int { return min(f.panelRows, f.rows-p*f.panelRows) }

// setPanel sets panel p from its rows in row-major order, and flushes subnormals to 0.
func (f *factor[T]) setPanel(p int, rows []float64) {
	minimum, panel := kernel.MinNormal[T](), f.panel(p)
	for i := range f.height(p) {
		for c, v := range rows[i*f.k:][:f.k] {
			if math.Abs(v) < minimum {
				v = 0
			}
			panel[c*f.panelRows+i] = T(v)
		}
	}
}

// copyPanel copies an array that is shaped like panel p to its position in a row-major matrix.
func (f *factor[T]) copyPanel(rowMajor []float64, p int, panel []T) {
	for i := range f.height(p) {
		row := rowMajor[(p*f.panelRows+i)*f.k:][:f.k]
		for c := range row {
			row[c] = float64(panel[c*f.panelRows+i])
		}
	}
}
