//go:build cuda

package persistent

import "gorgonia.org/cu"

// The types in this file have the memory layout of the structs in kernels/batch_plan.cuh, which documents their fields.

type sidePlan struct {
	x, weights, u, previous, l1, l2     cu.DevicePtr
	gamma, equalizingWeight             [2]float64
	rows, chunks, length, fixed, sweeps int32
	_                                   int32
}

// The values of runPlan.denominatorKind.
const (
	generalDenominators = iota
	onesDenominators
	gramDenominators
)

type runPlan struct {
	sides                                                               [2]sidePlan
	nums, dens, norms, losses                                           cu.DevicePtr
	beta, factorFloor, modelFloor, termCap, ratioCap                    float64
	extrapolation                                                       int64
	denominatorKind, k, hals, slices, unitNormSide, firstUnitNormColumn int32
}

type commandKind int32

const (
	clearCommand commandKind = iota
	copyCommand
	writeCommand
	readCommand
	randomizeCommand
	iterateCommand
	sumsCommand
	lossCommand
	normsCommand
)

type command struct {
	kind     commandKind
	option   int32
	count    int
	to, from cu.DevicePtr
	value    float64
}

type messageHeader struct {
	plan           runPlan
	_              uint32 // the barrier's counter
	commandCount   int32
	commandsOffset int
}

type blockAssignment struct{ message, response, blockIndex, size int32 }

const (
	blockThreads = 128 // as in kernels/batch_group.cuh
	wordBytes    = 16  // the unit in which a command copies
	normsBytes   = 16  // the size of the struct Norms
)
