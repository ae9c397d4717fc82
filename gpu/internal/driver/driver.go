//go:build cuda

// Package driver loads NVIDIA's driver on demand, so that one binary runs with
// or without it, and binds the few calls that gorgonia.org/cu lacks.
package driver

/*
#cgo LDFLAGS: -ldl
#include <cuda.h>

CUresult loadDriver(void);
*/
import "C"

import (
	"errors"
	"reflect"
	"sync"
	"unsafe"

	"gorgonia.org/cu"
)

// Load loads and starts the driver. It returns cu.NoDevice where there is no
// driver or no GPU. Until it succeeds, every call of package cu fails.
var Load = sync.OnceValue(func() error {
	r := C.loadDriver()
	if r == C.CUDA_ERROR_STUB_LIBRARY {
		return cu.NoDevice
	}
	return toError(r)
})

// toError converts r to one of package cu's errors, whose type it does not export.
func toError(r C.CUresult) error {
	if r == C.CUDA_SUCCESS {
		return nil
	}
	return reflect.ValueOf(int(r)).Convert(reflect.TypeOf(cu.Success)).Interface().(error)
}

// MaxSharedMemory is the attribute that gives the maximum shared memory of a block.
const MaxSharedMemory cu.DeviceAttribute = C.CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN

// AllowSharedMemory lets f be launched with the given bytes of shared memory.
func AllowSharedMemory(f cu.Function, bytes int) error {
	return toError(C.cuFuncSetAttribute(toCFunction(f), C.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, C.int(bytes)))
}

// toCFunction returns the driver handle that is the only field of a cu.Function.
func toCFunction(f cu.Function) C.CUfunction { return *(*C.CUfunction)(unsafe.Pointer(&f)) }

// AllocPinned returns host memory that kernels can read and write at the same address.
func AllocPinned(bytes int) ([]byte, error) {
	var p unsafe.Pointer
	if err := toError(C.cuMemHostAlloc(&p, C.size_t(bytes), C.CU_MEMHOSTALLOC_DEVICEMAP)); err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(p), bytes), nil
}

// Graph is a recorded sequence of launches.
type Graph struct{ exec C.CUgraphExec }

// Record returns the graph of what enqueue launches on s, without running it.
func Record(s cu.Stream, enqueue func() error) (*Graph, error) {
	if err := toError(C.cuStreamBeginCapture(toCStream(s), C.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)); err != nil {
		return nil, err
	}
	var graph C.CUgraph
	err := errors.Join(enqueue(), toError(C.cuStreamEndCapture(toCStream(s), &graph)))
	if graph != nil {
		defer C.cuGraphDestroy(graph)
	}
	if err != nil {
		return nil, err
	}
	g := new(Graph)
	if err := toError(C.cuGraphInstantiateWithFlags(&g.exec, graph, 0)); err != nil {
		return nil, err
	}
	return g, nil
}

// Launch enqueues the graph on s.
func (g *Graph) Launch(s cu.Stream) error { return toError(C.cuGraphLaunch(g.exec, toCStream(s))) }

// Destroy frees the graph.
func (g *Graph) Destroy() error { return toError(C.cuGraphExecDestroy(g.exec)) }

func toCStream(s cu.Stream) C.CUstream { return C.CUstream(unsafe.Pointer(s.C())) }
