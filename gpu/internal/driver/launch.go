//go:build cuda

package driver

/*
#include <cuda.h>

static CUresult launch(CUfunction f, int gridX, int gridY, int blockX, int blockY, int shared, CUstream stream, unsigned long *words, int count) {
	void *params[count];
	for (int i = 0; i < count; i++) params[i] = words + i;
	return cuLaunchKernel(f, gridX, gridY, 1, blockX, blockY, 1, shared, stream, params, 0);
}

static CUresult launchCooperative(CUfunction f, int blocks, int threads, CUstream stream, CUdeviceptr a, CUdeviceptr b) {
	void *params[] = {&a, &b};
	return cuLaunchCooperativeKernel(f, blocks, 1, 1, threads, 1, 1, 0, stream, params);
}
*/
import "C"

import (
	"unsafe"

	"gorgonia.org/cu"
)

// Launch enqueues f, whose params each point to 8 bytes. It replaces package cu's Launch, which stores
// pointers in uninitialized C memory: the garbage collector crashes if that held a stale Go address.
func Launch(f cu.Function, grid, block [2]int, shared int, s cu.Stream, params []unsafe.Pointer) error {
	words := make([]C.ulong, len(params))
	for i, p := range params {
		words[i] = *(*C.ulong)(p)
	}
	return toError(C.launch(toCFunction(f), C.int(grid[0]), C.int(grid[1]), C.int(block[0]), C.int(block[1]), C.int(shared), toCStream(s), &words[0], C.int(len(words))))
}

// LaunchCooperative enqueues f(a, b) with all of its blocks resident at once.
func LaunchCooperative(f cu.Function, blocks, threads int, s cu.Stream, a, b cu.DevicePtr) error {
	return toError(C.launchCooperative(toCFunction(f), C.int(blocks), C.int(threads), toCStream(s), C.CUdeviceptr(a), C.CUdeviceptr(b)))
}
