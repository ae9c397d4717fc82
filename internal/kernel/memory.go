package kernel

import (
	"unsafe"

	"betanmf/matrix"
)

// CacheLineBytes is the size of a cache line.
const CacheLineBytes = 64

// SizeOf returns the size of a T in bytes.
func SizeOf[T matrix.Float]() int { return int(unsafe.Sizeof(T(0))) }

// Address returns the address of the first element, for prefetching.
func Address[T matrix.Float](s []T) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(s))) }

// MakeAligned returns n zeros that begin on a cache line.
func MakeAligned[T matrix.Float](n int) []T {
	s := make([]T, n+CacheLineBytes/SizeOf[T]())
	return s[int(-Address(s)%CacheLineBytes)/SizeOf[T]():][:n:n]
}
