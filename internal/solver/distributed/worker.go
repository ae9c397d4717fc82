// Package distributed shares work among the processes of a group.
//
// For one large fit, the leader's engine broadcasts each call, and every process executes it on its
// partition of X. The engines reduce their own sums. This package scatters and gathers the factor
// that is partitioned with X. For many fits, each process runs some of them on the whole of X.
package distributed

import (
	"cmp"
	"slices"

	"betanmf/cluster"
	"betanmf/internal/backend"
	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
)

// method names a method of backend.Engine or backend.Run.
type method int

const (
	closeEngine method = iota
	newRun
	closeRun
	randomize
	setFactors
	factors
	copySlot
	iterate
	divergence
	norms
	sums
)

// request is a call with its arguments, except the factors.
type request struct {
	Method   method
	Run, K   int
	Rule     backend.Rule
	To, From backend.Slot
	Side     backend.Side
	Steps    backend.Steps
	Seed     uint64
	Scalar   float64 // a scale, or β
}

// result is the result of any method. Only the leader's is complete.
type result struct {
	arrays     [2][]float64 // the factors, or the sums
	divergence float64
	norms      [2]backend.Norms
}

// process is one process's engine.
type process struct {
	x     *matrix.Blocks
	group cluster.Group
	local backend.Engine
	outer backend.Side // the factor that is partitioned
	runs  []backend.Run
	ranks []int // k of each run
}

func newProcess(x *matrix.Blocks, local backend.Engine) *process {
	return &process{x: x, group: x.Group(), local: local, outer: map[bool]backend.Side{false: backend.W, true: backend.H}[x.ByColumn()]}
}

// Serve executes the leader's requests on this process's engine, until that is closed. After
// an error the other processes may wait for ever, so the caller must end them.
func Serve(x *matrix.Blocks, local backend.Engine) error {
	for m := newProcess(x, local); ; {
		q, err := cluster.Broadcast(m.group, request{})
		if err != nil {
			return err
		}
		// All the processes know of a run that could not be made.
		if _, err = m.execute(q, backend.Factors{}); err != nil && q.Method != newRun || q.Method == closeEngine {
			return err
		}
	}
}

// execute calls a method. The leader alone gives the factors of setFactors.
func (m *process) execute(q request, given backend.Factors) (r result, err error) {
	switch q.Method {
	case closeEngine:
		m.local.Close()
		return r, nil
	case newRun:
		run, failure := m.local.NewRun(q.K, q.Rule)
		if err = cluster.AllReduceError(m.group, failure); err == nil {
			m.runs, m.ranks = append(m.runs, run), append(m.ranks, q.K)
		} else if failure == nil {
			run.Close()
		}
		return r, err
	}
	switch run, k := m.runs[q.Run], m.ranks[q.Run]; q.Method {
	case closeRun:
		run.Close()
		m.runs[q.Run] = nil
	case randomize:
		err = run.Randomize(q.Seed, q.Scalar)
	case setFactors:
		w, errW := m.scatter(backend.W, given.W, k)
		h, errH := m.scatter(backend.H, given.H, k)
		if err = cmp.Or(errW, errH); err == nil {
			err = run.SetFactors(q.To, backend.Factors{W: w, H: h})
		}
	case factors:
		var f backend.Factors
		if f, err = run.Factors(q.From); err == nil {
			r.arrays = [2][]float64{f.W, f.H}
			r.arrays[m.outer], err = m.gather(r.arrays[m.outer], k)
		}
	case copySlot:
		err = run.Copy(q.To, q.From)
	case iterate:
		err = run.Iterate(q.Steps)
	case divergence:
		r.divergence, err = run.Divergence(q.Scalar)
	case norms:
		r.norms, err = run.Norms()
	case sums:
		r.arrays[0], r.arrays[1], err = run.Sums(q.Side)
		for i := 0; i < len(r.arrays) && err == nil && q.Side == m.outer; i++ {
			r.arrays[i], err = m.gather(r.arrays[i], k)
		}
	}
	return r, err
}

func (m *process) isLeader() bool { return m.group.RankInfo().Rank == cluster.Leader }

// scatter returns this process's part of a factor that the leader has whole.
func (m *process) scatter(side backend.Side, whole []float64, k int) ([]float64, error) {
	if !m.isLeader() {
		data, _, err := m.group.Receive(cluster.Leader)
		return unsafeslice.As[float64](data), err
	}
	partOf := func(rank int) []float64 {
		if first, end := m.x.RangeOf(rank); side == m.outer {
			return whole[first*k : end*k]
		}
		return whole
	}
	for _, rank := range cluster.Others(m.group) {
		if err := m.group.Send(rank, unsafeslice.As[byte](partOf(rank))); err != nil {
			return nil, err
		}
	}
	return partOf(cluster.Leader), nil
}

// gather gives the leader the processes' rows, one after another.
func (m *process) gather(local []float64, k int) ([]float64, error) {
	if !m.isLeader() {
		return nil, m.group.Send(cluster.Leader, unsafeslice.As[byte](local))
	}
	_, rowCount := m.x.RangeOf(m.group.RankInfo().Size - 1)
	whole := slices.Grow(local, rowCount*k-len(local))
	for _, rank := range cluster.Others(m.group) {
		data, _, err := m.group.Receive(rank)
		if err != nil {
			return nil, err
		}
		whole = append(whole, unsafeslice.As[float64](data)...)
	}
	return whole, nil
}
