// Package outputdir writes, locks and opens the output directory and its checkpoints. docs/output.md
// defines the format, and package modelio is the public interface.
//
// A directory that a release has written must open in every later version. So a key of run.json or
// labels.json is never renamed, dropped or given another meaning. New keys and new files do not
// need a new FormatVersion.
package outputdir

import (
	"bytes"
	"encoding/json"
	"math"
	"time"

	"betanmf/matio"
	"betanmf/matrix"
)

// FormatVersion is the version of the directory's format.
const FormatVersion = 1

const runFile = "run.json"

// Manifest is the part of run.json that every command writes.
type Manifest struct {
	FormatVersion int    `json:"format_version"`
	Program       string `json:"program"`
	Version       string `json:"version"`
	Command       string `json:"command"`
	// Files lists the files that the command wrote. A later run may replace only these.
	Files []string `json:"files"`
}

const program = "betanmf"

// Run is the run.json of a fit or a transform.
type Run struct {
	Manifest

	Shape         [2]int    `json:"shape"`
	K             int       `json:"k"`
	Beta          Number    `json:"beta"`
	Iterations    int       `json:"iterations"`
	StopReason    string    `json:"stop_reason"`
	Divergence    Number    `json:"divergence"`
	Objective     Number    `json:"objective"`
	RelativeError Number    `json:"relative_error"`
	KKT           Number    `json:"kkt_residual"`
	Missing       int       `json:"missing"`
	Shares        []Number  `json:"shares"`
	Features      *Features `json:"features,omitempty"`
	Search        *Search   `json:"search,omitempty"`
	Notes         []string  `json:"notes"`

	Solver      string    `json:"solver"`
	Device      string    `json:"device"`
	DeviceName  string    `json:"device_name"`
	Precision   string    `json:"precision"`
	Storage     string    `json:"storage"`   // a directory without it was dense
	Processes   int       `json:"processes"` // a directory without it had 1
	Streamed    Number    `json:"streamed"`
	Samples     string    `json:"samples"`
	Init        string    `json:"init"`
	Seed        uint64    `json:"seed"`
	Restarts    int       `json:"restarts"`
	MaxIter     int       `json:"max_iter"`
	Tol         Number    `json:"tol"`
	TimeLimit   Number    `json:"time_limit"`
	AlphaW      Number    `json:"alpha_w"`
	AlphaH      Number    `json:"alpha_h"`
	L1Ratio     Number    `json:"l1_ratio"`
	SumToOne    bool      `json:"sum_to_one"`
	SmoothW     *Smoothed `json:"smooth_w"`
	SmoothH     *Smoothed `json:"smooth_h"`
	FixedW      int       `json:"fixed_w"`
	FixedH      int       `json:"fixed_h"`
	Zeros       string    `json:"zeros"`
	ZeroFloor   Number    `json:"zero_floor"`
	Negatives   string    `json:"negatives"`
	Transpose   bool      `json:"transpose"`
	Normalize   []string  `json:"normalize"`
	TopVariable int       `json:"top_variable"`
	Settings
	*Selection

	W         Factor  `json:"w"`
	H         Factor  `json:"h"`
	StateHash *string `json:"state_hash"`
	Seconds   Seconds `json:"seconds"`
}

// Smoothed is the stored form of nmf.Smoothed.
type Smoothed struct {
	Lambda    float64   `json:"lambda"`
	Over      string    `json:"over"`
	Roughness []float64 `json:"roughness"`
}

// Search is the stored form of nmf.Restarts.
type Search struct {
	Seed       uint64     `json:"seed"`
	Best       int        `json:"best"`
	Objectives []*float64 `json:"objectives"` // nil for NaN
}

// Features has the feature counts of an nmf.Alignment.
type Features struct {
	Used       int `json:"used"`
	Unknown    int `json:"unknown"`
	Absent     int `json:"absent"`
	Unweighted int `json:"unweighted"`
}

// Settings are the options and inputs of a run that its model does not record.
type Settings struct {
	// RequestedPrecision is the precision in which the input was read. A fit may use a higher one.
	RequestedPrecision string `json:"asked_precision"`
	// RequestedStorage decides how the input is read. A directory without it read it dense.
	RequestedStorage string       `json:"asked_storage"`
	Threads          int          `json:"threads"`
	Memory           int          `json:"memory"`
	GPUMemory        int          `json:"gpu_memory"`
	Format           matio.Format `json:"format"`
	Impute           bool         `json:"impute"`
	Separate         bool         `json:"separate"`
	Image            string       `json:"image"`
	// Align is empty in a run of the first release, which read some inputs by other rules.
	Align           string  `json:"align"`
	FixPreprocessed bool    `json:"fix_preprocessed"`
	Input           Source  `json:"input"`
	RowLabels       *Source `json:"row_labels"`
	ColumnLabels    *Source `json:"column_labels"`
	Weights         *Source `json:"weights"`
	FixW            *Source `json:"fix_w"`
	FixH            *Source `json:"fix_h"`
	// MoreFixed has the files of a repeated --fix-w or --fix-h, after the first.
	MoreFixed []Source `json:"more_fixed,omitempty"`
	GraphW    *Source  `json:"graph_w"`
	GraphH    *Source  `json:"graph_h"`
	InitW     *Source  `json:"init_w"`
	InitH     *Source  `json:"init_h"`
	// From is the directory that was resumed, or whose model a transform used.
	From *string `json:"from"`
}

// Source describes a file that was read.
type Source struct {
	// Name is as it was given: a path, "-" or "dataset:NAME".
	Name string `json:"name"`
	// Path is the file's path relative to the output directory, with forward slashes.
	Path    string `json:"path,omitempty"`
	Format  string `json:"format"`
	Account string `json:"account"`
	// Notices are the parts of Account that say what was left out, or how a code was read.
	Notices []string `json:"notices,omitempty"`
	Bytes   int64    `json:"bytes"`
	Hash    string   `json:"hash"`
	// Flags are the reader's flags that were given, as in "--labels=1".
	Flags []string `json:"flags"`
}

// Factor records a factor's file, the precision in which it reads back exactly, and its hash.
type Factor struct {
	File      string `json:"file"`
	Precision string `json:"precision"`
	Hash      string `json:"hash"`
}

// Seconds are the times of the stages of a run.
type Seconds struct {
	Read    Number `json:"read"`
	Startup Number `json:"startup"`
	Fit     Number `json:"fit"`
	Write   Number `json:"write"`
}

// Number is a float64 that is null in JSON unless it is finite.
type Number float64

func toSeconds(d time.Duration) Number { return Number(d.Seconds()) }

// toDuration is the inverse of toSeconds.
func (n Number) toDuration() time.Duration { return time.Duration(math.Round(float64(n) * 1e9)) }

// MarshalJSON implements json.Marshaler.
func (n Number) MarshalJSON() ([]byte, error) {
	if !matrix.Finite(float64(n)) {
		return []byte("null"), nil
	}
	return json.Marshal(float64(n))
}

// EncodeJSON returns v as indented JSON, without HTML escaping.
func EncodeJSON(v any) ([]byte, error) {
	var text bytes.Buffer
	e := json.NewEncoder(&text)
	e.SetEscapeHTML(false)
	e.SetIndent("", "  ")
	err := e.Encode(v)
	return text.Bytes(), err
}
