package datasets

import (
	"math"
	"math/rand/v2"

	"betanmf/internal/inputerror"
	"betanmf/internal/parallel"
	"betanmf/spike"
)

// Band returns the test matrix of Li, Serban and Negrut (2017): n×n with the half-bandwidth k, entries uniform on
// [−10, 10], and a diagonal of d times the absolute sum of the row's other entries. Band.Compressed converts it to
// CSR.
func Band(n, k int, d float64, seed uint64) (*spike.Band, error) {
	if k < 1 || !(d >= 0) || math.IsInf(d, 0) {
		return nil, inputerror.Errorf("the half-bandwidth is %d and the dominance %g; they must be at least 1 and 0", k, d)
	}
	a, err := spike.NewBand(n, k)
	if err != nil {
		return nil, err
	}
	const rows = 1024
	parallel.For(0, (n+rows-1)/rows, func(task int) {
		rng := rand.New(rand.NewPCG(seed, uint64(task)))
		for i := task * rows; i < min((task+1)*rows, n); i++ {
			first, row := a.Row(i)
			sum := 0.0
			for j := range row {
				if first+j != i {
					row[j] = 20*rng.Float64() - 10
					sum += math.Abs(row[j])
				}
			}
			row[i-first] = d * sum
		}
	})
	return a, nil
}
