package cli

import (
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"betanmf/audio"
	"betanmf/matio"
	"betanmf/nmf"
	"betanmf/pipeline"
)

// This file defines the flags that are settings of package pipeline. Other commands select the ones that they share.

// The sections of a command's help, which are sorted by name.
const (
	categoryFit     = "Fitting"
	categoryMachine = "Hardware"
	categoryInput   = "Input"
	categoryTable   = "Input: text tables"
	categoryAudio   = "Input: WAV"
	categoryRaw     = "Input: raw binary"
	categoryData    = "Preprocessing"
	categoryModel   = "Model"
	categoryOutput  = "Output"
)

// newSettingFlags returns every flag of fit, apart from the reader's. A command may change their help.
func newSettingFlags() []cli.Flag {
	return []cli.Flag{
		&cli.IntFlag{Name: "k", Usage: "the rank: the number `K` of components", DefaultText: "none, or the number that are fixed", Category: categoryFit},
		&cli.StringFlag{Name: "beta", Value: fmt.Sprint(nmf.DefaultBeta), Usage: "the divergence: a number `B`, or frobenius (2), kl (1) or is (0)", Category: categoryFit},
		&cli.StringFlag{Name: "solver", Value: string(nmf.SolverAuto), Usage: "update `RULE`: auto, hals, momentum, mu, heuristic, me or mue", Category: categoryFit},
		&cli.StringFlag{Name: "init", Value: string(nmf.InitRandom), Usage: "initialization `METHOD`: random, nndsvd, nndsvda, nndsvdar or spa", Category: categoryFit},
		&cli.Uint64Flag{Name: "seed", Usage: "`SEED` of the random numbers", Category: categoryFit},
		&cli.IntFlag{Name: "restarts", Value: 1, Usage: "fit from `N` initializations, and keep the best", Category: categoryFit},
		&cli.StringFlag{Name: "init-w", Usage: "initialize W from `FILE`, with --init-h", Category: categoryFit},
		&cli.StringFlag{Name: "init-h", Usage: "initialize H from `FILE`, with --init-w", Category: categoryFit},
		&cli.StringFlag{Name: "resume", Usage: "continue the run in the directory `DIR`, with its input and options", Category: categoryFit},
		&cli.IntFlag{Name: "max-iter", Value: nmf.DefaultMaxIter, Usage: "stop after `N` iterations", Category: categoryFit},
		&cli.Float64Flag{Name: "tol", Value: nmf.DefaultTol, Usage: "stop when an iteration lowers the loss by less than this `FRACTION`; 0 runs exactly --max-iter", Category: categoryFit},
		&cli.StringFlag{Name: "time-limit", Usage: "stop after this `TIME`: seconds, or as in 10m or 1h30m", Category: categoryFit},

		&cli.Float64Flag{Name: "alpha-w", Usage: "`WEIGHT` of the penalty on W, as in scikit-learn", Category: categoryModel},
		&cli.Float64Flag{Name: "alpha-h", Usage: "`WEIGHT` of the penalty on H", Category: categoryModel},
		&cli.Float64Flag{Name: "l1-ratio", Usage: "the `FRACTION` of each penalty that is L1; the rest is L2", Category: categoryModel},
		newSwitchFlag(categoryModel, "sum-to-one", "make each sample's weights sum to 1, like abundances or proportions"),
		&cli.StringSliceFlag{Name: "fix-w", Usage: "the first columns of W are those in `FILE`, or in an output directory; FILE:A,B selects some by name", KeepSpace: true, Category: categoryModel},
		&cli.StringSliceFlag{Name: "fix-h", Usage: "the first rows of H are those in `FILE`, likewise", KeepSpace: true, Category: categoryModel},
		newSwitchFlag(categoryModel, "fix-preprocessed", "the fixed components are in the units that --normalize gives"),
		&cli.Float64Flag{Name: "smooth-w", Usage: "`WEIGHT` of the penalty on differences between neighbouring rows of W: in a chain, in the grid of --image, or in --graph-w", DefaultText: "0; 1 with --graph-w", Category: categoryModel},
		&cli.Float64Flag{Name: "smooth-h", Usage: "`WEIGHT` of the same penalty for neighbouring columns of H", DefaultText: "0; 1 with --graph-h", Category: categoryModel},
		&cli.StringFlag{Name: "graph-w", Usage: "the neighbours among X's rows are in `FILE`, a square matrix of weights", Category: categoryModel},
		&cli.StringFlag{Name: "graph-h", Usage: "the neighbours among X's columns are in `FILE`", Category: categoryModel},
		&cli.StringFlag{Name: "weights", Usage: "weight each entry of the input by the same entry of `FILE`; 0 makes it missing", Category: categoryModel},
		newAlignFlag(categoryModel),

		newSwitchFlag(categoryData, "transpose", "transpose the input first; --samples and the result describe that matrix"),
		&cli.StringFlag{Name: "samples", Value: string(nmf.Rows), Usage: "the `AXIS` that holds the samples: rows or columns", DefaultText: "rows; columns for 10x, GCT and WAV", Category: categoryData},
		&cli.StringSliceFlag{Name: "normalize", Usage: "`STEPS` in order, as in sample-sum=10000,log1p: sample-sum, feature-sum, row-sum, column-sum, unit-variance, tf-idf, log1p", Category: categoryData},
		&cli.IntFlag{Name: "top-variable", Usage: "keep the `N` features with the highest variance", DefaultText: "all", Category: categoryData},
		&cli.StringFlag{Name: "zeros", Value: string(nmf.ZerosKeep), Usage: "`RULE` for zeros: keep, floor to raise them to the smallest positive entry, or missing", Category: categoryData},
		&cli.StringFlag{Name: "negatives", Value: "refuse", Usage: "`RULE` for negative entries: refuse, or clip to set them to 0", Category: categoryData},

		&cli.StringFlag{Name: "precision", Value: "f32", Usage: "`TYPE` of the arithmetic: f32 or f64", Category: categoryMachine},
		&cli.StringFlag{Name: "device", Value: string(nmf.DeviceAuto), Usage: "`DEVICE`: auto, cpu, or gpu, which fails rather than fall back", Category: categoryMachine},
		&cli.StringFlag{Name: "storage", Value: string(nmf.StorageAuto), Usage: "store X as `KIND`: dense, sell (sparse), or auto for the faster", Category: categoryMachine},
		&cli.StringFlag{Name: "memory", Usage: "use at most `SIZE`, as in 4G; a larger .npy, raw or HDF5 input is read in blocks", DefaultText: "what is free", Category: categoryMachine},
		&cli.StringFlag{Name: "gpu-memory", Usage: "use at most `SIZE` on the GPU; the rest of X streams to it", DefaultText: "what is free", Category: categoryMachine},
		&cli.IntFlag{
			Name: "threads", Usage: "use up to `N` CPU threads", DefaultText: "every core", Category: categoryMachine,
			// This runs the library's check, also for the commands that fit nothing.
			Action: func(_ *cli.Context, n int) error { return nmf.Options{Threads: n}.Check(1) },
		},

		&cli.StringFlag{Name: "format", Value: string(matio.CSV), Usage: "`FORMAT` of the matrices: csv, tsv or npy", Category: categoryOutput},
		&cli.StringFlag{Name: "image", Usage: "draw the components as images of `ROWSxCOLS` pixels, as in 19x19; 19x19f if they are stored column by column", Category: categoryOutput},
		&cli.StringFlag{Name: "checkpoint", Value: "1m", Usage: "save the work for --resume every `TIME`, in case the run is killed; 0 for never", Category: categoryOutput},
		newSwitchFlag(categoryOutput, "impute", "also write the input with its missing entries estimated"),
		newSwitchFlag(categoryOutput, "separate", "also write each component of a WAV file as a sound"),
	}
}

func newReaderFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "key", Usage: "`NAME` of the variable, array, sheet, layer or 10x feature type to read", DefaultText: "the only one", Category: categoryInput},
		&cli.StringFlag{Name: "complex", Usage: "take complex entries by `RULE`: magnitude or power", DefaultText: "reject them", Category: categoryInput},
		newSwitchFlag(categoryTable, "header", "the first row names the columns"),
		newSwitchFlag(categoryTable, "no-header", "the first row is data"),
		&cli.IntFlag{Name: "labels", Usage: "the first `N` columns label the rows, and the rest are data", DefaultText: "inferred", Category: categoryTable},
		&cli.StringFlag{Name: "delimiter", Usage: "`CHAR`acter between cells, or comma, semicolon, tab or space", DefaultText: "inferred", Category: categoryTable},
		&cli.StringFlag{Name: "decimal", Usage: "decimal `MARK`: point or comma", DefaultText: "inferred", Category: categoryTable},
		&cli.IntFlag{Name: "skip", Usage: "skip the first `N` lines", Category: categoryTable},
		&cli.StringSliceFlag{Name: "drop", Usage: "leave out a `COLUMN`, by name or number", KeepSpace: true, Category: categoryInput},
		&cli.StringSliceFlag{Name: "drop-row", Usage: "leave out a `ROW`, by label or number", KeepSpace: true, Category: categoryInput},
		&cli.StringSliceFlag{Name: "as-missing", Usage: "read `CODE`, such as -999 or ND, as a missing entry", KeepSpace: true, Category: categoryInput},
		&cli.StringSliceFlag{Name: "as-zero", Usage: "read `CODE`, such as - or '<*', as 0", KeepSpace: true, Category: categoryInput},
		&cli.StringFlag{Name: "row-labels", Usage: "label the rows by the lines of `FILE`, or by FILE:COLUMN", Category: categoryInput},
		&cli.StringFlag{Name: "column-labels", Usage: "label the columns by the lines of `FILE`, or by FILE:COLUMN", Category: categoryInput},
		&cli.StringFlag{Name: "band-axis", Usage: "the `AXIS` of a cube that holds the bands: first or last", DefaultText: "last", Category: categoryInput},
		&cli.BoolFlag{Name: "short-header", Usage: "the header has no cell above the labels", DefaultText: "inferred", Category: categoryTable},
		newSwitchFlag(categoryTable, "keep-all", "keep as data what looks like a total, a counter, a coordinate or a long table"),
		&cli.StringFlag{Name: "long", Usage: "pivot a table with a row for each entry, by its columns `ROW,COLUMN,VALUE`", Category: categoryTable},
		&cli.StringFlag{Name: "absent", Usage: "under --long, the `MEANING` of a pair that is not listed: zero or missing", DefaultText: "inferred", Category: categoryTable},
		&cli.StringFlag{Name: "shape", Usage: "`ROWSxCOLS`, as in 1000x50", Category: categoryRaw},
		&cli.StringFlag{Name: "dtype", Usage: "NumPy's `TYPE`, as in float32, uint16 or '>f8' (big-endian)", Category: categoryRaw},
		&cli.StringFlag{Name: "order", Value: "c", Usage: "`ORDER`: c for row by row, f for column by column", Category: categoryRaw},
		&cli.StringFlag{Name: "spectrogram", Value: "magnitude", Usage: "`KIND` of spectrogram: magnitude or power", Category: categoryAudio},
		&cli.IntFlag{Name: "window", Value: audio.DefaultWindow, Usage: "`N` samples in a frame", Category: categoryAudio},
		&cli.IntFlag{Name: "hop", Usage: "`N` samples from one frame to the next", DefaultText: "half the window", Category: categoryAudio},
	}
}

// selectFlags returns the setting flags with the given names.
func selectFlags(names ...string) []cli.Flag {
	return slices.DeleteFunc(newSettingFlags(), func(f cli.Flag) bool { return !slices.Contains(names, getFlagName(f)) })
}

// newPipelineFlags returns the flags of the settings that command accepts. ownFlags add to them, or replace those of the same name.
func newPipelineFlags(command pipeline.Command, ownFlags ...cli.Flag) []cli.Flag {
	shared := slices.DeleteFunc(append(newSettingFlags(), newReaderFlags()...), func(f cli.Flag) bool {
		return !command.Accepts(getFlagName(f)) || slices.ContainsFunc(ownFlags, func(own cli.Flag) bool { return getFlagName(own) == getFlagName(f) })
	})
	return slices.Concat(ownFlags, shared, newDirectoryFlags("the input's stem, then ."+string(command)), []cli.Flag{newJSONFlag("print run.json instead of the summary")})
}

// newDirectoryFlags returns the output flags of a command that writes a directory.
func newDirectoryFlags(defaultName string) []cli.Flag {
	return newOutputFlags("write the result to the directory `DIR`", defaultName, "an earlier result in the directory")
}

// newOutputFlags returns -o with the given help, --force, which replaces the named thing, and --quiet.
func newOutputFlags(usage, defaultName, replaced string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: usage, DefaultText: defaultName, Category: categoryOutput},
		newSwitchFlag(categoryOutput, "force", "replace "+replaced),
		newSwitchFlag(categoryOutput, "quiet", "print no summary or progress; notes and errors remain", "q"),
	}
}

// newSwitchFlag returns a flag that takes no value, and is off unless it is given.
func newSwitchFlag(category, name, usage string, aliases ...string) cli.Flag {
	return &cli.BoolFlag{Name: name, Aliases: aliases, Usage: usage, Category: category, DisableDefaultText: true}
}

func newJSONFlag(usage string) cli.Flag { return newSwitchFlag(categoryOutput, "json", usage) }

func newAlignFlag(category string) cli.Flag {
	return &cli.StringFlag{
		Name: "align", Value: string(nmf.AlignByLabel), Category: category,
		Action: func(c *cli.Context, _ string) error { return getAlignMode(c).Validate() },
		Usage:  "`RULE` that matches the rows and columns of two inputs: label, position, or intersection to use the labels in common, however few",
	}
}

func getAlignMode(c *cli.Context) nmf.Align { return nmf.Align(getKeyword(c, "align")) }
