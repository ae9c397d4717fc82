package formulation

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"betanmf/internal/backend"
	"betanmf/internal/inputerror"
	"betanmf/internal/solver/hostfactor"
	"betanmf/matrix"
)

// Fixed is the first Count columns of one factor, which the user gave.
type Fixed struct {
	Side   backend.Side
	Count  int
	values []float64 // row-major, in the user's units
	means  []float64 // of each column
	names  []string  // of each column, or nil
}

func (f *Formulation) loadFixed() (err error) {
	side, name, given := f.FixedSide, f.FixedName(), f.Options.Fixed
	if given == nil {
		return nil
	}
	rows, cols := given.Dims()
	x := Fixed{Side: side, Count: [2]int{cols, rows}[side]}
	if x.Count > f.K {
		m, n := f.X.Dims()
		return inputerror.Errorf("%s is %d×%d, which is %d components; raise {K}, or check that it is %s", name, rows, cols, x.Count,
			[2]string{fmt.Sprintf("%d rows with a column for each component", m), fmt.Sprintf("%d columns with a row for each component", n)}[side])
	}
	if labelled, ok := given.(*matrix.Dense); ok {
		x.names = [2][]string{labelled.ColLabels, labelled.RowLabels}[side]
	}
	if x.values, err = f.AlignFactor(name, side, given, x.Count, true); err != nil {
		return err
	}
	x.means = hostfactor.Factor{Values: x.values, K: x.Count, Threads: f.Threads}.ColumnSums()
	floats.Scale(float64(x.Count)/float64(len(x.values)), x.means)
	if c := floats.MinIdx(x.means); x.means[c] == 0 {
		return inputerror.Errorf("component %d of %s is all zeros; remove it", c+1, name)
	}
	f.Fixed = x
	return nil
}

// ComponentNames returns k names: those of the fixed components, and then unused numbers. It
// returns nil if the fixed components have none.
func (x Fixed) ComponentNames(k int) []string {
	names := slices.Clone(x.names)
	for number := len(names) + 1; names != nil && len(names) < k; number++ {
		if name := strconv.Itoa(number); !slices.Contains(x.names, name) {
			names = append(names, name)
		}
	}
	return names
}

// CopyTo writes the fixed columns, times 2^exponents, to a factor that has a column for each exponent.
func (x Fixed) CopyTo(factor []float64, exponents []int) {
	for i, v := range x.values {
		c := i % x.Count
		factor[i/x.Count*len(exponents)+c] = math.Ldexp(v, exponents[c])
	}
}

// ReleaseFactors drops the copies of the given factors, from a Formulation that only describes others like it.
func (f *Formulation) ReleaseFactors() { f.Initial, f.Fixed.values = nil, nil }
