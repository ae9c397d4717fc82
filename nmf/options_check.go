package nmf

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"betanmf/internal/inputerror"
	"betanmf/internal/optionname"
	"betanmf/internal/solver/validate"
	"betanmf/matrix"
)

// Check returns the error that Fit would give for rank k and these options
// whatever the data, so that a caller can find it before reading a large file.
func (o Options) Check(k int) error {
	o = o.withDefaults()
	switch {
	case k < 1 || k > MaxRank:
		return inputerror.NewOptionError("K", k, fmt.Sprintf("from 1 to %d", MaxRank), "the rank is %d; choose {K} from 1 to %d", k, MaxRank)
	case math.IsNaN(*o.Beta) || math.IsInf(*o.Beta, 0):
		return inputerror.NewOptionError("Beta", *o.Beta, "a finite number", "β is %v; give {Beta} a finite number", *o.Beta)
	case o.MaxIter < 0:
		return inputerror.NewRangeError("MaxIter", o.MaxIter, "at least 1")
	case !(*o.Tol >= 0 && *o.Tol < 1):
		return inputerror.NewRangeError("Tol", *o.Tol, "at least 0 and less than 1")
	case o.Restarts < 0 || o.Restarts > MaxRestarts:
		return inputerror.NewRangeError("Restarts", o.Restarts, fmt.Sprintf("from 1 to %d", MaxRestarts))
	case o.CheckpointInterval < 0:
		return inputerror.NewRangeError("CheckpointInterval", o.CheckpointInterval, "positive")
	case o.Threads < 0:
		return inputerror.NewRangeError("Threads", o.Threads, "at least 1, or 0 for every core")
	case o.Memory < 0:
		return inputerror.NewRangeError("Memory", o.Memory, "at least 0")
	case o.GPUMemory < 0:
		return inputerror.NewRangeError("GPUMemory", o.GPUMemory, "at least 0")
	case o.TimeLimit < 0:
		return inputerror.NewRangeError("TimeLimit", o.TimeLimit, "positive")
	case !(o.AlphaW >= 0 && o.AlphaW <= validate.MaxMagnitude):
		return inputerror.NewRangeError("AlphaW", o.AlphaW, fmt.Sprintf("from 0 to %g", validate.MaxMagnitude))
	case !(o.AlphaH >= 0 && o.AlphaH <= validate.MaxMagnitude):
		return inputerror.NewRangeError("AlphaH", o.AlphaH, fmt.Sprintf("from 0 to %g", validate.MaxMagnitude))
	case !(o.L1Ratio >= 0 && o.L1Ratio <= 1):
		return inputerror.NewRangeError("L1Ratio", o.L1Ratio, "from 0 to 1")
	case o.Solver == SolverHALS && *o.Beta != 2:
		return newSolverError(o.Solver, "the solver hals is for β = 2", fmt.Sprintf(" to fit β = %g", *o.Beta))
	case o.Solver == SolverME && !slices.Contains([]float64{0, 0.5, 1.5, 2}, *o.Beta):
		return newSolverError(o.Solver, "the solver me is for β = 0, 0.5, 1.5 or 2", fmt.Sprintf(" to fit β = %g", *o.Beta))
	case o.Storage == StorageSELL && o.Weights != nil:
		return inputerror.Errorf("{Weights} gives every entry a weight, which needs dense storage; leave out {Storage}")
	case o.FixW != nil && o.FixH != nil:
		return inputerror.Errorf("components can be fixed in one factor; give {FixW} or {FixH}, not both")
	case o.InitW != nil && o.Init != InitRandom:
		return inputerror.Errorf("{InitW} and {InitH} give the initial factors; leave out {Init}")
	case o.Precision != matrix.F32 && o.Precision != matrix.F64:
		return inputerror.NewOptionError("Precision", o.Precision, "matrix.F32 or matrix.F64", "unknown precision %d; it must be matrix.F32 or matrix.F64", int(o.Precision))
	case (o.InitW == nil) != (o.InitH == nil):
		return inputerror.Errorf("the initialization needs both factors; give {InitW} and {InitH} together")
	}
	return cmp.Or(
		o.Prepare.Check(), o.Align.Validate(), o.checkSmoothing(), o.checkConstraint(), o.checkResumedRestarts(),
		inputerror.CheckOneOf("Solver", o.Solver, SolverAuto, SolverHALS, SolverMomentum, SolverMU, SolverHeuristic, SolverME, SolverMUE),
		inputerror.CheckOneOf("Init", o.Init, InitRandom, InitNNDSVD, InitNNDSVDA, InitNNDSVDAR, InitSPA),
		inputerror.CheckOneOf("Samples", o.Samples, Rows, Columns),
		inputerror.CheckOneOf("Zeros", o.Zeros, ZerosKeep, ZerosFloor, ZerosMissing),
		inputerror.CheckOneOf("Storage", o.Storage, StorageAuto, StorageDense, StorageSELL),
		inputerror.CheckOneOf("Device", o.Device, DeviceAuto, DeviceCPU, DeviceGPU))
}

func (o Options) checkSmoothing() error {
	for side, s := range o.toValidateOptions().Smoothings {
		switch field := validate.SmoothingFields[side]; {
		case !(s.Lambda >= 0 && s.Lambda <= validate.MaxMagnitude):
			return inputerror.NewRangeError(field, s.Lambda, fmt.Sprintf("from 0 to %g", validate.MaxMagnitude))
		case s.Width < 0 || s.Width > 0 && s.Graph != nil:
			return inputerror.Errorf("the neighbours for %s are a graph, or a grid of a positive width, and not both", optionname.Format(field))
		case s.Lambda == 0:
		case *o.Beta > 2:
			return inputerror.Errorf("smoothing is for β ≤ 2; leave out %s to fit β = %g", optionname.Format(field), *o.Beta)
		case o.Solver == SolverHALS || o.Solver == SolverME:
			return newSolverError(o.Solver, fmt.Sprintf("the solver %s cannot smooth a factor", o.Solver), "")
		}
	}
	return nil
}

func (o Options) checkConstraint() error {
	switch v := o.toValidateOptions(); {
	case o.getConstraint() == nil:
	case o.Solver == SolverHALS || o.Solver == SolverME:
		return newSolverError(o.Solver, optionname.Sprintf("the solver %s cannot keep the weights within {SumToOne}", o.Solver), "")
	case v.Fixed != nil && v.FixedSide == v.SampleSide:
		return inputerror.Errorf("%s fixes weights, which {SumToOne} would have to change; check {Samples}, or leave out one of them", optionname.Format([2]string{"FixW", "FixH"}[v.SampleSide]))
	case v.Smoothings[v.SampleSide].Lambda > 0:
		return inputerror.Errorf("the weights can be smoothed or sum to one, but not both; leave out %s or {SumToOne}", optionname.Format(validate.SmoothingFields[v.SampleSide]))
	}
	return nil
}

// checkResumedRestarts rejects a state whose restarts differ from those of the options.
func (o Options) checkResumedRestarts() error {
	switch restarts, seed, init := o.Resume.RestartSettings(); {
	case restarts == 0 && o.Resume != nil && o.Restarts > 1:
		return inputerror.Errorf("{Restarts} is %d, but {Resume} continues one fit, the best of the restarts; leave out {Restarts}", o.Restarts)
	case restarts > 0 && (restarts != o.Restarts || seed != o.Seed || init != o.getRecordedInit()):
		return inputerror.Errorf("the restarts to resume had {Restarts=%d}, {Seed=%d} and the initialization %s; give the same", restarts, seed, init)
	}
	return nil
}
