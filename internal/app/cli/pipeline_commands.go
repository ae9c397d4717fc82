package cli

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"betanmf/internal/inputerror"
	"betanmf/nmf"
	"betanmf/pipeline"
	"betanmf/selection"
)

// This file defines the commands that call pipeline.Run.

const inputHelp = "INPUT is a text table (CSV, TSV), .xlsx, Parquet, GCT, .npy, .npz, Matrix Market, MATLAB,\n" +
	"HDF5 (.h5ad, 10x), WAV or raw binary, plain or compressed with gzip, zstd or bzip2;\n" +
	"or a 10x directory; or - for standard input; or dataset:NAME. FILE:KEY picks one of several matrices."

func newFitCommand() *cli.Command {
	return &cli.Command{
		Name:        string(pipeline.Fit),
		Usage:       "factorize a matrix X as W·H, and write the factors to a directory",
		UsageText:   "betanmf fit INPUT -k K [flags]\nbetanmf fit --resume DIR [INPUT] [flags]",
		Description: inputHelp,
		Flags:       newPipelineFlags(pipeline.Fit),
		Action:      runWithOneInput,
	}
}

func newTransformCommand() *cli.Command {
	flags := newPipelineFlags(pipeline.Transform, &cli.BoolFlag{Name: "transpose", Usage: "transpose the input first, or not with --transpose=false", DefaultText: "as in the fit", Category: categoryData})
	findFlag(flags, "tol").(*cli.Float64Flag).Value = nmf.DefaultTransformTol
	for _, name := range []string{"zeros", "negatives"} {
		findFlag(flags, name).(*cli.StringFlag).DefaultText = "as in the fit"
	}
	return &cli.Command{
		Name:        string(pipeline.Transform),
		Usage:       "find the weights of new samples, with a fit's components fixed",
		UsageText:   "betanmf transform DIR INPUT [flags]",
		Description: "DIR is the directory of a fit, whose loss, penalties and preprocessing apply.\n" + inputHelp,
		Flags:       flags,
		Action:      runTransform,
	}
}

func runTransform(c *cli.Context) error {
	if c.NArg() != 2 {
		return inputerror.Errorf("transform takes the directory of a fit and one input, and was given %q; the usage is: %s", c.Args().Slice(), c.Command.UsageText)
	}
	return runPipeline(c, c.Args().Get(1), c.Args().First())
}

func newCompareCommand() *cli.Command {
	return &cli.Command{
		Name:        string(pipeline.Compare),
		Usage:       "fit under several β and recommend one, or time the solvers",
		UsageText:   "betanmf compare INPUT -k K [--betas 0,0.5,1,2] [flags]\nbetanmf compare INPUT -k K --solvers [LIST] [--beta B] [flags]\nbetanmf compare --resume DIR [INPUT] [flags]",
		Description: inputHelp,
		Flags: newPipelineFlags(pipeline.Compare,
			&cli.IntFlag{Name: "k", Usage: "the rank: the number `K` of components", DefaultText: "none", Category: categoryFit},
			&cli.StringFlag{Name: "betas", Value: "0,0.5,1,2", Usage: "`LIST` of divergences: numbers, or frobenius, kl and is", Category: categoryFit},
			&cli.StringFlag{Name: "solvers", Usage: "compare solvers by loss against time, at --beta: all, or a `LIST` such as hals,mu", Category: categoryFit},
			&cli.IntFlag{Name: "restarts", Value: 1, Usage: "keep the best of `N` initializations at each β", Category: categoryFit},
		),
		Action: runWithOneInput,
	}
}

func newRankCommand() *cli.Command {
	return &cli.Command{
		Name:        string(pipeline.Rank),
		Usage:       "fit many times at each rank, suggest one, and write its consensus factors",
		UsageText:   "betanmf rank INPUT -k 2..8 [flags]\nbetanmf rank --resume DIR [INPUT] [flags]",
		Description: inputHelp,
		Flags: newPipelineFlags(pipeline.Rank,
			&cli.StringFlag{Name: "k", Usage: "the `RANKS`, as in 2..8, or 2,4,8, or 10..50:5 for every fifth", Category: categoryFit},
			&cli.IntFlag{Name: "restarts", Value: selection.DefaultRestarts, Usage: "fit `N` times at each rank", Category: categoryFit},
		),
		Action: runWithOneInput,
	}
}

// insertDefaultSolvers inserts the value "all" after a --solvers flag of compare that has no value.
func insertDefaultSolvers(args []string) []string {
	i := slices.Index(args, "--solvers")
	if i < 1 || args[0] != string(pipeline.Compare) || slices.Contains(args[:i], "--") {
		return args
	}
	// The next argument is the flag's value, unless it is a flag or looks like INPUT.
	if i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") && !strings.ContainsAny(args[i+1], `./\:`) {
		return args
	}
	return slices.Insert(slices.Clone(args), i+1, "all")
}
