package initialize

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/backend"
)

// computeNNDSVD makes a component of each singular triplet: the positive parts of both
// its vectors or the negative parts, whichever have the larger norm (Boutsidis and
// Gallopoulos 2008). It returns factors of count columns.
func (s svd) computeNNDSVD() (f backend.Factors, count int) {
	count = len(s.values)
	var out [2]*mat.Dense
	for side, vectors := range s.vectors {
		out[side] = mat.NewDense(vectors.RawMatrix().Rows, count, nil)
	}
	for c, value := range s.values {
		best := 0.0
		for _, sign := range []float64{1, -1} {
			var parts [2][]float64
			var norms [2]float64
			for side, vectors := range s.vectors {
				parts[side] = mat.Col(nil, c, vectors)
				for i, v := range parts[side] {
					parts[side][i] = max(sign*v, 0)
				}
				norms[side] = floats.Norm(parts[side], 2)
			}
			if weight := norms[0] * norms[1]; weight > best {
				best = weight
				for side, part := range parts {
					floats.Scale(math.Sqrt(value*weight)/norms[side], part)
					out[side].SetCol(c, part)
				}
			}
		}
	}
	return backend.Factors{W: out[backend.W].RawMatrix().Data, H: out[backend.H].RawMatrix().Data}, count
}
