package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v2"

	"betanmf/gpu"
	"betanmf/internal/atomicfile"
	"betanmf/internal/inputerror"
	"betanmf/internal/source"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/pipeline"
	"betanmf/spike"
)

const categorySolver = "Solver"

func newSolveCommand() *cli.Command {
	const chosen = "chosen from the matrix"
	readerFlags := slices.DeleteFunc(newReaderFlags(), func(f cli.Flag) bool {
		return slices.Contains([]string{"complex", "band-axis", "row-labels", "column-labels"}, getFlagName(f)) || f.(cli.CategorizableFlag).GetCategory() == categoryAudio
	})
	return &cli.Command{
		Name:      "solve",
		Usage:     "solve a banded or sparse linear system A·x = b, by SPIKE",
		UsageText: "betanmf solve A [B] [-o x.csv] [flags]",
		Description: "A is square, real or complex, as in Matrix Market or SciPy's .npz. B has a right-hand side in each column, and is all ones by default.\n" +
			"Either may be - for standard input. The flags for text tables apply to the last one named.",
		Flags: slices.Concat([]cli.Flag{
			&cli.Float64Flag{Name: "tol", Value: spike.DefaultTolerance, Usage: "the largest `RESIDUAL` ‖b − Ax‖ / ‖b‖ that counts as a solution", Category: categorySolver},
			&cli.IntFlag{Name: "partitions", Usage: "cut the band into `P` blocks", DefaultText: chosen, Category: categorySolver},
			&cli.StringFlag{Name: "variant", Usage: "`VARIANT` of SPIKE: coupled or decoupled", DefaultText: chosen, Category: categorySolver},
			&cli.StringFlag{Name: "method", Usage: "Krylov `METHOD`: bicgstab or cg", DefaultText: chosen, Category: categorySolver},
			&cli.StringFlag{Name: "precision", Usage: "`TYPE` of the factors: f32 or f64; x is always f64", DefaultText: chosen, Category: categorySolver},
			&cli.Float64Flag{Name: "drop-off", Usage: "narrow the band by leaving this `FRACTION` of the matrix out of the factors", Category: categorySolver},
			&cli.IntFlag{Name: "max-iter", Usage: "stop SPIKE after `N` iterations", DefaultText: chosen, Category: categorySolver},
			newSwitchFlag(categorySolver, "no-fallback", "fail where SPIKE does, rather than pivot"),
			newJSONFlag("print JSON instead of the summary"),
		}, selectFlags("device", "threads"), newOutputFlags("write x to `FILE`: .csv, .tsv or .npy", "A's stem, then .solve.csv", "the file if it exists"), readerFlags),
		Action: runSolve,
	}
}

// solution is the JSON output of the command solve, and the solution vectors.
type solution struct {
	Rows             int             `json:"rows"`
	Nonzeros         int             `json:"nonzeros"`
	Complex          bool            `json:"complex"`
	Sides            int             `json:"right_hand_sides"`
	Bandwidth        int             `json:"bandwidth_before"`
	Reordered        int             `json:"bandwidth_after"`
	Kept             int             `json:"bandwidth_kept"`
	Partitions       int             `json:"partitions"`
	PartitionWidths  []int           `json:"partition_bandwidths"`
	Variant          spike.Variant   `json:"variant"`
	Precision        spike.Precision `json:"precision"`
	Boosted          int             `json:"boosted_pivots"`
	Method           spike.Method    `json:"method"`
	Iterations       float64         `json:"iterations"`
	Fallback         bool            `json:"fallback"`
	RelativeResidual float64         `json:"relative_residual"`
	Tolerance        float64         `json:"tolerance"`
	Device           string          `json:"device"`
	Output           string          `json:"output"`
	Seconds          struct {
		Read  float64 `json:"read"`
		Solve float64 `json:"solve"`
		Write float64 `json:"write"`
	} `json:"seconds"`

	x            *matrix.Dense
	descriptions []string // how A and B were read
}

func parseSolveOptions(c *cli.Context) (spike.Options, error) {
	o := spike.Options{
		Tolerance: c.Float64("tol"), MaxIterations: c.Int("max-iter"), NoFallback: c.Bool("no-fallback"), Partitions: c.Int("partitions"),
		Variant: spike.Variant(getKeyword(c, "variant")), Method: spike.Method(getKeyword(c, "method")), Precision: spike.Precision(getKeyword(c, "precision")),
		Drop: c.Float64("drop-off"), Threads: c.Int("threads"),
	}
	for _, name := range []string{"tol", "max-iter", "partitions"} {
		if isSet(c, name) && c.Float64(name) == 0 { // the library would replace 0 by its default
			return o, inputerror.Errorf("--%s is 0; it must be positive", name)
		}
	}
	return o, errors.Join(o.Check(), inputerror.CheckOneOf("Device", getKeyword(c, "device"), "auto", "cpu", "gpu"))
}

func runSolve(c *cli.Context) error {
	names := c.Args().Slice()
	if len(names) < 1 || len(names) > 2 || slices.Equal(names, []string{source.StandardInput, source.StandardInput}) {
		return inputerror.Errorf("solve takes a matrix and at most one file of right-hand sides, and was given %q; the usage is: %s", names, c.Command.UsageText)
	}
	o, errSolver := parseSolveOptions(c)
	config := pipeline.Config{Read: matio.Options{Threads: o.Threads}}
	if err := errors.Join(errSolver, applyFlags(c, &config, newReaderFlags())); err != nil {
		return err
	}
	if getKeyword(c, "device") == "gpu" {
		device, err := gpu.Open()
		if err != nil {
			return err
		}
		o.Device = device
	}
	path, format, err := reserveSolutionFile(c, names)
	if err != nil {
		return err
	}
	s, done := solution{Tolerance: o.Tolerance, Output: path}, make(chan error, 1)
	go func() { done <- s.readAndSolve(c, names, config.Read, o) }()
	select {
	case err = <-done:
	case <-c.Done():
	}
	switch {
	case c.Err() != nil:
		return source.ErrNothingWritten
	case errors.Is(err, spike.ErrTolerance) && o.NoFallback:
		return fmt.Errorf("%w; nothing was written. Raise --max-iter, or leave out --no-fallback", err)
	case errors.Is(err, spike.ErrTolerance):
		return fmt.Errorf("%w; nothing was written. Rounding in float64 leaves that much on this system, even with pivoting; --tol can accept it", err)
	case err != nil:
		return err
	}
	if s.Fallback {
		printf(c.App.ErrWriter, "Note: truncated SPIKE did not converge, so x is from the fallback, a pivoted banded factorization on the CPU.\n")
	}
	startTime := time.Now()
	if err := atomicfile.Write(path, func(w io.Writer) error { return matio.Write(w, s.x, format, o.Threads) }); err != nil {
		return err
	}
	switch s.Seconds.Write = time.Since(startTime).Seconds(); {
	case c.Bool("json"):
		return printJSON(c.App.Writer, s)
	case !c.Bool("quiet"):
		s.print(c.App.Writer)
	}
	return nil
}

// readAndSolve reads the linear system and solves it.
func (s *solution) readAndSolve(c *cli.Context, names []string, reading matio.Options, o spike.Options) error {
	startTime := time.Now()
	a, b, err := s.readSystem(c, names, reading)
	if err != nil {
		return err
	}
	s.Seconds.Read, startTime = time.Since(startTime).Seconds(), time.Now()
	defer func() { s.Seconds.Solve = time.Since(startTime).Seconds() }()
	auto := getKeyword(c, "device") == "auto"
	if s.Complex = a.Complex != nil || b.Complex != nil; s.Complex {
		return solveSystem(s, asComplex(a), asComplex(b), o, auto)
	}
	return solveSystem(s, a.Real, b.Real, o, auto)
}

// solveSystem solves a·x = b, and stores the result in s. A nil b means a vector of ones.
func solveSystem[T spike.Scalar](s *solution, a, b *matrix.Compressed[T], o spike.Options, auto bool) error {
	x, err := getRightHandSides(a, b)
	if err != nil {
		return err
	}
	var solver *spike.Solver[T]
	if auto && benefitsFromGPU(a) {
		if device, err := gpu.Open(); err == nil {
			o.Device = device
			if solver, err = spike.New(*a, o); err != nil { // retry on the CPU, which may have enough memory
				o.Device = nil
			}
		}
	}
	if solver == nil {
		if solver, err = spike.New(*a, o); err != nil {
			return err
		}
	}
	defer solver.Close()
	// Solve runs before the regularity check, so that the result is SPIKE's whenever SPIKE converges.
	result, err := solver.Solve(x, x)
	if err == nil && !result.Pivoted {
		err = solver.CheckRegular()
	}
	if err != nil {
		return err
	}
	s.Rows, s.Nonzeros, s.Sides, s.Device = a.Rows, len(a.Values), len(x)/a.Rows, "cpu"
	if o.Device != nil {
		s.Device = "gpu"
	}
	s.Bandwidth, s.Reordered, s.Kept, s.Partitions, s.PartitionWidths = solver.Bandwidth, solver.Reordered, solver.Kept, len(solver.Partitions), solver.Partitions
	s.Variant, s.Precision, s.Boosted = solver.Variant, solver.Precision, solver.Boosted
	s.Method, s.Iterations, s.Fallback, s.RelativeResidual = result.Method, result.Iterations, result.Pivoted, result.Residual
	s.x = buildSolutionTable(x, a.Rows)
	return nil
}

// benefitsFromGPU reports whether the CPU is likely to take longer than a GPU takes to start.
func benefitsFromGPU[T spike.Scalar](a *matrix.Compressed[T]) bool {
	const manyNonzeros, minNonzeros, minOperations = 20e6, 2e6, 1e11
	k := float64(spike.Bandwidth(*a))
	return len(a.Values) >= manyNonzeros || len(a.Values) >= minNonzeros && float64(a.Rows)*k*k >= minOperations
}

func (s *solution) print(w io.Writer) {
	bandwidth := fmt.Sprintf("%d, and %d after reordering", s.Bandwidth, s.Reordered)
	if s.Kept < s.Reordered {
		bandwidth += fmt.Sprintf("; %d after drop-off", s.Kept)
	}
	partitions := fmt.Sprint(s.Partitions)
	if s.Partitions > 1 {
		partitions += fmt.Sprintf(", %s, of half-bandwidth up to %d", s.Variant, slices.Max(s.PartitionWidths))
	}
	partitions += fmt.Sprintf("; %s factors on the %s", s.Precision, map[string]string{"cpu": "CPU", "gpu": "GPU"}[s.Device])
	if s.Boosted > 0 {
		partitions += "; " + english.Plural(s.Boosted, "pivot", "") + " boosted"
	}
	iterations := fmt.Sprintf("%g of %s", s.Iterations, map[spike.Method]string{spike.CG: "CG", spike.BiCGStab: "BiCGStab(2)"}[s.Method])
	if s.Fallback {
		iterations += ", and then the pivoted fallback"
	}
	descriptions := append(s.descriptions, "all ones")
	printTable(w, [][]string{
		{"A", descriptions[0]}, {"B", descriptions[1]}, {"Half-bandwidth", bandwidth}, {"Partitions", partitions}, {"Iterations", iterations},
		{"Relative residual", fmt.Sprintf("%.3g, within the tolerance of %g", s.RelativeResidual, s.Tolerance)},
		{"Seconds", fmt.Sprintf("%.3g to read, %.3g to solve, %.3g to write", s.Seconds.Read, s.Seconds.Solve, s.Seconds.Write)},
		{"Solution", s.Output},
	})
}
