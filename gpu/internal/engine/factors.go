//go:build cuda

package engine

import (
	"cmp"
	"errors"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/dense"
	"betanmf/internal/backend"
	"betanmf/matrix"
)

// This file has the methods of a run that set, copy and measure its factors.

func (r *run) Randomize(seed uint64, scale float64) error {
	factors := r.slots[backend.Current]
	return errors.Join(factors[backend.W].Apply("random", seed, uint64(backend.StreamW), scale), factors[backend.H].Apply("random", seed, uint64(backend.StreamH), scale))
}

func (r *run) SetFactors(to backend.Slot, f backend.Factors) error {
	for side, a := range r.slots[to] {
		host, err := matrix.New(a.Rows, a.Cols, f.Of(backend.Side(side)))
		if err != nil {
			return err
		}
		if err := a.Upload(host, 1, r.engine.Threads); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) Factors(from backend.Slot) (backend.Factors, error) {
	w, errW := r.downloadValues(backend.W, r.slots[from][backend.W].View)
	h, errH := r.downloadValues(backend.H, r.slots[from][backend.H].View)
	return backend.Factors{W: w, H: h}, errors.Join(errW, errH)
}

// downloadValues returns the entries of v, which must be shaped like the side's factor.
func (r *run) downloadValues(side backend.Side, v dense.View) ([]float64, error) {
	a := r.slots[backend.Current][side]
	a.View = v
	host, err := a.Download(matrix.F64, r.engine.Threads)
	if err != nil {
		return nil, err
	}
	return matrix.Values[float64](host), nil
}

func (r *run) Copy(to, from backend.Slot) error {
	return r.engine.Device.Do(func() (err error) {
		for side, a := range r.slots[from] {
			err = errors.Join(err, cu.MemcpyDtoDAsync(r.slots[to][side].View.Data, a.View.Data, int64(a.View.Bytes()), a.Device.Stream))
		}
		return err
	})
}

func (r *run) Divergence(beta float64) (float64, error) {
	return r.engine.Device.DoValue(func() (sum float64, err error) {
		for i, p := range r.getLossPlanners() {
			if r.engine.stream != nil {
				if err := r.engine.stream.EnqueueFetch(i); err != nil {
					return sum, err
				}
			}
			loss, err := r.loss.computeLoss(p, beta)
			if sum += loss; err != nil {
				return sum, err
			}
		}
		return sum, nil
	})
}

// getLossPlanners returns one planner for a resident X, or one for each block of a streamed X.
func (r *run) getLossPlanners() (planners []planner) {
	whole := r.newPlanner()
	if r.engine.stream == nil {
		return []planner{whole}
	}
	for _, b := range r.engine.stream.Blocks {
		p := whole
		p.selectBlock(b, &whole)
		planners = append(planners, p)
	}
	return planners
}

func (r *run) Sums(side backend.Side) (num, den []float64, err error) {
	d := r.engine.Device
	if err := d.Do(func() error { return cmp.Or(r.refreshPlans(), d.Enqueue(r.sums[side].launches...)) }); err != nil {
		return nil, nil, err
	}
	num, errNum := r.downloadValues(side, r.sums[side].num)
	den, errDen := r.downloadValues(side, r.sums[side].den)
	return num, den, errors.Join(errNum, errDen)
}

func (r *run) Norms() ([2]backend.Norms, error) {
	d := r.engine.Device
	return d.DoValue(func() (norms [2]backend.Norms, err error) {
		err = d.Enqueue(r.norms.launches...)
		for side := range norms {
			sums, errSums := r.norms.norms[side].download(d, r.k, 2)
			roughness, errRoughness := r.norms.roughness[side].download(d, r.k, 1)
			norms[side], err = backend.Norms{Sums: sums[0], Squares: sums[1]}, cmp.Or(err, errSums, errRoughness)
			for c := 0; c < r.k && r.laplacians[side] != nil; c++ {
				norms[side].Roughness = append(norms[side].Roughness, max(roughness[0][c], 0))
			}
		}
		return norms, err
	})
}
