// Package finalize turns the last iterate of a fit into its result: it normalizes the factors,
// converts them to the user's units, and measures them.
package finalize

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/backend"
	"betanmf/internal/graph"
	"betanmf/internal/optionname"
	"betanmf/internal/solver/device"
	"betanmf/internal/solver/formulation"
	"betanmf/matrix"
)

// Result has the factors and their measures, which nmf.Model documents.
type Result struct {
	W, H                                      *matrix.Dense
	Divergence, Objective, RelativeError, KKT float64
	Shares                                    []float64
	Roughness                                 [2][]float64 // nil for a side that is not smoothed
}

type finalizer struct {
	*formulation.Formulation
	device  *device.Device
	run     backend.Run
	factors backend.Factors
	Result
}

// Compute overwrites the current factors of run, and changes f.Exponents. iterationCount is for error messages.
func Compute(f *formulation.Formulation, d *device.Device, run backend.Run, iterationCount int) (_ *Result, err error) {
	z := &finalizer{Formulation: f, device: d, run: run}
	if z.factors, err = run.Factors(backend.Current); err != nil {
		return nil, err
	}
	for _, step := range []func() error{z.rebalance, z.computeKKT, z.computeShares} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	z.normalize()
	if err := z.measureLoss(iterationCount); err != nil {
		return nil, err
	}
	z.W, z.H = f.ExportFactor(backend.W, z.factors.W), f.ExportFactor(backend.H, z.factors.H)
	z.W.RowLabels, z.H.ColLabels = f.X.Labels()
	z.W.ColLabels = f.Fixed.ComponentNames(f.K)
	z.H.RowLabels = z.W.ColLabels
	z.measureObjective()
	return new(z.Result), nil
}

// measureLoss computes the divergence and the relative error of the normalized factors.
func (z *finalizer) measureLoss(iterationCount int) error {
	if err := z.run.SetFactors(backend.Current, z.factors); err != nil {
		return err
	}
	loss, err := z.run.Divergence(z.Rule.Beta)
	if err == nil {
		err = z.CheckFinite(loss, iterationCount)
	}
	halfSquares, halfTotal := loss, z.EstimatePowerSum(2)/2
	if err == nil && z.Rule.Beta != 2 {
		halfSquares, err = z.run.Divergence(2)
	}
	if err == nil && z.EntryWeights != nil {
		// The weighted norm of X is the error of W = 0.
		if err = z.run.SetFactors(backend.Current, backend.Factors{W: make([]float64, len(z.factors.W)), H: z.factors.H}); err == nil {
			halfTotal, err = z.run.Divergence(2)
		}
	}
	z.Divergence, z.RelativeError = z.UnscaleObjective(loss), math.Sqrt(halfSquares/halfTotal)
	if err == nil && !(z.RelativeError <= math.MaxFloat64) {
		return optionname.Errorf("the squared error is outside the range of %s; try {Precision=f64}", z.Scaling.Precision)
	}
	return err
}

// measureObjective adds the regularizers of the exported factors to the divergence.
func (z *finalizer) measureObjective() {
	factors := [2]mat.Matrix{z.W, z.H.T()}
	z.Objective = z.Divergence + z.Penalties[backend.W].Evaluate(z.W) + z.Penalties[backend.H].Evaluate(z.H.T())
	for side, neighbours := range z.Neighbours {
		if neighbours == nil {
			continue
		}
		z.Roughness[side] = make([]float64, z.K)
		for c := z.Rule.Sides[side].Fixed; c < z.K; c++ {
			v := mat.Col(nil, c, factors[1-side])
			z.Roughness[side][c] = graph.Roughness(neighbours.Laplacian, mat.Col(nil, c, factors[side]))
			z.Objective += neighbours.Lambda * floats.Dot(v, v) * z.Roughness[side][c] / 2
		}
	}
}
