// Package schedule runs many fits on one engine: side by side if they are small, or as a batch if
// they can share reads of X. It also tracks the restarts of a fit.
package schedule

import (
	"cmp"
	"runtime"
	"slices"

	"betanmf/internal/backend"
)

// Group is jobs that differ only in their initial factors.
type Group struct {
	K     int
	Rule  backend.Rule
	Bytes float64 // the memory that one of them takes
	Jobs  []int
}

// Dispatcher runs jobs on an engine.
type Dispatcher struct {
	Engine backend.Engine
	// BatchSize is the most jobs of a group that share a batch, if Engine is a backend.BatchEngine.
	BatchSize int
	// CanStart is called before each job. Once it returns false, it must for all later jobs.
	CanStart func(job int) bool
	// RunJob may be called concurrently. After an error, the slot's run is not used again.
	RunJob func(job int, slot *Slot) error
}

// Slot is a job's fraction of the engine, with a run that the next job of its group may reuse.
type Slot struct {
	Engine backend.Engine
	// RunCount is the number of jobs like this one that share the threads.
	RunCount int

	group *Group
	run   backend.Run // or nil
}

// OpenRun returns the job's run, which the slot closes.
func (s *Slot) OpenRun() (_ backend.Run, err error) {
	if s.run == nil {
		s.run, err = s.Engine.NewRun(s.group.K, s.group.Rule)
	}
	return s.run, err
}

func (s *Slot) closeRun() {
	if s.run != nil {
		s.run.Close()
		s.run = nil
	}
}

// maxConcurrentBytes bounds the memory of the jobs in progress, unless one alone needs more.
const maxConcurrentBytes = 512 << 20

// Run returns when all the jobs that could start have ended.
func (d Dispatcher) Run(groups []*Group) error {
	engine, canBatch := d.Engine.(backend.BatchEngine)
	if !canBatch || d.BatchSize < 2 {
		d.runConcurrently(groups)
		return nil
	}
	for _, group := range groups {
		if err := d.runInLockstep(engine, group); err != nil {
			return err
		}
	}
	return nil
}

type queuedJob struct {
	job  int
	slot Slot
}

// queueJobs lists the jobs in ascending order, each with the slot that it needs.
func (d Dispatcher) queueJobs(groups []*Group) (queue []queuedJob) {
	jobCount := 0
	for _, g := range groups {
		jobCount += len(g.Jobs)
	}
	for _, g := range groups {
		slot := Slot{Engine: d.Engine, RunCount: 1, group: g}
		if engine, ok := d.Engine.(backend.ConcurrentEngine); ok {
			if runCount := min(engine.MaxConcurrentRuns(g.K, g.Rule), int(maxConcurrentBytes/g.Bytes), jobCount); runCount > 1 {
				slot.Engine, slot.RunCount = engine.Partition(runCount), runCount
			}
		}
		for _, job := range g.Jobs {
			queue = append(queue, queuedJob{job, slot})
		}
	}
	slices.SortFunc(queue, func(a, b queuedJob) int { return cmp.Compare(a.job, b.job) })
	return queue
}

// runConcurrently starts each job on a goroutine, as soon as the engine has capacity for it.
func (d Dispatcher) runConcurrently(groups []*Group) {
	defer runtime.KeepAlive(allocateBallast(groups))
	const capacity = 1 << 30
	used, released := 0, make(chan *Slot)
	awaitSlot := func() *Slot {
		slot := <-released
		used -= capacity / slot.RunCount
		return slot
	}
	for _, queued := range d.queueJobs(groups) {
		slot := &queued.slot
		for used+capacity/slot.RunCount > capacity {
			if free := awaitSlot(); free.group == slot.group {
				slot.run = free.run // which also ends the loop
			} else {
				free.closeRun()
			}
		}
		if !d.CanStart(queued.job) {
			slot.closeRun()
			break
		}
		used += capacity / slot.RunCount
		go func() {
			if d.RunJob(queued.job, slot) != nil {
				slot.closeRun()
			}
			released <- slot
		}()
	}
	for used > 0 {
		awaitSlot().closeRun()
	}
}

// allocateBallast returns memory that is never used. Many small fits leave much garbage beside a small
// heap, and without ballast the garbage collector would take a seventh of their time.
func allocateBallast(groups []*Group) []byte {
	const bytesPerJob, maxBytes = 256 << 10, 24 << 20 // iterations leave garbage, however small the factors are
	var bytes float64
	for _, g := range groups {
		bytes += (g.Bytes/8 + bytesPerJob) * float64(len(g.Jobs)-1)
	}
	return make([]byte, int(min(bytes, maxBytes)))
}
