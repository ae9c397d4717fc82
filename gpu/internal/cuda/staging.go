//go:build cuda

package cuda

import (
	"cmp"
	"sync"
	"unsafe"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/driver"
	"betanmf/internal/intmath"
	"betanmf/internal/parallel"
	"betanmf/internal/unsafeslice"
)

// StagingBuffer is pinned host memory, through which an array is transferred in chunks. A kernel can
// read it over PCIe, and tile, convert and scale the entries, while host threads fill the other
// buffers. That is faster than pinning the array itself.
type StagingBuffer struct {
	Bytes []byte
	idle  cu.Event // recorded after the last work that reads Bytes
}

const (
	StagingBytes       = 8 << 20 // the size of a StagingBuffer
	stagingBufferCount = 4
	taskBytes          = 512 << 10 // what a host thread copies at a time
)

func (d *Device) allocateStaging() (err error) {
	for i := range d.Staging {
		if d.Staging[i].Bytes, err = driver.AllocPinned(StagingBytes); err != nil {
			return err
		}
		if d.Staging[i].idle, err = cu.MakeEvent(cu.DisableTiming); err != nil {
			return err
		}
	}
	return nil
}

// Pointer returns the address at which kernels access s.
func (s StagingBuffer) Pointer() cu.DevicePtr {
	return cu.DevicePtr(uintptr(unsafe.Pointer(&s.Bytes[0])))
}

// TransferFunc enqueues the device's part of transferring one chunk of an array through s.
// The chunk has the given offset and size in bytes.
type TransferFunc func(s StagingBuffer, offset, bytes int) error

// Send transfers totalBytes to the device, and waits for it. fill must write the bytes
// [first, end) of the array to the start of dst.
func (d *Device) Send(totalBytes, threads int, fill func(dst []byte, first, end int), transfer TransferFunc) (err error) {
	// The host threads run ahead through the buffers, and never wait for each other.
	chunks := make([]struct{ free, filled sync.WaitGroup }, intmath.CeilDiv(totalBytes, StagingBytes))
	getChunkBytes := func(i int) int { return min(StagingBytes, totalBytes-i*StagingBytes) }
	for i := range chunks {
		chunks[i].free.Add(intmath.Bit(i >= stagingBufferCount))
		chunks[i].filled.Add(intmath.CeilDiv(getChunkBytes(i), taskBytes))
	}
	go parallel.For(threads, intmath.CeilDiv(totalBytes, taskBytes), func(task int) {
		offset := task * taskBytes
		i := offset / StagingBytes
		chunks[i].free.Wait()
		fill(d.Staging[i%stagingBufferCount].Bytes[offset%StagingBytes:], offset, min(offset+taskBytes, totalBytes))
		chunks[i].filled.Done()
	})
	for i := range chunks {
		s := d.Staging[i%stagingBufferCount]
		chunks[i].filled.Wait()
		err = cmp.Or(err, transfer(s, i*StagingBytes, getChunkBytes(i)), s.idle.Record(d.Stream))
		if next := i - 1 + stagingBufferCount; i > 0 && next < len(chunks) {
			err = cmp.Or(err, d.Staging[next%stagingBufferCount].idle.Synchronize())
			chunks[next].free.Done()
		}
	}
	return cmp.Or(err, d.Stream.Synchronize())
}

// Receive fills host from the device, and waits for it.
func (d *Device) Receive(host []byte, threads int, transfer TransferFunc) error {
	s := d.Staging[0]
	for offset := 0; offset < len(host); offset += StagingBytes {
		bytes := min(StagingBytes, len(host)-offset)
		if err := cmp.Or(transfer(s, offset, bytes), d.Stream.Synchronize()); err != nil {
			return err
		}
		parallel.For(threads, intmath.CeilDiv(bytes, taskBytes), func(i int) {
			copy(host[offset+i*taskBytes:], s.Bytes[i*taskBytes:min((i+1)*taskBytes, bytes)])
		})
	}
	return nil
}

// CopyToDevice copies src to dst through the staging buffers.
func (d *Device) CopyToDevice[T any](dst cu.DevicePtr, src []T, threads int) error {
	host := unsafeslice.As[byte](src)
	fill := func(buffer []byte, first, end int) { copy(buffer, host[first:end]) }
	return d.Send(len(host), threads, fill, func(s StagingBuffer, offset, bytes int) error {
		return EnqueueCopyToDevice(dst+cu.DevicePtr(offset), s.Bytes[:bytes], d.Stream)
	})
}

// CopyToHost copies src to dst through the staging buffers.
func (d *Device) CopyToHost[T any](dst []T, src cu.DevicePtr, threads int) error {
	return d.Receive(unsafeslice.As[byte](dst), threads, func(s StagingBuffer, offset, bytes int) error {
		return EnqueueCopyToHost(s.Bytes[:bytes], src+cu.DevicePtr(offset), d.Stream)
	})
}

// AllocateCopy returns device memory with a copy of src. The caller must free it even after an error.
func (d *Device) AllocateCopy[T any](src []T, purpose string, threads int) (cu.DevicePtr, error) {
	p, err := d.Allocate(len(unsafeslice.As[byte](src)), purpose)
	if err != nil {
		return p, err
	}
	return p, d.CopyToDevice(p, src, threads)
}

// EnqueueCopyToDevice copies src, which must not be empty, without staging. If src is not pinned,
// the driver has read it by the time that this returns.
func EnqueueCopyToDevice(dst cu.DevicePtr, src []byte, stream cu.Stream) error {
	return cu.MemcpyHtoDAsync(dst, unsafe.Pointer(&src[0]), int64(len(src)), stream)
}

// EnqueueCopyToHost fills dst, which must not be empty, without staging.
func EnqueueCopyToHost(dst []byte, src cu.DevicePtr, stream cu.Stream) error {
	return cu.MemcpyDtoHAsync(unsafe.Pointer(&dst[0]), src, int64(len(dst)), stream)
}
