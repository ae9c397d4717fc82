// Package clustertest simulates the processes of a cluster.Group with goroutines.
package clustertest

import (
	"errors"
	"slices"
	"sync"

	"betanmf/cluster"
	"betanmf/internal/unsafeslice"
)

// errAborted is returned by every blocked call after a process has failed.
var errAborted = errors.New("the group was aborted")

// Run calls process in size goroutines, and returns their errors. The first error aborts the group, as MPI_Abort
// would.
func Run(size int, process func(cluster.Group) error) []error {
	w := &world{queues: make([][]message, size)}
	w.changed.L = &w.mu
	errs := make([]error, size)
	var processes sync.WaitGroup
	for i := range size {
		processes.Go(func() {
			if errs[i] = process(member{w, cluster.RankInfo{Rank: i, Size: size, LocalRank: i, LocalSize: size}}); errs[i] != nil {
				w.update(func() { w.isAborted = true })
			}
		})
	}
	processes.Wait()
	return errs
}

type world struct {
	mu        sync.Mutex
	changed   sync.Cond
	queues    [][]message
	isAborted bool
}

type message struct {
	from        int
	isReduction bool // as in MPI, reductions are separate from point-to-point messages
	data        []byte
}

func (w *world) update(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
	w.changed.Broadcast()
}

type member struct {
	*world
	info cluster.RankInfo
}

func (m member) RankInfo() cluster.RankInfo { return m.info }

func (m member) enqueue(to int, sum bool, data []byte) {
	aligned := unsafeslice.As[byte](make([]uint64, len(data)/8+1))[:len(data)]
	copy(aligned, data)
	m.update(func() { m.queues[to] = append(m.queues[to], message{m.info.Rank, sum, aligned}) })
}

func (m member) dequeue(from int, sum bool) (data []byte, sender int, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for queue := &m.queues[m.info.Rank]; ; m.changed.Wait() {
		if index := slices.IndexFunc(*queue, func(queued message) bool {
			return queued.isReduction == sum && (from == cluster.Any || queued.from == from)
		}); index >= 0 {
			queued := (*queue)[index]
			*queue = slices.Delete(*queue, index, index+1)
			return queued.data, queued.from, nil
		}
		if m.isAborted {
			return nil, 0, errAborted
		}
	}
}

func (m member) Send(to int, data []byte) error {
	m.enqueue(to, false, data)
	return nil
}

func (m member) Receive(from int) ([]byte, int, error) { return m.dequeue(from, false) }

func (m member) Sum32(values []float32) error { return allReduce(m, values) }
func (m member) Sum64(values []float64) error { return allReduce(m, values) }

func allReduce[T float32 | float64](m member, values []T) error {
	for to := range m.info.Size {
		m.enqueue(to, true, unsafeslice.As[byte](values))
	}
	clear(values)
	for from := range m.info.Size {
		data, _, err := m.dequeue(from, true)
		if err != nil {
			return err
		}
		if len(unsafeslice.As[T](data)) != len(values) {
			return errors.New("the processes passed slices of different lengths to an all-reduce")
		}
		for i, v := range unsafeslice.As[T](data) {
			values[i] += v
		}
	}
	return nil
}
