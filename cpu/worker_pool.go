package cpu

import (
	"runtime"
	"sync"
	"sync/atomic"

	"betanmf/internal/kernel"
)

// A waiting thread polls pollsPerYield times between yields to other goroutines, and sleeps after
// yieldsBeforeSleep yields, which is about 200 µs.
const pollsPerYield, yieldsBeforeSleep = 2000, 200

// workerPool runs one set of tasks after another on the same threads. An iteration has several sets, and may be
// shorter than waking a thread, so the threads spin before they sleep. A set waits only for its tasks, and never
// for a thread that has not taken one.
type workerPool struct {
	size          int
	flushOperands bool                    // see kernel.Flushed
	current       atomic.Pointer[taskSet] // nil once the pool is stopped
	mu            sync.Mutex
	changed       sync.Cond
}

type taskSet struct {
	do         func(thread, task int)
	tasks      int64
	next, done atomic.Int64
}

// newWorkerPool returns a pool of the caller, which is thread 0, and size−1 helpers.
func newWorkerPool(size int, flushOperands bool) *workerPool {
	t := &workerPool{size: size, flushOperands: flushOperands}
	t.changed.L = &t.mu
	t.current.Store(&taskSet{})
	for thread := 1; thread < size; thread++ {
		go func() {
			for b := t.current.Load(); b != nil; b = t.current.Load() {
				t.runTasks(b, thread)
				t.waitUntil(func() bool { return t.current.Load() != b })
			}
		}()
	}
	return t
}

// run calls do for each task, starting them in order, with subnormals flushed.
func (t *workerPool) run(tasks int, do func(thread, task int)) {
	if tasks == 1 {
		t.runOnCaller(func() { do(0, 0) })
		return
	}
	b := &taskSet{do: do, tasks: int64(tasks)}
	t.current.Store(b)
	t.wake()
	t.runTasks(b, 0)
	t.waitUntil(func() bool { return b.done.Load() == b.tasks })
	b.do = nil // the pool retains b, but must not retain what do refers to
}

// runOnCaller calls do with subnormals flushed. Unlike run, it lets do stay on the stack, and an
// iteration of a tiny fit is so short that each allocation counts.
func (t *workerPool) runOnCaller(do func()) { kernel.Flushed(t.flushOperands, do) }

// stop ends the helpers, none of which has a task.
func (t *workerPool) stop() {
	t.current.Store(nil)
	t.wake()
}

func (t *workerPool) runTasks(b *taskSet, thread int) {
	var done int64
	kernel.Flushed(t.flushOperands, func() {
		for task := b.next.Add(1) - 1; task < b.tasks; task = b.next.Add(1) - 1 {
			b.do(thread, int(task))
			done++
		}
	})
	if done > 0 && b.done.Add(done) == b.tasks && thread != 0 {
		t.wake()
	}
}

func (t *workerPool) waitUntil(ready func() bool) {
	for range yieldsBeforeSleep {
		for range pollsPerYield {
			if ready() {
				return
			}
		}
		runtime.Gosched()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for !ready() {
		t.changed.Wait()
	}
}

func (t *workerPool) wake() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.changed.Broadcast()
}
