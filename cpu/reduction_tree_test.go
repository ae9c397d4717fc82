package cpu

import (
	"math/bits"
	"runtime"
	"slices"
	"testing"

	"betanmf/internal/backend"
	"betanmf/internal/kernel"
)

func TestTreeAddsInOneOrderWithFewArrays(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	const size = 64
	for _, tasks := range []int{1, 2, 3, 7, 64, 100} {
		var expected []float32
		for _, threads := range []int{1, 2, 8} {
			s := reductionTree[float32]{size: size, add: kernel.For[float32](kernel.Portable).Add}
			members := newWorkerPool(threads, false)
			for range 3 { // later rounds get used arrays
				s.accumulate(members, tasks, func(_, task int, sums []float32) {
					for i := range sums {
						sums[i] = float32(backend.Random(0, uint64(task), i, 1))
					}
					sums[0] = float32(task + 1)
					runtime.Gosched()
				})
				got := slices.Concat(s.getTotal(0, size/2), s.getTotal(size/2, size))
				if expected == nil {
					expected = got
				}
				if got[0] != float32(tasks*(tasks+1)/2) || !slices.Equal(got, expected) {
					t.Errorf("%d tasks on %d threads: the sums are %v, and %v on one", tasks, threads, got, expected)
				}
			}
			members.stop()
			arrays := len(s.free) + len(slices.DeleteFunc(s.nodes, func(sums []float32) bool { return sums == nil }))
			if threads == 1 && arrays > 2*bits.Len(uint(tasks)) {
				t.Errorf("%d tasks on one thread took %d arrays", tasks, arrays)
			}
		}
	}
}
