//go:build cuda

package engine

import (
	"fmt"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/dense"
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/internal/objective"
	"betanmf/matrix"
)

// penalties has the L1 and L2 coefficient of each padded column of a factor. Both pointers are 0 if there are none.
type penalties struct{ l1, l2 cu.DevicePtr }

func (c penalties) GetArgs() []any { return []any{c.l1, c.l2} }

func (p *planner) getPaddedRank() int { return p.factors[backend.W].Cols * dense.TileSide }

func (p *planner) allocatePenalties() penalties {
	return penalties{p.allocateEntries(p.getPaddedRank()), p.allocateEntries(p.getPaddedRank())}
}

// GetConstantPenalties returns each side's coefficients that do not depend on the factors, or nil slices.
// They come from the uncoupled regularizers, and from the weights of an ElasticNet with UnitNormPartner.
// A coupled regularizer that has no kernel is an error.
func GetConstantPenalties(rule backend.Rule, k int) (coefficients [2]objective.Coefficients, err error) {
	var uncoupled [2][]objective.Regularizer
	for side := range rule.Sides {
		for _, regularizer := range rule.Sides[side].Regularizers {
			switch r := regularizer.(type) {
			case *objective.ElasticNet:
				uncoupled[side] = append(uncoupled[side], &objective.ElasticNet{L1: r.L1, L2: r.L2})
			case *objective.Smoothness:
			default:
				if uncoupled[side] = append(uncoupled[side], r); r.IsCoupled() {
					return coefficients, fmt.Errorf("the GPU has no kernel for the regularizer %T", r)
				}
			}
		}
		rule.Sides[side].Regularizers = uncoupled[side]
	}
	for side := range uncoupled {
		if uncoupled[side] != nil {
			coefficients[side] = rule.Coefficients(backend.Side(side), k, [2]backend.Norms{})
		}
	}
	return coefficients, nil
}

// FindUnitNormPenalty returns the side that has an ElasticNet with UnitNormPartner, and the first
// column to which the unit norm applies.
func FindUnitNormPenalty(rule backend.Rule) (penalized backend.Side, firstColumn int, found bool) {
	firstColumn = max(rule.Sides[backend.W].Fixed, rule.Sides[backend.H].Fixed)
	for side, sideRule := range rule.Sides {
		if e := objective.Find[*objective.ElasticNet](sideRule.Regularizers); e != nil && e.UnitNormPartner {
			return backend.Side(side), firstColumn, true
		}
	}
	return backend.W, firstColumn, false
}

// planPenalties plans Rule.Coefficients, except for the terms of a Smoothness.
func (p *planner) planPenalties(side backend.Side) penalties {
	penalized, firstColumn, found := FindUnitNormPenalty(p.rule)
	if !found {
		return p.constantPenalties[side]
	}
	dst, norms := p.allocatePenalties(), p.planBothNorms()
	p.addLaunches(p.getKernel("penalty", "computeUnitNormPenalty").BindThreads(p.getPaddedRank(), dst, p.getPaddedRank(), p.constantPenalties[penalized],
		norms[penalized].data, norms[penalized.Other()], side != penalized, firstColumn, p.rule.FactorFloor, p.rule.TermCap))
	return dst
}

// sliceSums is float64 partial sums over the rows of a factor: for each of count slices of the rows,
// and for each padded column, one value of each quantity.
type sliceSums struct {
	data  cu.DevicePtr
	count int
}

func (s sliceSums) GetArgs() []any { return []any{s.data, s.count} }

// download adds the slices, and returns the totals of the first k columns for each quantity.
func (s sliceSums) download(d *cuda.Device, k, quantities int) ([][]float64, error) {
	columns := intmath.RoundUp(k, dense.TileSide)
	values, totals := make([]float64, s.count*columns*quantities), make([][]float64, quantities)
	err := d.CopyToHost(values, s.data, 1)
	for q := range totals {
		totals[q] = make([]float64, columns)
		for i := range s.count * columns {
			totals[q][i%columns] += values[i*quantities+q]
		}
		totals[q] = totals[q][:k]
	}
	return totals, err
}

// planNorms plans two quantities for each column of a factor: its sum and its sum of squares.
func (p *planner) planNorms(side backend.Side) sliceSums {
	const sliceTiles, maxSlices = 64, 128
	count := min(intmath.CeilDiv(max(p.x.View.Rows, p.x.View.Cols), sliceTiles), maxSlices)
	if p.stream != nil { // every process must have the same count
		count = maxSlices
	}
	u, values := p.factors[side], 2*count*p.getPaddedRank()
	norms := sliceSums{p.arena.Allocate(8 * values), count}
	if p.addLaunches(p.getKernel("penalty", "computeNorms").Bind(u.Cols, count, u, norms.data)); side == backend.W {
		p.planAllReduce(norms.data, values, matrix.F64)
	}
	return norms
}

func (p *planner) planBothNorms() [2]sliceSums {
	return [2]sliceSums{p.planNorms(backend.W), p.planNorms(backend.H)}
}

// normsPlan has the launches of Run.Norms, and the location of their results.
type normsPlan struct {
	launches         []cuda.Launch
	norms, roughness [2]sliceSums
}

func (p *planner) newNormsPlan() (n normsPlan) {
	n.launches = p.recordLaunches(func() {
		n.norms, n.roughness = p.planBothNorms(), [2]sliceSums{p.planRoughness(backend.W), p.planRoughness(backend.H)}
	})
	return n
}
