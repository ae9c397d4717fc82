// Package unsafeslice views memory as another type.
package unsafeslice

import "unsafe"

// As returns the memory of s as elements of type To. Neither type has pointers.
func As[To, From any](s []From) []To {
	var to To
	var from From
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(from))/int(unsafe.Sizeof(to)))
}
