package main

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"betanmf/datasets"
	"betanmf/internal/app/must"
	"betanmf/internal/backend"
	"betanmf/internal/parallel"
	"betanmf/internal/unsafeslice"
	"betanmf/matio"
	"betanmf/matrix"
)

// loader reads or generates a matrix in float32. A table of cases holds loaders, so that only the selected rows load data.
type loader func() matrix.Matrix

var (
	golub, breast21, cbcl, orl = publicDense("golub"), publicDense("breast21"), publicDense("cbcl"), publicDense("orl")
	pbmc, tdt2, classic        = publicSparse("pbmc-facs"), publicSparse("tdt2"), publicSparse("classic")
)

func publicDense(name string) loader {
	return func() matrix.Matrix { return loadPublic(name, matio.Options{}).Matrix }
}

// publicSparse returns a loader that puts the samples in rows.
func publicSparse(name string) loader {
	return func() matrix.Matrix {
		in := loadPublic(name, matio.Options{Sparse: true})
		if in.SamplesInColumns {
			return in.Sparse.TransposeInPlace()
		}
		return in.Sparse
	}
}

func loadPublic(name string, o matio.Options) *matio.Input {
	return must.Get(datasets.UserStore().Load(context.Background(), name, o))
}

// getPublicPath returns the path of the first file of a public data set.
func getPublicPath(name string) string {
	return must.Get(datasets.UserStore().Fetch(context.Background(), must.Get(datasets.Find(name))))[0]
}

func uniform(m, n int) loader {
	return func() matrix.Matrix { return generateUniform(m, n, matrix.F32, 1, 1) }
}

func skewed(m, n, total int) loader {
	return func() matrix.Matrix { return generateSkewed(m, n, total) }
}

// plantedCounts returns a loader of Poisson counts with mean W·H, where the entries of
// W and H have a gamma distribution with shape ½ and scale 1.
func plantedCounts(m, n, k int) loader {
	generateFactor := func(rows int, seed uint64) []float64 {
		rng, values := rand.New(rand.NewPCG(seed, 0)), make([]float64, rows*k)
		for i := range values {
			values[i] = math.Pow(rng.NormFloat64(), 2) / 2
		}
		return values
	}
	return func() matrix.Matrix {
		w, h, x := generateFactor(m, 1), generateFactor(n, 2), matrix.Zeros(m, n, matrix.F32)
		parallel.For(0, m, func(i int) {
			source := rand.NewPCG(3, uint64(i))
			for j := range n {
				x.Set(i, j, distuv.Poisson{Lambda: floats.Dot(w[i*k:][:k], h[j*k:][:k]), Src: source}.Rand())
			}
		})
		return x
	}
}

// stackedSkewed returns a loader of vertically stacked copies of a skewed matrix, each with different counts.
func stackedSkewed(m, n, total, copies int) loader {
	return func() matrix.Matrix {
		c := matrix.Arrays[float32](generateSkewed(m, n, total))
		stack := matrix.Compressed[float32]{Rows: m * copies, Cols: n, Starts: []int64{0}, Indices: slices.Repeat(c.Indices, copies), Values: slices.Repeat(c.Values, copies)}
		for i := range copies {
			for _, end := range c.Starts[1:] {
				stack.Starts = append(stack.Starts, int64(i*len(c.Values))+end)
			}
		}
		x := must.Get(matrix.NewSparse(stack, 0))
		x.Apply(0, func(i, j int, v float64) float64 { return v + math.Floor(backend.Random(1, 0, i*n+j, 1.9)) })
		return x
	}
}

func generateSkewed(m, n, total int) *matrix.Sparse {
	return must.Get(datasets.SkewedCounts(m, n, total, 1))
}

// generateUniform returns a matrix whose entries are uniform on (0, scale].
func generateUniform(m, n int, precision matrix.Precision, seed uint64, scale float64) *matrix.Dense {
	return generateDense(m, n, precision, func(index int) float64 { return backend.Random(seed, 0, index, scale) })
}

// generateDense returns the matrix whose entries are a function of their row-major index.
func generateDense(m, n int, precision matrix.Precision, getEntry func(index int) float64) *matrix.Dense {
	x := matrix.Zeros(m, n, precision)
	x.Apply(0, func(i, j int, _ float64) float64 { return getEntry(i*n + j) })
	return x
}

// generateScalars returns numbers whose real and imaginary parts, of type R, are uniform on (0, 1].
func generateScalars[T matrix.Scalar, R matrix.Float](count int) []T {
	values := make([]T, count)
	parts := unsafeslice.As[R](values)
	for i := range parts {
		parts[i] = R(backend.Random(1, 0, i, 1))
	}
	return values
}

// computeSquaredNorm accumulates in float64. R is the type of T's real part.
func computeSquaredNorm[R matrix.Float, T matrix.Scalar](values []T) (sum float64) {
	for _, part := range unsafeslice.As[R](values) {
		sum += float64(part) * float64(part)
	}
	return sum
}
