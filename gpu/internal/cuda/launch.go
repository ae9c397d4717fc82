//go:build cuda

package cuda

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"gorgonia.org/cu"

	"betanmf/gpu/internal/driver"
	"betanmf/internal/intmath"
	"betanmf/internal/unsafeslice"
)

// Launch is a kernel with its arguments. It may be enqueued any number of times.
type Launch struct {
	Kernel      *Kernel
	Grid, Block [2]int
	Params      []unsafe.Pointer // each points to 8 bytes
	// Host, unless nil, is called in place of a kernel. A graph records only the work that it enqueues.
	Host func() error
}

// CompoundArg is an argument that expands to several kernel parameters.
type CompoundArg interface{ GetArgs() []any }

// PackInts returns the parameter for a struct of two 32-bit ints.
func PackInts(first, second int) uint64 { return uint64(first) | uint64(second)<<32 }

// Bind returns a launch on a grid of gridX×gridY blocks of k.Threads threads.
func (k *Kernel) Bind(gridX, gridY int, args ...any) Launch {
	l := Launch{Kernel: k, Grid: [2]int{gridX, gridY}, Block: [2]int{k.Threads, 1}}
	l.addParams(args)
	return l
}

// BindThreads returns a launch of the fewest blocks that have the given number of threads.
func (k *Kernel) BindThreads(threads int, args ...any) Launch {
	return k.Bind(intmath.CeilDiv(threads, k.Threads), 1, args...)
}

// WithBlock returns l with blocks of x×y threads.
func (l Launch) WithBlock(x, y int) Launch {
	l.Block = [2]int{x, y}
	return l
}

// addParams encodes args. It expands a []any, passes a bool as 0 or 1, and dereferences a
// *cu.DevicePtr each time that the launch is enqueued.
func (l *Launch) addParams(args []any) {
	add := func(word uint64) { l.Params = append(l.Params, unsafe.Pointer(&word)) }
	for _, arg := range args {
		switch a := arg.(type) {
		case CompoundArg:
			l.addParams(a.GetArgs())
		case []any:
			l.addParams(a)
		case *cu.DevicePtr:
			l.Params = append(l.Params, unsafe.Pointer(a))
		case cu.DevicePtr:
			add(uint64(a))
		case uint64:
			add(a)
		case int:
			add(uint64(a))
		case bool:
			add(uint64(intmath.Bit(a)))
		case float64:
			add(math.Float64bits(a))
		case float32:
			add(uint64(math.Float32bits(a)))
		default:
			panic(fmt.Sprintf("gpu: kernel %s has an argument of the unsupported type %T", l.Kernel.Name, arg))
		}
	}
}

// Enqueue enqueues the launches in order. It skips a launch with an empty grid.
func (d *Device) Enqueue(launches ...Launch) (err error) {
	for _, l := range launches {
		switch k := l.Kernel; {
		case l.Host != nil:
			err = l.Host()
		case k.Err != nil || l.Grid[0] == 0:
			err = k.Err
		default:
			if err = driver.Launch(k.Function, l.Grid, l.Block, k.sharedBytes, d.Stream, l.Params); err != nil {
				err = fmt.Errorf("launching %s on the GPU: %w", k.Name, err)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// EnqueueThreads looks up a kernel, and enqueues it with at least the given number of threads.
func (d *Device) EnqueueThreads(module, name string, threads int, args ...any) error {
	return d.Enqueue(d.GetKernel(module, name).BindThreads(threads, args...))
}

// SumArrays waits for the enqueued work, and returns the sum of each of count consecutive float64
// arrays of the given length. The result has count elements even after an error.
func (d *Device) SumArrays(arrays cu.DevicePtr, count, length int) ([]float64, error) {
	result := d.Staging[0]
	err := cmp.Or(d.EnqueueThreads("divergence", "sumArrays", count*DefaultThreads, arrays, length, result.Pointer()), d.Stream.Synchronize())
	return slices.Clone(unsafeslice.As[float64](result.Bytes)[:count]), err
}
