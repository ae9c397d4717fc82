//go:build cuda

package cuda

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/driver"
	"betanmf/internal/unsafeslice"
	"betanmf/kernels"
	"betanmf/matrix"
)

// DefaultThreads is the block size of a kernel that does not specify one.
const DefaultThreads = 256

// symbol identifies a kernel or a table in the module compiled from kernels/MODULE.cu.
type symbol struct{ module, name string }

// Kernel is a device function and its launch configuration.
type Kernel struct {
	Name     string
	Function cu.Function
	// Err is set if the lookup failed. Such a kernel has placeholder sizes, so that planning
	// needs no check after each lookup, and enqueueing it returns Err.
	Err                 error
	Threads, MaxThreads int // in a block
	sharedBytes         int
	ResidentBlocks      int // the blocks that the device runs at once; set by GetConfiguredKernel
}

// NewFailedKernel returns a placeholder whose Err is err.
func NewFailedKernel(err error) *Kernel {
	return &Kernel{Err: err, Threads: DefaultThreads, MaxThreads: DefaultThreads, ResidentBlocks: 1}
}

func (d *Device) loadModules() error {
	files, err := kernels.Fatbins.ReadDir(".")
	if err != nil {
		return err
	}
	for _, file := range files {
		image, err := kernels.Fatbins.ReadFile(file.Name())
		if err != nil {
			return err
		}
		if d.modules[strings.TrimSuffix(file.Name(), ".fatbin")], err = cu.LoadData(string(image)); err != nil {
			return fmt.Errorf("loading the kernels (they may need a newer driver): %w", err)
		}
	}
	return nil
}

// GetKernel returns a kernel of kernels/MODULE.cu.
func (d *Device) GetKernel(module, name string) *Kernel {
	if k := d.kernels[symbol{module, name}]; k != nil {
		return k
	}
	function, err := d.modules[module].Function(name)
	k := &Kernel{Name: name, Function: function, Threads: DefaultThreads}
	if err == nil {
		k.MaxThreads, err = function.Attribute(cu.FnMaxThreadsPerBlock)
	}
	if err != nil {
		return NewFailedKernel(fmt.Errorf("kernel %s: %w", name, err))
	}
	d.kernels[symbol{module, name}] = k
	return k
}

// GetConfiguredKernel is GetKernel for a kernel with a fixed block size and dynamic shared memory.
func (d *Device) GetConfiguredKernel(module, name string, threads, sharedBytes int) *Kernel {
	k := d.GetKernel(module, name)
	if k.ResidentBlocks > 0 {
		return k
	}
	k.Threads, k.sharedBytes = threads, sharedBytes
	errShared := driver.AllowSharedMemory(k.Function, sharedBytes)
	occupancy, errOccupancy := k.Function.MaxActiveBlocksPerMultiProcessor(threads, int64(sharedBytes))
	if err := errors.Join(errShared, errOccupancy); err != nil {
		return NewFailedKernel(fmt.Errorf("kernel %s: %w", name, err))
	}
	k.ResidentBlocks = max(occupancy, 1) * d.Multiprocessors
	return k
}

// ReadTable returns an array that a module defines to describe its kernels.
func (d *Device) ReadTable[T any](module, name string) ([]T, error) {
	key := symbol{module, name}
	if d.tables[key] == nil {
		address, size, err := d.modules[module].Global(name)
		table := make([]byte, size)
		if err == nil {
			err = cu.MemcpyDtoH(unsafe.Pointer(&table[0]), address, size)
		}
		if err != nil {
			return nil, fmt.Errorf("listing the %s kernels: %w", module, err)
		}
		d.tables[key] = table
	}
	return unsafeslice.As[T](d.tables[key]), nil
}

// Scalar is an element type, with the suffix that it has in kernel names.
type Scalar struct {
	Name  string
	Bytes int
}

// GetScalar returns the Scalar of T.
func GetScalar[T matrix.Scalar]() Scalar {
	names := map[any]string{float32(0): "f32", float64(0): "f64", complex64(0): "c64", complex128(0): "c128"}
	return Scalar{names[T(0)], int(unsafe.Sizeof(T(0)))}
}

// GetRealScalar returns the real Scalar of precision p.
func GetRealScalar(p matrix.Precision) Scalar { return Scalar{p.String(), p.Bytes()} }
