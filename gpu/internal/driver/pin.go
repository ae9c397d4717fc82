//go:build cuda

package driver

/*
#include <cuda.h>

static CUresult pin(void *host, size_t bytes) { return cuMemHostRegister(host, bytes, 0); }

static CUresult copyRows(CUdeviceptr to, const void *from, size_t rows, size_t width, size_t pitch, CUstream stream) {
	CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST, .srcHost = from, .srcPitch = pitch,
	                      .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = to, .dstPitch = width, .WidthInBytes = width, .Height = rows};
	return cuMemcpy2DAsync(&copy, stream);
}
*/
import "C"

import (
	"runtime"
	"unsafe"

	"gorgonia.org/cu"
)

// MinPinnedBytes is the minimum size of an array that shares no page with another allocation.
const MinPinnedBytes = 1 << 20

// Pin page-locks host, so that copies to and from it are asynchronous and use the full PCIe
// bandwidth. If the system does not allow that, the copies still work, so Pin returns no error.
func Pin(host []byte) (unpin func()) {
	if len(host) < MinPinnedBytes || C.pin(unsafe.Pointer(&host[0]), C.size_t(len(host))) != C.CUDA_SUCCESS {
		return func() {}
	}
	var pinner runtime.Pinner
	pinner.Pin(&host[0])
	return func() {
		C.cuMemHostUnregister(unsafe.Pointer(&host[0]))
		pinner.Unpin()
	}
}

// CopyRows enqueues a copy of rows of width bytes, which are pitch bytes apart on the host and contiguous on the device.
func CopyRows(to cu.DevicePtr, from []byte, rows, width, pitch int, s cu.Stream) error {
	return toError(C.copyRows(C.CUdeviceptr(to), unsafe.Pointer(&from[0]), C.size_t(rows), C.size_t(width), C.size_t(pitch), toCStream(s)))
}
