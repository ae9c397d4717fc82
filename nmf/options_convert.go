package nmf

import (
	"cmp"
	"time"

	"betanmf/internal/backend"
	"betanmf/internal/objective"
	"betanmf/internal/solver/device"
	"betanmf/internal/solver/formulation"
	"betanmf/internal/solver/iterate"
	"betanmf/internal/solver/validate"
)

// This file converts Options to what the packages of internal/solver take.

func (o Options) withDefaults() Options {
	o.Beta = cmp.Or(o.Beta, new(DefaultBeta))
	o.Tol = cmp.Or(o.Tol, new(DefaultTol))
	o.MaxIter = cmp.Or(o.MaxIter, DefaultMaxIter)
	o.Solver = cmp.Or(o.Solver, SolverAuto)
	o.Init = cmp.Or(o.Init, InitRandom)
	o.Zeros = cmp.Or(o.Zeros, ZerosKeep)
	o.Samples = cmp.Or(o.Samples, Rows)
	o.Storage = cmp.Or(o.Storage, StorageAuto)
	o.Device = cmp.Or(o.Device, DeviceAuto)
	return o
}

// getSide returns the factor that has a row, in an engine's layout, for each index along a.
func (a Axis) getSide() backend.Side {
	if a == Columns {
		return backend.H
	}
	return backend.W
}

func (o Options) toValidateOptions() validate.Options {
	v := validate.Options{
		Prepare: o.Prepare, SampleSide: o.Samples.getSide(), Fixed: o.FixH, FixedSide: backend.H, Align: o.Align,
		Smoothings: [2]validate.Smoothing{validate.Smoothing(o.SmoothW), validate.Smoothing(o.SmoothH)},
		Weights:    o.Weights, Zeros: o.Zeros, ClipNegatives: o.ClipNegatives, InPlace: o.InPlace, Threads: o.Threads,
	}
	if o.FixW != nil {
		v.Fixed, v.FixedSide = o.FixW, backend.W
	}
	return v
}

func (o Options) getPenalties(in *validate.Input) [2]formulation.Penalty {
	m, n := in.X.Dims()
	return formulation.NewPenalties(m, n, o.AlphaW, o.AlphaH, o.L1Ratio)
}

// getConstraint returns the constraint on each sample's weights, or nil.
func (o Options) getConstraint() objective.Constraint {
	if o.SumToOne {
		return objective.Simplex{}
	}
	return nil
}

// hasRepairs reports whether a fit uses package repair, and raises its precision for a nearly singular X.
// A solver that was chosen by name keeps its published iterates, and a resumed fit continues as it began.
func (o Options) hasRepairs() bool {
	if o.Resume != nil {
		return o.Resume.state.HasRepairs()
	}
	return o.Solver == SolverAuto && o.Device != DeviceGPU && o.SmoothW.Lambda+o.SmoothH.Lambda == 0 && o.getConstraint() == nil
}

func (o Options) getRecordedInit() Init {
	if o.InitW != nil {
		return InitGiven
	}
	return o.Init
}

// toDeviceRequest returns a request without a Formulation. DeviceAuto keeps a constrained fit on
// the CPU, since kernels/simplex.cu has not passed the conformance suite on a GPU.
func (o Options) toDeviceRequest(isHALS bool) device.Request {
	if o.Device == DeviceAuto && o.getConstraint() != nil {
		o.Device = DeviceCPU
	}
	return device.Request{Kind: o.Device, Storage: o.Storage, Memory: o.Memory, GPUMemory: o.GPUMemory, Group: o.Group, Iterations: device.EstimateIterations(o.MaxIter, *o.Tol, isHALS)}
}

// newCheckpointer returns nil if the options request no checkpoints.
func (o Options) newCheckpointer(save func(*iterate.State) error) *iterate.Checkpointer {
	if o.Checkpoint == nil {
		return nil
	}
	interval := cmp.Or(o.CheckpointInterval, DefaultCheckpointInterval)
	return &iterate.Checkpointer{Save: save, Interval: interval, NextTime: time.Now().Add(interval)}
}
