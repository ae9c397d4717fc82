package cpu

import (
	"sync"

	"betanmf/internal/kernel"
	"betanmf/matrix"
)

// reductionTree sums one array from each task, in pairs that are fixed by the task indices. Node i is the sum of
// nodes 2i and 2i+1, and task t is node tasks+t.
//
// A pair is added as soon as both are ready, so there are few more live arrays than threads. The last tasks leave
// theirs to getTotal, which can run in parallel.
type reductionTree[T matrix.Float] struct {
	size int
	add  func(dst, src []T)

	mu    sync.Mutex
	nodes [][]T // nil where not yet there, or already added to the parent
	free  [][]T
}

// accumulate calls fill in parallel with an uninitialized array for each task.
func (s *reductionTree[T]) accumulate(t *workerPool, tasks int, fill func(thread, task int, sums []T)) {
	if tasks == 1 && len(s.nodes) == 2 { // the last array is still the root
		t.runOnCaller(func() { fill(0, 0, s.nodes[1]) })
		return
	}
	for _, sums := range s.nodes {
		if sums != nil {
			s.free = append(s.free, sums)
		}
	}
	s.nodes = append(s.nodes[:0], make([][]T, 2*tasks)...)
	t.run(tasks, func(thread, task int) {
		sums := s.acquireArray()
		fill(thread, task, sums)
		s.storeNode(tasks+task, sums, task < tasks-t.size)
	})
}

func (s *reductionTree[T]) acquireArray() []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.free) == 0 {
		return kernel.MakeAligned[T](s.size)
	}
	sums := s.free[len(s.free)-1]
	s.free = s.free[:len(s.free)-1]
	return sums
}

func (s *reductionTree[T]) storeNode(node int, sums []T, merge bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ; merge && s.nodes[node^1] != nil; node /= 2 {
		sibling := s.nodes[node^1]
		s.nodes[node^1] = nil
		s.mu.Unlock()
		s.add(sums, sibling)
		s.mu.Lock()
		s.free = append(s.free, sibling)
	}
	s.nodes[node] = sums
}

// getTotal returns entries [from, to) of the sum. It adds in place, so each entry is
// asked for once; threads may ask for different entries at the same time.
func (s *reductionTree[T]) getTotal(from, to int) []T { return s.sumSubtree(1, from, to) }

func (s *reductionTree[T]) sumSubtree(node, from, to int) []T {
	if sums := s.nodes[node]; sums != nil {
		return sums[from:to]
	}
	sums := s.sumSubtree(2*node, from, to)
	s.add(sums, s.sumSubtree(2*node+1, from, to))
	return sums
}
