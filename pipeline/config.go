// Package pipeline does all that the commands fit, transform, compare and rank do. [Run] reads the
// inputs that a [Config] names, fits, saves checkpoints, and writes the output directory with its report.
// The command line is a front end to this package, so each can resume what the other began.
package pipeline

import (
	"io"
	"time"

	"betanmf/datasets"
	"betanmf/internal/outputdir"
	"betanmf/internal/source"
	"betanmf/matio"
	"betanmf/modelio"
	"betanmf/nmf"
	"betanmf/selection"
)

// Command selects what Run does.
type Command string

// The commands.
const (
	Fit       Command = outputdir.Fit       // factorize at rank K; the default
	Transform Command = outputdir.Transform // find the weights of new samples under the fit in Model
	Compare   Command = outputdir.Compare   // compare Betas, or Solvers, at rank K
	Rank      Command = outputdir.Rank      // fit many times at each of Ranks, and suggest one
)

// ErrInterrupted matches the error of a run whose context ended. The message says what was saved.
var ErrInterrupted = source.ErrInterrupted

// Config describes one run. A zero field has its default or, under Resume, the value of the earlier
// run; [Config.Set] can make a zero value explicit. Run rejects a field that Command does not use.
type Config struct {
	Command Command
	// Input is a file, FILE:KEY, a 10x directory, "dataset:NAME", or "-" for Stdin.
	Input string
	// Model is the output directory of the fit that Transform applies.
	Model string
	// Resume is the output directory of a run to continue. That run supplies Input and the options.
	Resume string

	// K is the rank. It defaults to the number of components in FixW or FixH.
	K int
	// Ranks are the candidates of Rank.
	Ranks []int
	// Betas are the candidates of Compare. Nil means 0, 0.5, 1 and 2.
	Betas []float64
	// Solvers, unless nil, makes Compare time these solvers. An empty slice means all of them.
	Solvers []nmf.Solver

	// Read has the options for reading Input. Run sets its Precision, Threads, Sparse and Stream from Fit.
	Read matio.Options
	// Fit has the options of each fit. Run sets its InPlace, Group, Resume, CheckpointInterval and callbacks. Matrices in it are
	// used, but not recorded for Resume or sent to Workers, as the files below are. Fit.Memory
	// decides whether Input is read in blocks, and limits those blocks and the factors.
	Fit nmf.Options

	// RowLabels and ColLabels name files that label Input, as FILE or FILE:COLUMN.
	RowLabels, ColLabels string
	// Weights, InitW, InitH, GraphW and GraphH name the files of those matrices, as FILE or FILE:KEY.
	Weights, InitW, InitH, GraphW, GraphH string
	// FixW or FixH names files or output directories of fixed components. FILE:A,B selects some by name.
	FixW, FixH []string
	// FixPreprocessed says that the fixed components are already in the units that Fit.Prepare produces.
	FixPreprocessed bool

	// Output is the output directory. It defaults to the stem of Input and the command, as in "data.fit".
	Output string
	// Force allows an earlier result in Output to be replaced.
	Force bool
	// Format is the file format of the matrices in Output. Empty means matio.CSV.
	Format matio.Format
	// Impute also writes Input with its missing entries estimated.
	Impute bool
	// Separate also writes each component of a WAV file as a sound.
	Separate bool
	// Image is the shape of the images that the rows or the columns of Input represent, as in "19x19".
	Image string
	// CheckpointInterval is the time between checkpoints. Nil means nmf.DefaultCheckpointInterval, and 0 saves none.
	CheckpointInterval *time.Duration
	// Version is recorded in run.json as the program's version.
	Version string

	// OwnsProcess says that the run is the only work of this process, as in the command. Until it returns, Run then
	// applies Fit.Memory to the whole process, and tunes the garbage collector. Otherwise it changes no process-wide state.
	OwnsProcess bool
	// Stdin is the input named "-". Nil means os.Stdin.
	Stdin io.Reader
	// Datasets finds "dataset:NAME". Nil means datasets.UserStore.
	Datasets *datasets.Store
	// Workers, unless nil, are the other processes that share the run.
	Workers *Workers

	// OnRead, if set, is called after each file has been read. title is Input's name, or the option that names the file.
	OnRead func(title string, record modelio.Source)
	// OnProgress, if set, is called several times a second during the fits.
	OnProgress func(Progress)
	// OnNote, if set, is called with each of the result's notes, after the result has been saved.
	OnNote func(note string)
	// OnCheckpointError, if set, is called when checkpoints begin to fail. The run continues.
	// Under Fit.Restarts, it may be called on another goroutine.
	OnCheckpointError func(error)

	// explicitKeys are the keys that were passed to Set.
	explicitKeys []string
}

// Progress is the state of a run.
type Progress struct {
	// Elapsed is the time since the first fit began. Fraction is the estimated fraction of the work that is done.
	Elapsed  time.Duration
	Fraction float64
	// Iteration and Objective are set by Fit and Transform, as in nmf.Progress.
	Iteration int
	Objective float64
	// FinishedFits and TotalFits are set by Compare and Rank.
	FinishedFits, TotalFits int
}

// Result is what a run has saved.
type Result struct {
	// Directory is the output directory.
	Directory string
	// Model is the saved model, and Run is run.json.
	Model *nmf.Model
	Run   *modelio.Run
	// Unfinished is the run.json of an interrupted Compare or Rank. The only other field that is then set is Directory.
	Unfinished *modelio.Unfinished

	// Compare sets Comparison, or Races if it has Solvers. Rank sets Sweep.
	Comparison *selection.Comparison
	Races      *selection.Races
	Sweep      *selection.Sweep
	// Facts, Verdict and Reason are the summary at the top of a sweep's report.html. Each fact is a name and a value.
	Facts           [][]string
	Verdict, Reason string
}
