//go:build cuda

package persistent

import (
	"fmt"
	"slices"
	"unsafe"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/cuda"
	"betanmf/gpu/internal/engine"
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/internal/unsafeslice"
	"betanmf/matrix"
)

// run implements backend.Run in precision T. It queues commands in a message, and sends the
// message when a command needs a response.
type run[T matrix.Float] struct {
	engine        *Engine
	k, paddedRank int

	workspace            cuda.Arena
	slots                [backend.Slots]cu.DevicePtr
	offsetH, slotEntries int // a slot has W and then H; both numbers count entries

	plan     runPlan
	commands []command
	request  request
}

// The limits of one message.
const (
	maxMessageBytes = cuda.StagingBytes * 3 / 4 // leaves space for the commands and the block assignments
	maxCommands     = 256
	maxIterations   = 256 // bounds the duration of a launch
)

func newRun[T matrix.Float](e *Engine, k, paddedRank int, rule backend.Rule) (backend.Run, error) {
	penalties, err := engine.GetConstantPenalties(rule, k)
	if err != nil {
		return nil, err
	}
	r := &run[T]{engine: e, k: k, paddedRank: paddedRank}
	r.makePlan(rule, 0) // finds the size of the workspace
	kernel, workspace, err := e.acquireResources(paddedRank, r.workspace.Peak)
	if err != nil {
		return nil, err
	}
	r.makePlan(rule, workspace)
	r.request = request{kernel: kernel, paddedRank: paddedRank, pieces: max(e.partitions[backend.W].countPieces(), e.partitions[backend.H].countPieces()), done: make(chan error, 1)}
	r.beginMessage()
	r.commands = append(r.commands, command{kind: clearCommand, to: workspace, count: r.workspace.Peak / wordBytes})
	for side, coefficients := range penalties {
		if coefficients.L1 != nil {
			r.padRows(r.queueWrite(r.plan.sides[side].l1, paddedRank), coefficients.L1)
			r.padRows(r.queueWrite(r.plan.sides[side].l2, paddedRank), coefficients.L2)
		}
	}
	e.batcher.openRunCount.Add(1)
	return r, nil
}

func (r *run[T]) toBytes(entries int) int { return entries * int(unsafe.Sizeof(T(0))) }

// makePlan sets the plan for a workspace at base. The workspace's size depends only on the padded rank.
func (r *run[T]) makePlan(rule backend.Rule, base cu.DevicePtr) {
	const sliceRows, maxSlices = 256, 32
	penalized, firstColumn, hasUnitNorm := engine.FindUnitNormPenalty(rule)
	partitions, rank := r.engine.partitions, r.paddedRank
	r.workspace = cuda.Arena{Base: base, Alignment: cuda.CacheLineBytes}
	allocateEntries := func(count int) cu.DevicePtr { return r.workspace.Allocate(r.toBytes(count)) }
	r.offsetH = partitions[backend.H].getPaddedCols() * rank
	r.slotEntries = r.offsetH + partitions[backend.W].getPaddedCols()*rank
	for slot := range r.slots {
		r.slots[slot] = allocateEntries(r.slotEntries)
	}
	p := runPlan{
		beta: rule.Beta, factorFloor: rule.FactorFloor, modelFloor: rule.ModelFloor, termCap: rule.TermCap, ratioCap: rule.RatioCap,
		extrapolation: int64(rule.Extrapolation), denominatorKind: generalDenominators, k: int32(r.k), hals: int32(intmath.Bit(rule.Method == backend.HALS)),
		slices: int32(min(intmath.CeilDiv(max(r.engine.Rows, r.engine.Cols), sliceRows), maxSlices)), unitNormSide: -1, firstUnitNormColumn: int32(firstColumn),
	}
	switch {
	case r.engine.X.IsMasked():
	case rule.Beta == 1:
		p.denominatorKind = onesDenominators
	case rule.Beta == 2:
		p.denominatorKind = gramDenominators
	}
	if hasUnitNorm {
		p.unitNormSide = int32(penalized.Other())
	}
	sumEntries := 0
	for side, s := range partitions {
		offset, sideRule := cu.DevicePtr(r.toBytes(side*r.offsetH)), rule.Sides[side]
		p.sides[side] = sidePlan{
			x: s.x, weights: s.weights, u: r.slots[backend.Current] + offset, previous: r.slots[backend.Previous] + offset,
			l1: allocateEntries(rank), l2: allocateEntries(rank),
			rows: int32(s.rows), chunks: int32(s.chunks), length: int32(s.length), fixed: int32(sideRule.Fixed), sweeps: int32(sideRule.Sweeps),
		}
		for monotone := range 2 {
			step := rule.Step(backend.Side(side), monotone == 1)
			p.sides[side].gamma[monotone], p.sides[side].equalizingWeight[monotone] = step.Gamma, float64(intmath.Bit(step.Equalize))*backend.EqualizingWeight
		}
		sumEntries = max(sumEntries, s.chunks*(s.rows+rank)*rank)
	}
	p.nums, p.dens = allocateEntries(sumEntries), allocateEntries(sumEntries)
	p.norms, p.losses = r.workspace.Allocate(2*int(p.slices)*rank*normsBytes), r.workspace.Allocate(8*intmath.CeilDiv(partitions[backend.W].countPieces(), 32))
	r.plan = p
}

func (r *run[T]) beginMessage() {
	r.commands, r.request.message, r.request.passes = r.commands[:0], r.request.message[:0], 0
	r.extendMessage(int(unsafe.Sizeof(messageHeader{})))
}

// extendMessage appends zero bytes to the message, and returns them and their offset.
func (r *run[T]) extendMessage(bytes int) ([]byte, cu.DevicePtr) {
	offset := len(r.request.message)
	r.request.message = append(r.request.message, make([]byte, alignToCacheLine(bytes))...)
	return r.request.message[offset : offset+bytes], cu.DevicePtr(offset)
}

// ensureCapacity sends the message if it has reached a limit, or cannot hold the given bytes more.
func (r *run[T]) ensureCapacity(bytes int) (err error) {
	if len(r.request.message)+bytes > maxMessageBytes || len(r.commands) >= maxCommands || r.request.passes >= maxIterations {
		err = r.sendAndWait(0, func([]byte) {})
	}
	return err
}

// queueCommand queues a command that has no response.
func (r *run[T]) queueCommand(c command) error {
	err := r.ensureCapacity(0)
	r.commands = append(r.commands, c)
	return err
}

// queueWrite queues a write of the given number of entries to dst, and returns them for the caller to fill.
func (r *run[T]) queueWrite(dst cu.DevicePtr, entries int) []T {
	payload, offset := r.extendMessage(r.toBytes(entries))
	r.commands = append(r.commands, command{kind: writeCommand, to: dst, from: offset, count: len(payload) / wordBytes})
	return unsafeslice.As[T](payload)
}

// sendAndWait appends the last commands, sends the message, and passes its response to readResponse.
func (r *run[T]) sendAndWait(responseBytes int, readResponse func([]byte), last ...command) error {
	r.commands = append(r.commands, last...)
	payload, offset := r.extendMessage(len(unsafeslice.As[byte](r.commands)))
	copy(payload, unsafeslice.As[byte](r.commands))
	unsafeslice.As[messageHeader](r.request.message)[0] = messageHeader{plan: r.plan, commandCount: int32(len(r.commands)), commandsOffset: int(offset)}
	r.request.responseBytes, r.request.readResponse = responseBytes, readResponse
	r.engine.batcher.requests <- &r.request
	defer r.beginMessage()
	return <-r.request.done
}

// padRows copies rows of k values to rows of the padded rank.
func (r *run[T]) padRows(dst []T, src []float64) {
	for ; len(src) > 0; dst, src = dst[r.paddedRank:], src[r.k:] {
		for c, v := range src[:r.k] {
			dst[c] = T(v)
		}
	}
}

// unpadRows is the inverse of padRows.
func (r *run[T]) unpadRows(dst []float64, src []T) {
	for k, rank := r.k, r.paddedRank; len(dst) > 0; dst, src = dst[k:], src[rank:] {
		for c, v := range src[:k] {
			dst[c] = float64(v)
		}
	}
}

func (r *run[T]) Randomize(seed uint64, scale float64) error {
	return r.queueCommand(command{kind: randomizeCommand, from: cu.DevicePtr(seed), value: scale})
}

func (r *run[T]) SetFactors(to backend.Slot, f backend.Factors) error {
	if m, n := r.engine.Rows, r.engine.Cols; len(f.W) != m*r.k || len(f.H) != n*r.k {
		return fmt.Errorf("factors of %d and %d entries do not fit a %d×%d matrix at rank %d", len(f.W), len(f.H), m, n, r.k)
	}
	err := r.ensureCapacity(r.toBytes(r.slotEntries))
	slot := r.queueWrite(r.slots[to], r.slotEntries)
	r.padRows(slot, f.W)
	r.padRows(slot[r.offsetH:], f.H)
	return err
}

func (r *run[T]) Factors(from backend.Slot) (backend.Factors, error) {
	bytes := r.toBytes(r.slotEntries)
	f := backend.Factors{W: make([]float64, r.engine.Rows*r.k), H: make([]float64, r.engine.Cols*r.k)}
	readResponse := func(response []byte) {
		r.unpadRows(f.W, unsafeslice.As[T](response))
		r.unpadRows(f.H, unsafeslice.As[T](response)[r.offsetH:])
	}
	return f, r.sendAndWait(bytes, readResponse, command{kind: readCommand, from: r.slots[from], count: bytes / wordBytes})
}

func (r *run[T]) Copy(to, from backend.Slot) error {
	return r.queueCommand(command{kind: copyCommand, to: r.slots[to], from: r.slots[from], count: r.toBytes(r.slotEntries) / wordBytes})
}

func (r *run[T]) Iterate(steps backend.Steps) error {
	for momenta := range slices.Chunk(steps.Momenta, maxIterations) {
		if err := r.ensureCapacity(8 * len(momenta)); err != nil {
			return err
		}
		c := command{kind: iterateCommand, option: int32(intmath.Bit(steps.Monotone)), count: len(momenta)}
		if r.plan.extrapolation != int64(backend.NoExtrapolation) {
			var payload []byte
			payload, c.from = r.extendMessage(8 * len(momenta))
			copy(unsafeslice.As[float64](payload), momenta)
		}
		r.commands = append(r.commands, c)
		r.request.passes += len(momenta)
	}
	return nil
}

func (r *run[T]) Divergence(beta float64) (sum float64, err error) {
	r.request.passes++
	err = r.sendAndWait(8, func(response []byte) { sum = unsafeslice.As[float64](response)[0] }, command{kind: lossCommand, value: beta})
	return sum, err
}

func (r *run[T]) Norms() (norms [2]backend.Norms, err error) {
	countPerSide := int(r.plan.slices) * r.paddedRank
	readResponse := func(response []byte) {
		for side := range norms {
			norms[side] = backend.Norms{Sums: make([]float64, r.k), Squares: make([]float64, r.k)}
			for slice := range slices.Chunk(unsafeslice.As[[2]float64](response)[side*countPerSide:][:countPerSide], r.paddedRank) {
				for c, partial := range slice[:r.k] {
					norms[side].Sums[c] += partial[0]
					norms[side].Squares[c] += partial[1]
				}
			}
		}
	}
	bytes := 2 * countPerSide * normsBytes
	err = r.sendAndWait(bytes, readResponse, command{kind: normsCommand}, command{kind: readCommand, from: r.plan.norms, count: bytes / wordBytes})
	return norms, err
}

func (r *run[T]) Sums(side backend.Side) (num, den []float64, err error) {
	rows := r.engine.partitions[side].rows
	num, den = make([]float64, rows*r.k), make([]float64, rows*r.k)
	readResponse := func(response []byte) {
		r.unpadRows(num, unsafeslice.As[T](response))
		r.unpadRows(den, unsafeslice.As[T](response)[rows*r.paddedRank:])
	}
	r.request.passes++
	return num, den, r.sendAndWait(r.toBytes(2*rows*r.paddedRank), readResponse, command{kind: sumsCommand, option: int32(side)})
}

// Close discards any commands that have not been sent.
func (r *run[T]) Close() {
	r.engine.batcher.openRunCount.Add(-1)
	r.engine.releaseWorkspace(r.workspace.Base, r.workspace.Peak)
}
