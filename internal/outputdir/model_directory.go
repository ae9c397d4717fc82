package outputdir

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"time"

	"betanmf/internal/parallel"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/nmf"
)

// The commands whose result is a model.
const (
	Fit       = "fit"
	Transform = "transform"
)

const stateFile = "state.bin"

// ModelDirectory is the output directory of a command whose result is a model.
type ModelDirectory struct {
	directory
	format matio.Format // of the matrices
}

// Result is the content of a ModelDirectory.
type Result struct {
	Model *nmf.Model
	// Imputed is nil, or the completed matrix.
	Imputed  *matrix.Dense
	Settings Settings
	ReadTime time.Duration
	// Selection is nil, except in the directory of compare or rank.
	Selection *Selection
	// ExtraFiles has the writers of the extra files that were reserved, by name.
	ExtraFiles map[string]func(io.Writer) error
}

// Reserve checks that a result could be saved, without changing the file system. An empty format means matio.CSV.
// extraFiles are the names in Result.ExtraFiles, and those of the tables of Result.Selection.
func Reserve(t Target, command string, format matio.Format, impute bool, extraFiles ...string) (*ModelDirectory, error) {
	d := &ModelDirectory{format: cmp.Or(format, matio.CSV)}
	if err := d.format.Check(); err != nil {
		return nil, err
	}
	names := []string{d.getMatrixFile("W"), d.getMatrixFile("H")}
	if impute {
		names = append(names, d.getMatrixFile("imputed"))
	}
	if command == Transform {
		names = append(names, ListTableFiles(format, "unmatched")...)
	} else {
		names = append(append(names, ListTableFiles(format, "features", "markers")...), planFile, stateFile)
	}
	d.directory = directory{Target: t, command: command, names: append(names, traceFile, labelsFile, runFile)}
	return d, d.AddFiles(extraFiles...)
}

func (d *ModelDirectory) getMatrixFile(stem string) string { return stem + "." + string(d.format) }

// tables has the rows of each text table, by the stem of its file name.
type tables = map[string][][]string

// getTableFormat returns the format of the text tables, given that of the matrices.
func getTableFormat(format matio.Format) matio.Format {
	if format == matio.TSV {
		return format
	}
	return matio.CSV
}

// ListTableFiles returns the file names of the tables with the given stems, in a directory whose matrices have the given format.
func ListTableFiles(format matio.Format, stems ...string) (names []string) {
	for _, stem := range stems {
		names = append(names, stem+"."+string(getTableFormat(format)))
	}
	return names
}

// AddFiles reserves further file names, and checks the directory again.
func (d *ModelDirectory) AddFiles(names ...string) error {
	d.names = slices.Insert(d.names, len(d.names)-1, names...)
	return d.probe()
}

// Save writes the directory, and returns its run.json.
func (d *ModelDirectory) Save(r Result) (*Run, error) {
	startTime, model := time.Now(), r.Model
	r.Settings.Format, r.Settings.Impute, r.Settings.Threads = d.format, r.Imputed != nil, parallel.Threads(r.Settings.Threads)
	run := newRun(model, r.Settings)
	run.W = Factor{d.getMatrixFile("W"), model.W.Precision().String(), hashEntries(model.W)}
	run.H = Factor{d.getMatrixFile("H"), model.H.Precision().String(), hashEntries(model.H)}
	run.Seconds.Read = toSeconds(r.ReadTime)
	textTables := buildModelTables(model)
	if run.Selection = r.Selection; r.Selection != nil {
		run.Restarts = r.Selection.restarts
		maps.Copy(textTables, r.Selection.tables)
	}

	contents := map[string]fileWriter{
		traceFile:  func(w io.Writer) error { return writeTrace(w, model.Trace) },
		labelsFile: newStreamingJSONWriter(labelLists{model.W.RowLabels, model.H.ColLabels, model.W.ColLabels}),
		runFile: func(w io.Writer) error {
			run.Seconds.Write = toSeconds(time.Since(startTime))
			return newJSONWriter(run)(w)
		},
	}
	maps.Copy(contents, r.ExtraFiles)
	// Only the reserved names are written, so a nil Imputed is not.
	for stem, x := range map[string]*matrix.Dense{"W": model.W, "H": model.H, "imputed": r.Imputed} {
		contents[d.getMatrixFile(stem)] = func(w io.Writer) error { return matio.Write(w, x, d.format, r.Settings.Threads) }
	}
	for stem, rows := range textTables {
		contents[ListTableFiles(d.format, stem)[0]] = func(w io.Writer) error { return matio.WriteText(w, rows, getTableFormat(d.format)) }
	}
	if p := model.Preparation; p != nil {
		contents[planFile] = newStreamingJSONWriter(savedPlan{p.Features, p.Labels, p.Vectors, p.Kept})
	}
	if model.State != nil {
		state, err := model.State.MarshalBinary()
		if err != nil {
			return nil, err
		}
		run.StateHash, contents[stateFile] = new(hashBytes(state)), newBytesWriter(state, nil)
	}
	written := d.directory
	written.names = slices.DeleteFunc(slices.Clone(d.names), func(name string) bool { return contents[name] == nil })
	run.Manifest, written.unfinished = written.getManifest(), isUnfinished(run.StopReason)
	return run, written.write(contents)
}

func newJSONWriter(v any) fileWriter {
	return func(w io.Writer) error { return newBytesWriter(EncodeJSON(v))(w) }
}

func newBytesWriter(data []byte, failure error) fileWriter {
	return func(w io.Writer) error {
		if failure != nil {
			return failure
		}
		_, err := w.Write(data)
		return err
	}
}
