package cpu

import (
	"betanmf/internal/backend"
	"betanmf/internal/intmath"
	"betanmf/internal/kernel"
	"betanmf/internal/parallel"
	"betanmf/matrix"
)

// speed is the nanoseconds that one core spends on one float32 entry of X.
type speed struct {
	product float64 // in a matrix product, for each component
	pack    float64 // in being read for both half-steps
	terms   float64 // in a half-step's element-wise part, at a β that needs no pow
	pow     float64 // in a pow
	gather  float64 // in a sparse product, for each component
}

// speeds were measured on an AMD Zen 5.
var speeds = map[kernel.Level]speed{
	kernel.AVX512:   {0.0082, 0.18, 0.04, 0.3, 0.03},
	kernel.AVX2:     {0.0165, 0.2, 0.1, 0.7, 0.05},
	kernel.Portable: {0.35, 2, 1.5, 15, 0.5},
}

// bytesPerSecond is about the memory bandwidth of all the cores together.
const bytesPerSecond = 1e11

// estimateCoreSeconds estimates the time that one core takes over one iteration.
func estimateCoreSeconds(level kernel.Level, m, n, k int, beta float64, p matrix.Precision) float64 {
	s := speeds[level]
	products, terms := 3.0, s.terms
	switch beta {
	case 2:
		products, terms = 1, 0
	case 1:
		products = 2
	case 0, 0.5, 1.5, 3:
	default:
		terms += s.pow
	}
	each := s.pack + 2*(products*float64(k)*s.product+terms)
	if level != kernel.Portable {
		each *= float64(p.Bytes()) / 4
	}
	// The k extra rows and columns account for the Gram matrices and the updates.
	return 1e-9 * each * float64(m+k) * float64(n+k)
}

// estimateSparseCoreSeconds is estimateCoreSeconds for a sparse X with the given number of stored entries.
func estimateSparseCoreSeconds(level kernel.Level, m, n, stored, k int, beta float64, implicitValue backend.ImplicitValue, p matrix.Precision) float64 {
	s, products := speeds[level], 2.5
	switch {
	case implicitValue != backend.ImplicitZeros:
		products = 3.5
	case beta == 2:
		products = 1
	}
	// A row of a factor costs at least a cache line, and about eight entries to copy out and in.
	width := float64(intmath.RoundUp(k*p.Bytes(), kernel.CacheLineBytes) / 4)
	seconds := 1e-9 * width * (s.gather*(2*products*float64(stored)+8*float64(m+n)) + 2*s.product*float64(k)*float64(m+n))
	if implicitValue != backend.ImplicitMissing && beta != 1 && beta != 2 {
		seconds += 0.65 * estimateCoreSeconds(level, m, n, k, beta, p)
	}
	return seconds
}

// SparseIterationSeconds is IterationSeconds for a sparse X with the given number
// of stored entries.
func SparseIterationSeconds(m, n, stored, k int, beta float64, implicitValue backend.ImplicitValue, p matrix.Precision, threads int) float64 {
	level, _ := kernel.Chosen() // NewEngine reports the error
	seconds := estimateSparseCoreSeconds(level, m, n, stored, k, beta, implicitValue, p)
	return seconds / float64(choosePoolSize(parallel.Threads(threads), planTasks(m+n, seconds), seconds))
}

// IterationSeconds estimates the time of one iteration on the given number of
// threads. It is a fixed model that reads no clock, and is good to a factor of
// about two on a recent processor.
func IterationSeconds(m, n, k int, beta float64, p matrix.Precision, threads int) float64 {
	level, _ := kernel.Chosen() // NewEngine reports the error
	seconds := estimateCoreSeconds(level, m, n, k, beta, p)
	outer := m
	if isColumnBlocked(m, n) {
		outer = n
	}
	threads = choosePoolSize(parallel.Threads(threads), planTasks(intmath.CeilDiv(outer, panelBytes/p.Bytes()), seconds), seconds)
	reading := float64(m) * float64(n) * float64(p.Bytes()) / bytesPerSecond
	return max(seconds/float64(threads), reading)
}
