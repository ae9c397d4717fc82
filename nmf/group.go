package nmf

import (
	"gonum.org/v1/gonum/mat"

	"betanmf/cluster"
	"betanmf/internal/inputerror"
	"betanmf/internal/solver/device"
	"betanmf/internal/solver/formulation"
	"betanmf/internal/solver/validate"
	"betanmf/matrix"
)

// startMessage is the first broadcast to the worker processes. They partition X for fits of
// rank K or, if that is 0, the jobs of a batch.
type startMessage struct{ K int }

// Assist is what each process of Options.Group except the leader calls, once for each Fit or FitEach
// that the leader calls. It takes the same matrix and options, and ignores Resume and the callbacks.
// It returns when the leader no longer needs it. After an error on one process the others may wait
// forever, so that process must terminate them.
func Assist(x mat.Matrix, o Options) error {
	o.Resume, o.Checkpoint, o.Progress = nil, nil, nil
	start, err := cluster.Broadcast(o.Group, startMessage{})
	if err != nil {
		return err
	}
	if start.K == 0 {
		return serveJobs(x, o)
	}
	o = o.withDefaults()
	request := o.toDeviceRequest(false)
	local, err := request.Partition(matrix.Of(x), start.K, o.Threads)
	if err != nil {
		return err
	}
	in, err := validate.New(local, o.toValidateOptions())
	if err == nil {
		err = in.CheckZeros(*o.Beta)
	}
	if err != nil {
		return err
	}
	return (&fit{Formulation: &formulation.Formulation{Input: in, K: start.K}, options: o}).getDeviceRequest().Serve()
}

// runAsLeader calls solve with this process's partition of x, while the workers serve it with theirs. It
// releases them if there is a model. Otherwise they may have failed, and no longer listen.
func runAsLeader(x matrix.Matrix, k int, o Options, solve func(mat.Matrix) (*Model, error)) (*Model, error) {
	if err := o.CheckPartitioning(o.Weights != nil); err != nil {
		return nil, err
	}
	if _, err := cluster.Broadcast(o.Group, startMessage{k}); err != nil {
		return nil, err
	}
	local, err := o.withDefaults().toDeviceRequest(false).Partition(x, k, o.Threads)
	if err != nil {
		return nil, err
	}
	model, err := solve(local)
	if model != nil {
		device.ReleaseWorkers(o.Group)
	}
	return model, err
}

// CheckPartitioning returns the error that Fit would give for these options if it partitioned X
// among the processes of a group, so that a caller can find it before reading X and any weights.
func (o Options) CheckPartitioning(hasWeights bool) error {
	switch {
	case hasWeights:
		return inputerror.Errorf("{Weights} cannot be distributed over the ranks; leave it out, or run one process")
	case o.SmoothW.Lambda > 0 || o.SmoothH.Lambda > 0:
		return inputerror.Errorf("{SmoothW}, {SmoothH}, {SmoothW.Graph} and {SmoothH.Graph} cannot be distributed over the ranks; leave them out, or run one process")
	}
	return nil
}
