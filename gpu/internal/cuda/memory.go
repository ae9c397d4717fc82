//go:build cuda

package cuda

import (
	"errors"
	"math"
	"sync/atomic"

	"gorgonia.org/cu"

	"betanmf/internal/backend"
	"betanmf/internal/inputerror"
	"betanmf/internal/intmath"
	"betanmf/internal/memory"
	"betanmf/internal/optionname"
)

// CacheLineBytes is the size of a line of the GPU's caches.
const CacheLineBytes = 128

// allocation records what Allocate charged for a pointer, and to which quota.
type allocation struct {
	bytes int
	quota *quota
}

// quota limits the memory of a Device. Bytes that are charged to it are charged to its parent too.
type quota struct {
	parent *quota // or nil
	limit  int
	used   atomic.Int64
}

func (q *quota) charge(bytes int) {
	for ; q != nil; q = q.parent {
		q.used.Add(int64(bytes))
	}
}

// WithMemoryLimit returns a handle to the same GPU with a nested quota of the given bytes.
func (d *Device) WithMemoryLimit(bytes int) *Device {
	return &Device{d.sharedContext, &quota{parent: d.quota, limit: min(bytes, d.quota.limit)}}
}

// MemoryLimit returns the maximum bytes that may be allocated through d.
func (d *Device) MemoryLimit() int { return d.quota.limit }

// GetRemainingQuota returns the bytes that d's limit and those of its parents still allow.
func (d *Device) GetRemainingQuota() int {
	remaining := math.MaxInt
	for q := d.quota; q != nil; q = q.parent {
		remaining = min(remaining, q.limit-int(q.used.Load()))
	}
	return remaining
}

// GetAvailableBytes returns the bytes that can still be allocated, less a margin for the driver.
func (d *Device) GetAvailableBytes() int {
	const margin = 256 << 20
	freeBytes, _, _ := cu.MemInfo() // 0 on a device that has failed
	return min(int(freeBytes)-margin, d.GetRemainingQuota())
}

// outOfMemoryError makes an error match backend.ErrOutOfMemory.
type outOfMemoryError struct{ error }

func (outOfMemoryError) Is(target error) bool { return target == backend.ErrOutOfMemory }
func (e outOfMemoryError) Unwrap() error      { return e.error }

// Allocate returns zeroed device memory. purpose names it in an out-of-memory error.
func (d *Device) Allocate(bytes int, purpose string) (cu.DevicePtr, error) {
	newError := func(freeBytes int, detail, hint string) error {
		return outOfMemoryError{inputerror.Errorf("%s needs %s on the GPU, and %s is free%s; %schoose a lower {K}, or use {Device=cpu}",
			purpose, memory.Format(float64(bytes)), memory.Format(float64(max(freeBytes, 0))), detail, hint)}
	}
	if remaining, limit := d.GetRemainingQuota(), d.MemoryLimit(); bytes > remaining && limit < d.totalBytes {
		return 0, newError(remaining, " of the "+memory.Format(float64(limit))+" that it may use", optionname.Expand("raise {GPUMemory}, "))
	}
	p, err := cu.MemAlloc(int64(max(bytes, 1)))
	if errors.Is(err, cu.OutOfMemory) {
		freeBytes, _, _ := cu.MemInfo() // if this fails, the message reports 0 bytes
		return 0, newError(int(freeBytes), "", "")
	}
	if err != nil {
		return 0, err
	}
	d.allocations[p] = allocation{bytes, d.quota}
	d.quota.charge(bytes)
	if bytes > 0 {
		err = d.EnqueueClear(p, bytes)
	}
	return p, err
}

// EnqueueClear zeroes device memory.
func (d *Device) EnqueueClear(p cu.DevicePtr, bytes int) error {
	return cu.MemsetD8Async(p, 0, int64(bytes), d.Stream)
}

// Free frees the pointers that Allocate returned, ignores any others, and sets all of them to 0.
func (d *Device) Free(pointers ...*cu.DevicePtr) {
	for _, p := range pointers {
		if a, found := d.allocations[*p]; found {
			delete(d.allocations, *p)
			a.quota.charge(-a.bytes)
			_ = cu.MemFree(*p) // see DoCleanup
		}
		*p = 0
	}
}

// DoFree is Free for use outside Do.
func (d *Device) DoFree(pointers ...*cu.DevicePtr) { d.DoCleanup(func() { d.Free(pointers...) }) }

// CheckNotFreed returns an error if p, the memory of the named kind of object, has been freed.
func CheckNotFreed(p cu.DevicePtr, kind string) error {
	if p == 0 {
		return inputerror.Errorf("the %s has been freed", kind)
	}
	return nil
}

// Buffer is scratch memory that grows on demand. Pass &Data to Free to free it.
type Buffer struct {
	Data     cu.DevicePtr
	capacity int
}

// Reserve reallocates b if it has fewer than the given bytes, which discards its contents.
func (d *Device) Reserve(b *Buffer, bytes int, purpose string) (err error) {
	if bytes > b.capacity {
		d.Free(&b.Data)
		b.Data, err = d.Allocate(bytes, purpose)
		b.capacity = bytes * intmath.Bit(err == nil)
	}
	return err
}

// Arena is a bump allocator within one allocation. A first pass with a Base of 0 finds the size,
// Peak, and a second pass computes the addresses. Restoring Used frees the later allocations.
type Arena struct {
	Base       cu.DevicePtr
	Alignment  int
	Used, Peak int // in bytes
}

// Allocate returns the address of the next bytes.
func (a *Arena) Allocate(bytes int) cu.DevicePtr {
	p := a.Base + cu.DevicePtr(a.Used)
	a.Used += intmath.RoundUp(bytes, a.Alignment)
	a.Peak = max(a.Peak, a.Used)
	return p
}
