package distributed

import (
	"betanmf/cluster"
	"betanmf/internal/backend"
	"betanmf/matrix"
)

// Lead returns an engine for all of x, made of the leader's and those that the
// other processes Serve. After one of its runs has failed it sends no more requests, since the
// others may be waiting in a sum.
func Lead(x *matrix.Blocks, local backend.Engine) backend.Engine {
	return &leader{process: newProcess(x, local)}
}

type leader struct {
	*process
	failure error
}

func (l *leader) ResidentFraction() float64 { return backend.GetResidentFraction(l.local) }

func (l *leader) broadcast(q request, given backend.Factors) (r result, err error) {
	if l.failure == nil {
		_, l.failure = cluster.Broadcast(l.group, q)
	}
	if l.failure != nil && q.Method != closeRun && q.Method != closeEngine {
		return r, l.failure
	}
	if r, err = l.execute(q, given); err != nil && q.Method != newRun {
		l.failure = err
	}
	return r, err
}

func (l *leader) NewRun(k int, rule backend.Rule) (backend.Run, error) {
	if _, err := l.broadcast(request{Method: newRun, K: k, Rule: rule}, backend.Factors{}); err != nil {
		return nil, err
	}
	return run{l, len(l.runs) - 1}, nil
}

func (l *leader) Close() { _, _ = l.broadcast(request{Method: closeEngine}, backend.Factors{}) } // which cannot fail

type run struct {
	leader *leader
	index  int
}

func (r run) broadcast(q request) (result, error) {
	q.Run = r.index
	return r.leader.broadcast(q, backend.Factors{})
}

func (r run) call(q request) error {
	_, err := r.broadcast(q)
	return err
}

func (r run) Randomize(seed uint64, scale float64) error {
	return r.call(request{Method: randomize, Seed: seed, Scalar: scale})
}

func (r run) SetFactors(to backend.Slot, f backend.Factors) error {
	_, err := r.leader.broadcast(request{Method: setFactors, Run: r.index, To: to}, f)
	return err
}

func (r run) Factors(from backend.Slot) (backend.Factors, error) {
	got, err := r.broadcast(request{Method: factors, From: from})
	return backend.Factors{W: got.arrays[backend.W], H: got.arrays[backend.H]}, err
}

func (r run) Copy(to, from backend.Slot) error {
	return r.call(request{Method: copySlot, To: to, From: from})
}

func (r run) Iterate(steps backend.Steps) error {
	return r.call(request{Method: iterate, Steps: steps})
}

func (r run) Divergence(beta float64) (float64, error) {
	got, err := r.broadcast(request{Method: divergence, Scalar: beta})
	return got.divergence, err
}

func (r run) Norms() ([2]backend.Norms, error) {
	got, err := r.broadcast(request{Method: norms})
	return got.norms, err
}

func (r run) Sums(side backend.Side) (num, den []float64, err error) {
	got, err := r.broadcast(request{Method: sums, Side: side})
	return got.arrays[0], got.arrays[1], err
}

func (r run) Close() { _ = r.call(request{Method: closeRun}) } // which cannot fail
