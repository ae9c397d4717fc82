package backend

import (
	"cmp"
	"errors"

	"betanmf/cluster"
	"betanmf/matrix"
)

// ErrOutOfMemory matches the error of a device that has no free memory for something.
var ErrOutOfMemory = errors.New("the device is out of memory")

// BlockRun is a Run on this process's rows of an X that is read in blocks of rows, so W is its outer factor. Its
// norms and the sums of H are reduced over all the processes, and its divergence covers only its own rows. Its
// Iterate is not used.
type BlockRun interface {
	Run
	// Pass takes one half-step, or two that Rule.CanOverlap, in one read of X.
	Pass([]HalfStep) error
}

// NewPassEngine returns an engine that iterates with the passes of the runs of e, which must be BlockRuns. If
// isTransposed, e holds the transpose of X, so that its blocks are columns of X.
func NewPassEngine(e Engine, p Problem, isTransposed bool) Engine {
	x, _ := p.X.(*matrix.Blocks)
	m, n := p.X.Dims()
	return passEngine{e, x, p.Group(), m, n, map[bool]Side{false: W, true: H}[isTransposed]}
}

type passEngine struct {
	Engine
	x     *matrix.Blocks // or nil
	group cluster.Group
	m, n  int
	outer Side // the factor that is the inner engine's W
}

// GetResidentFraction returns the fraction of X that an engine keeps on its device from one pass to the next.
func GetResidentFraction(e Engine) float64 {
	if partial, ok := e.(interface{ ResidentFraction() float64 }); ok {
		return partial.ResidentFraction()
	}
	return 1
}

func (e passEngine) ResidentFraction() float64 { return GetResidentFraction(e.Engine) }

// inner converts a side to that of the inner engine, or back.
func (e passEngine) inner(s Side) Side { return s ^ e.outer }

func (e passEngine) swap(f Factors) Factors { return Factors{f.Of(e.inner(W)), f.Of(e.inner(H))} }

func (e passEngine) NewRun(k int, rule Rule) (Run, error) {
	rule.Sides = [2]SideRule{rule.Sides[e.inner(W)], rule.Sides[e.inner(H)]}
	run, err := e.Engine.NewRun(k, rule)
	if err != nil {
		return nil, err
	}
	return &passRun{passEngine: e, run: run.(BlockRun), k: k, rule: rule}, nil
}

// passRun pairs each half-step of the inner engine's W with the following one of H. If X is transposed, that
// belongs to the next iteration, so the first is deferred.
type passRun struct {
	passEngine
	run     BlockRun
	k       int
	rule    Rule // the inner engine's
	pending []HalfStep
}

func (r *passRun) Iterate(steps Steps) error {
	outerRule := r.rule
	outerRule.Sides = [2]SideRule{r.rule.Sides[r.inner(W)], r.rule.Sides[r.inner(H)]}
	for _, step := range outerRule.HalfSteps(r.k, steps) {
		if step.Side = r.inner(step.Side); len(r.pending) != 1 || !r.rule.CanOverlap(W, r.pending[0], step) {
			if err := r.flush(); err != nil {
				return err
			}
		}
		r.pending = append(r.pending, step)
	}
	if r.outer != W && len(r.pending) == 1 && r.pending[0].Side == W {
		return nil
	}
	return r.flush()
}

func (r *passRun) flush() error {
	steps := r.pending
	if r.pending = nil; steps == nil {
		return nil
	}
	return r.getReadError(r.run.Pass(steps))
}

// getReadError returns the error of a read, which may be the cause of err or be unreported, or else err.
func (r *passRun) getReadError(err error) error {
	if r.x == nil {
		return err
	}
	return cmp.Or(r.x.Err(), err)
}

func (r *passRun) Randomize(seed uint64, scale float64) error {
	if r.outer == W && r.group == nil {
		return cmp.Or(r.flush(), r.run.Randomize(seed, scale))
	}
	draw := func(side Side, stream uint64, end int) []float64 {
		first := 0
		if side == r.outer && r.x != nil {
			first, end = r.x.LocalRange()
		}
		return randomEntries(seed, stream, first*r.k, end*r.k, scale)
	}
	return r.SetFactors(Current, Factors{draw(W, StreamW, r.m), draw(H, StreamH, r.n)})
}

func (r *passRun) SetFactors(to Slot, f Factors) error {
	return cmp.Or(r.flush(), r.run.SetFactors(to, r.swap(f)))
}

func (r *passRun) Factors(from Slot) (Factors, error) {
	errBefore := r.flush()
	f, err := r.run.Factors(from)
	return r.swap(f), cmp.Or(errBefore, err)
}

func (r *passRun) Copy(to, from Slot) error { return cmp.Or(r.flush(), r.run.Copy(to, from)) }

func (r *passRun) Divergence(beta float64) (float64, error) {
	if err := r.flush(); err != nil {
		return 0, err
	}
	local, err := r.run.Divergence(beta)
	if err := r.getReadError(err); err != nil {
		return 0, err
	}
	sum := []float64{local}
	err = cluster.Sum(r.group, sum)
	return sum[0], err
}

func (r *passRun) Norms() (norms [2]Norms, err error) {
	if err = r.flush(); err == nil {
		norms, err = r.run.Norms()
	}
	return [2]Norms{norms[r.inner(W)], norms[r.inner(H)]}, err
}

func (r *passRun) Sums(side Side) (num, den []float64, err error) {
	if err = r.flush(); err == nil {
		num, den, err = r.run.Sums(r.inner(side))
	}
	return num, den, r.getReadError(err)
}

func (r *passRun) Close() { r.run.Close() }
