//go:build cuda

// Package kernels holds the compiled CUDA kernels, one fatbin for each .cu file.
// "make cuda" compiles them.
package kernels

import "embed"

// Fatbins has NAME.fatbin for each NAME.cu.
//
//go:embed *.fatbin
var Fatbins embed.FS
