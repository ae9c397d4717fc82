//go:build cuda

// Package cuda manages one GPU: its context, memory, kernels, streams and host transfers.
//
// A CUDA context is bound to a thread, so every driver call must be made inside Device.Do. In the
// packages under gpu/internal, the caller provides that unless a function says otherwise.
// A function whose name begins with Enqueue does not wait for the device.
package cuda

import (
	"cmp"
	"fmt"
	"runtime"
	"sync"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/driver"
)

// Device is a handle to an open GPU. Each handle has its own memory limit.
type Device struct {
	*sharedContext
	quota *quota
}

// sharedContext is the state that all handles to one GPU share.
type sharedContext struct {
	Multiprocessors int
	MaxSharedBytes  int // the shared memory that one block may use
	totalBytes      int

	mutex       sync.Mutex // held by Do; it guards the fields below
	context     cu.CUContext
	Stream      cu.Stream // on which work is enqueued
	Staging     [stagingBufferCount]StagingBuffer
	allocations map[cu.DevicePtr]allocation
	modules     map[string]cu.Module
	tables      map[symbol][]byte
	kernels     map[symbol]*Kernel
}

// Open creates the context of a GPU that has totalBytes of memory, of which the handle may
// allocate memoryLimit. Call it outside Do.
func Open(device cu.Device, totalBytes, memoryLimit int) (*Device, error) {
	attributes, err := device.Attributes(cu.MultiprocessorCount, driver.MaxSharedMemory)
	if err != nil {
		return nil, err
	}
	d := &Device{quota: &quota{limit: memoryLimit}, sharedContext: &sharedContext{
		Multiprocessors: attributes[0], MaxSharedBytes: attributes[1], totalBytes: totalBytes,
		allocations: map[cu.DevicePtr]allocation{}, modules: map[string]cu.Module{}, tables: map[symbol][]byte{}, kernels: map[symbol]*Kernel{},
	}}
	if d.context, err = device.RetainPrimaryCtx(); err != nil {
		return nil, err
	}
	return d, d.Do(func() (err error) {
		if d.Stream, err = cu.MakeStream(cu.NonBlocking); err != nil {
			return err
		}
		if err := d.allocateStaging(); err != nil {
			return err
		}
		return d.loadModules()
	})
}

// Do calls f with exclusive use of the device, and waits for the work that f enqueued.
func (d *Device) Do(f func() error) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cu.SetCurrentContext(d.context); err != nil {
		return err
	}
	return waitForStream(d.Stream, f())
}

// DoValue is Do for a function that returns a value.
func (d *Device) DoValue[T any](f func() (T, error)) (value T, err error) {
	err = d.Do(func() error {
		value, err = f()
		return err
	})
	return value, err
}

// DoCleanup is Do for a function that frees resources. That fails only on a device that has
// already failed, which an earlier call has reported, so errors are dropped.
func (d *Device) DoCleanup(f func()) {
	_ = d.Do(func() error { f(); return nil })
}

// DoOnStream is Do with the given stream. Other goroutines may use the device while it waits.
func (d *Device) DoOnStream(stream cu.Stream, f func() error) error {
	runtime.LockOSThread() // keeps the context that Do sets current until the wait is over
	defer runtime.UnlockOSThread()
	return waitForStream(stream, d.Do(func() error { return d.withStream(stream, f) }))
}

// withStream redirects the work that f enqueues to stream.
func (d *Device) withStream(stream cu.Stream, f func() error) error {
	defer func(previous cu.Stream) { d.Stream = previous }(d.Stream)
	d.Stream = stream
	return f()
}

// waitForStream returns the error of the stream's work or, if there is none, err.
func waitForStream(stream cu.Stream, err error) error {
	if streamErr := stream.Synchronize(); streamErr != nil {
		return fmt.Errorf("the GPU failed: %w", streamErr)
	}
	return err
}

// Fork is a second stream, on which short launches overlap with a long one.
type Fork struct {
	stream cu.Stream
	event  cu.Event
}

// NewFork creates the stream, and the event that orders it with the device's stream.
func NewFork() (_ *Fork, err error) {
	f := &Fork{}
	if f.stream, err = cu.MakeStream(cu.NonBlocking); err != nil {
		return nil, err
	}
	f.event, err = cu.MakeEvent(cu.DisableTiming)
	return f, err
}

// Destroy frees f, which may be nil. See DoCleanup for why it returns no error.
func (f *Fork) Destroy() {
	if f != nil {
		_, _ = f.stream.Destroy(), cu.DestroyEvent(&f.event)
	}
}

// EnqueueConcurrently enqueues long on the device's stream and short on f. Later work waits for both.
func (d *Device) EnqueueConcurrently(f *Fork, long, short []Launch) error {
	return cmp.Or(f.event.Record(d.Stream), f.stream.Wait(f.event, 0),
		d.Enqueue(long...), d.withStream(f.stream, func() error { return d.Enqueue(short...) }),
		f.event.Record(f.stream), d.Stream.Wait(f.event, 0))
}
