//go:build linux || darwin

package cpu

import (
	"os"
	"syscall"
	"testing"
	"unsafe"

	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/internal/kernel"
	"betanmf/matrix"
)

// newGuardedMatrix returns a random read-only matrix that ends where an unreadable page begins.
func newGuardedMatrix[T matrix.Float](t *testing.T, m, n int) *matrix.Dense {
	size := m * n * kernel.SizeOf[T]()
	end := intmath.RoundUp(size, os.Getpagesize())
	pages, err := syscall.Mmap(-1, 0, end+os.Getpagesize(), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	must(t, err)
	t.Cleanup(func() { must(t, syscall.Munmap(pages)) })
	x, err := matrix.New(m, n, unsafe.Slice((*T)(unsafe.Pointer(&pages[end-size])), m*n))
	must(t, err)
	fillRandom(x, 1)
	must(t, syscall.Mprotect(pages[:end], syscall.PROT_READ))
	must(t, syscall.Mprotect(pages[end:], syscall.PROT_NONE))
	return x
}

func TestXIsNeitherWrittenNorOverrun(t *testing.T) {
	eachLevel(t, func(t *testing.T, level kernel.Level) {
		for _, size := range [][2]int{{1, 1}, {67, 3}, {5, 77}, {70, 65}, {8, 1025}} {
			for _, x := range []*matrix.Dense{newGuardedMatrix[float32](t, size[0], size[1]), newGuardedMatrix[float64](t, size[0], size[1])} {
				for _, p := range precisions {
					h := newTestEngine(backend.Problem{X: x, Scale: 1, Precision: p}, level)
					matchReference(t, h, 1, 2)
					matchReference(t, h, 3, 1)
				}
			}
		}
	})
}
