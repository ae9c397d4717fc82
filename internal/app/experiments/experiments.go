// Package experiments reproduces the experiments of published papers with the public library. To add one, define
// an Experiment in a new file and list it in All.
//
// The rules of the package:
//   - A verdict is computed from the run, by the test that the claim's text states.
//   - No seed or threshold is tuned to make a claim hold.
//   - A paper's claims are tested qualitatively. A value that the text calls "checked" comes
//     from an independent run in NumPy, not from the paper.
package experiments

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"betanmf/cpu"
	"betanmf/datasets"
	"betanmf/gpu"
	"betanmf/internal/app/must"
	"betanmf/internal/app/report"
	"betanmf/internal/inputerror"
	"betanmf/internal/outputdir"
	"betanmf/internal/parallel"
	"betanmf/nmf"
)

// Experiment reproduces the claims of one paper.
type Experiment struct {
	Name     string `json:"name"`
	Title    string `json:"title"`
	Citation string `json:"citation"`
	// Needs lists the public data sets that it requires, and Uses the optional ones.
	Needs []string `json:"needs,omitempty"`
	Uses  []string `json:"uses,omitempty"`

	run func(*experimentContext) // aborts on an error; see package must
}

// All returns the experiments.
func All() []Experiment {
	return []Experiment{leeSeung2001, leeSeung1999, fevotteIdier, swimmer, brunet, nndsvd, gillisGlineur, mue, fevotte2009, nnmfpack, sap, sell2014}
}

// Find returns the named experiment, or an error that lists the valid names.
func Find(name string) (Experiment, error) {
	var names []string
	for _, e := range All() {
		if strings.EqualFold(e.Name, name) {
			return e, nil
		}
		names = append(names, e.Name)
	}
	return Experiment{}, inputerror.Errorf("there is no experiment %q; the choice is all, or: %s", name, strings.Join(names, ", "))
}

// ListMissingData returns the required data sets that the store would have to download.
func (e Experiment) ListMissingData(store datasets.Store) []string {
	return slices.DeleteFunc(slices.Clone(e.Needs), func(name string) bool {
		d, err := datasets.Find(name)
		return err == nil && store.Has(d)
	})
}

// Options configures Run.
type Options struct {
	// Device runs every experiment. DeviceAuto selects the GPU if one is usable.
	Device  nmf.Device
	Threads int
	// Quick selects fewer restarts, fewer iterations and smaller matrices.
	Quick bool
	// Seed determines every random number.
	Seed  uint64
	Store datasets.Store
	// LocalDataOnly disables downloads, and skips the experiments whose data is missing.
	LocalDataOnly bool
	// Progress, if set, receives the completed fraction of an experiment. Done, if set, receives its result.
	Progress func(name string, fraction float64)
	Done     func(*Result)
}

// Claim is a testable statement, with the measurement and the verdict of one run.
type Claim struct {
	Experiment string `json:"experiment"`
	Claim      string `json:"claim"`
	Measured   string `json:"measured"`
	Holds      bool   `json:"holds"`
}

// Verdict returns Holds as text.
func (c Claim) Verdict() string {
	if c.Holds {
		return "reproduced"
	}
	return "not reproduced"
}

// Result is the output of one experiment.
type Result struct {
	Experiment
	Setup   string           `json:"setup"`
	Claims  []Claim          `json:"claims"`
	Notes   []string         `json:"notes"`
	Seconds outputdir.Number `json:"seconds"`

	table   [][]string // the first row is the header
	figures []figure
}

type figure struct {
	name string
	report.Figure
}

// Omission is an experiment that was skipped or failed.
type Omission struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// Outcome is the result of Run.
type Outcome struct {
	Date     string     `json:"date"`
	Device   nmf.Device `json:"device"`
	Hardware string     `json:"hardware"`
	Quick    bool       `json:"quick"`
	Seed     uint64     `json:"seed"`
	// StopReason is empty, unless the run was interrupted or an experiment failed.
	StopReason string `json:"stop_reason,omitempty"`
	// Claims are those of all the Results.
	Claims  []Claim          `json:"claims"`
	Results []*Result        `json:"experiments"`
	Skipped []Omission       `json:"skipped"`
	Failed  []Omission       `json:"failed"`
	Seconds outputdir.Number `json:"seconds"`
}

// Run runs the experiments in sequence. A failure does not stop the others, and the returned error joins all
// failures. If ctx is cancelled, the outcome contains the experiments that had finished. The outcome is nil only
// if the options are invalid.
func Run(ctx context.Context, list []Experiment, o Options) (*Outcome, error) {
	startTime := time.Now()
	out := &Outcome{Date: startTime.Format(time.DateOnly), Quick: o.Quick, Seed: o.Seed, Claims: []Claim{}, Results: []*Result{}, Skipped: []Omission{}, Failed: []Omission{}}
	if err := out.chooseDevice(o); err != nil {
		return nil, err
	}
	if o.Device = out.Device; o.LocalDataOnly {
		o.Store.Mirror = ""
	}
	var failures []error
	for _, e := range list {
		if missing := e.ListMissingData(o.Store); o.LocalDataOnly && len(missing) > 0 {
			out.Skipped = append(out.Skipped, Omission{e.Name, "its data is not available locally; get it with betanmf datasets fetch " + strings.Join(missing, " ")})
			continue
		}
		ex, start := &experimentContext{ctx: ctx, options: o, Result: &Result{Experiment: e, Notes: []string{}}}, time.Now()
		err := must.Try(func() {
			must.Do(ctx.Err())
			e.run(ex)
		})
		switch ex.Seconds = outputdir.Number(time.Since(start).Seconds()); {
		case err != nil && ctx.Err() != nil:
			out.StopReason = string(nmf.Interrupted)
			out.Skipped = append(out.Skipped, Omission{e.Name, "the run was interrupted"})
		case err != nil:
			out.StopReason = outputdir.StopFailed
			out.Failed, failures = append(out.Failed, Omission{e.Name, err.Error()}), append(failures, fmt.Errorf("%s: %w", e.Name, err))
		default:
			out.Results, out.Claims = append(out.Results, ex.Result), append(out.Claims, ex.Claims...)
			if o.Done != nil {
				o.Done(ex.Result)
			}
		}
	}
	out.Seconds = outputdir.Number(time.Since(startTime).Seconds())
	return out, errors.Join(append(failures, ctx.Err())...)
}

// chooseDevice selects one device for all experiments, so that no timing accidentally compares two devices.
func (out *Outcome) chooseDevice(o Options) error {
	if err := (nmf.Options{Device: o.Device, Threads: o.Threads}).Check(1); err != nil {
		return err
	}
	out.Device, out.Hardware = nmf.DeviceCPU, cpu.Name()+", "+english.Plural(parallel.Threads(o.Threads), "thread", "")
	if o.Device == nmf.DeviceCPU {
		return nil
	}
	switch device, err := gpu.Open(); {
	case err == nil:
		out.Device, out.Hardware = nmf.DeviceGPU, device.Info().Name+", beside "+out.Hardware
	case o.Device == nmf.DeviceGPU:
		return fmt.Errorf("cannot use the GPU: %w", err)
	case !errors.Is(err, gpu.ErrNoDevice):
		out.Hardware += fmt.Sprintf(" (no GPU: %v)", err)
	}
	return nil
}

// SummarizeClaims returns a phrase such as "3 of 4 claims reproduced".
func SummarizeClaims(claims []Claim) string {
	reproducedCount := countIf(claims, func(c Claim) bool { return c.Holds })
	return fmt.Sprintf("%d of %s reproduced", reproducedCount, english.Plural(len(claims), "claim", ""))
}
