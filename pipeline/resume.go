package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"betanmf/internal/inputerror"
	"betanmf/internal/optionname"
	"betanmf/internal/outputdir"
	"betanmf/internal/source"
	"betanmf/nmf"
	"betanmf/selection"
)

// previousRun is the run that is resumed, as its directory or its checkpoint records it.
type previousRun struct {
	dir string
	outputdir.Settings
	state   *nmf.State // or nil
	storage nmf.Storage
	// hasRead says that the run had read and hashed its files, so the resumed run must verify that they are unchanged.
	hasRead bool
}

// adoptPreviousRun takes the settings, the inputs and the state of the run in Resume, if that is set.
func (j *job) adoptPreviousRun() error {
	if !j.isSet("resume") {
		return j.resolveInput()
	}
	checkpoint, err := j.findCheckpoint()
	switch {
	case err != nil:
	case checkpoint != nil:
		err = j.adoptState(checkpoint.State)
	case j.Command == Fit:
		err = j.adoptDirectory()
	default:
		err = j.adoptUnfinished()
	}
	if err != nil {
		return err
	}
	return j.adoptInputs()
}

// adoptState decodes the state of a fit or a sweep. data is empty if the previous run saved none.
func (j *job) adoptState(data []byte) error {
	switch {
	case len(data) == 0:
		return nil
	case j.Command == Fit:
		j.previous.state, j.previous.hasRead = new(nmf.State), true
		return j.previous.state.UnmarshalBinary(data)
	}
	j.sweepState = new(selection.State)
	return j.sweepState.UnmarshalBinary(data)
}

// adoptUnfinished resumes the output directory of an interrupted sweep. Package selection rejects settings that would change the result.
func (j *job) adoptUnfinished() error {
	dir := j.resumedDirectory
	unfinished, err := outputdir.ReadUnfinished(dir, string(j.Command))
	if err != nil {
		return err
	}
	if !j.isSet("output") || isSameDirectory(j.Output, dir) {
		j.Force = true // the result replaces its own state
	}
	j.previous = previousRun{dir: dir, Settings: unfinished.Settings}
	data, err := unfinished.ReadState(dir)
	return cmp.Or(err, j.adoptState(data), j.setDefaults(unfinished.Flags))
}

// adoptDirectory resumes a fit from its output directory.
func (j *job) adoptDirectory() (err error) {
	if j.saved, err = j.openDirectory(j.resumedDirectory); err != nil {
		return err
	}
	model := j.saved.Model
	j.previous = previousRun{j.saved.Dir, j.saved.Run.Settings, model.State, model.Storage, true}
	j.hasGivenInit = model.Init == nmf.InitGiven
	return errors.Join(j.adoptModelOptions(), j.adoptLimits())
}

// adoptInputs finds the files that the previous run read, unless they are given.
func (j *job) adoptInputs() (err error) {
	if !j.needsInitialFactors() && (j.InitW != "" || j.InitH != "") {
		return inputerror.Errorf("{Resume} supplies the initial factors; leave out {InitW} and {InitH}")
	}
	if j.Input != "" {
		err = j.resolveInput()
	} else {
		j.Input, err = j.findPreviousFile(j.previous.Input, optionname.Format("Input"))
	}
	return errors.Join(err, j.adoptReading(), j.adoptAuxiliaryFiles())
}

// needsInitialFactors reports whether the files of InitW and InitH, if there were any, are read again.
func (j *job) needsInitialFactors() bool {
	restarts, _, _ := j.previous.state.RestartSettings()
	return restarts > 0 || !j.previous.hasRead
}

// adoptModelOptions adopts the defining settings from run.json.
func (j *job) adoptModelOptions() (err error) {
	r, model := j.saved.Run, j.saved.Model
	recorded := map[string]any{
		"k": r.K, "beta": r.Beta, "solver": r.Solver, "init": r.Init, "seed": r.Seed, "precision": r.RequestedPrecision, "restarts": 1,
		"alpha-w": r.AlphaW, "alpha-h": r.AlphaH, "l1-ratio": r.L1Ratio, "sum-to-one": r.SumToOne, "zeros": r.Zeros, "negatives": r.Negatives,
		"smooth-w": model.SmoothW.Lambda, "smooth-h": model.SmoothH.Lambda,
		"samples": r.Samples, "transpose": r.Transpose, "normalize": strings.Join(r.Normalize, ","), "top-variable": r.TopVariable,
	}
	if restarts, seed, init := j.previous.state.RestartSettings(); restarts > 0 {
		recorded["restarts"], recorded["seed"], recorded["init"] = restarts, seed, init
	} else if j.Fit.Restarts > 1 {
		return inputerror.Errorf("{Resume} continues only the best of the restarts; leave out {Fit.Restarts}")
	}
	for _, key := range j.Command.listKeys(defining) {
		if text := fmt.Sprint(recorded[key]); key != "init" || text != string(nmf.InitGiven) || j.isSet(key) {
			err = errors.Join(err, j.adoptDefining(key, text))
		}
	}
	return err
}

// adoptDefining sets a setting to its recorded value. It returns an error if the setting already has a different value.
func (j *job) adoptDefining(key, recorded string) error {
	switch current := j.getText(key); {
	case !j.isSet(key), key == "solver" && j.Fit.Solver == nmf.SolverAuto:
		return j.Set(key, recorded)
	case current != j.canonicalize(key, recorded):
		return j.newConflictError(key, cmp.Or(recorded, "none"), current)
	}
	return nil
}

func (j *job) newConflictError(key, recorded, current string) error {
	return inputerror.Errorf("%s is %s, and was %s in %s; leave it out, or start a new fit without {Resume}", j.formatName(key), current, recorded, j.previous.dir)
}

// adoptReading adopts the settings that control how the files are read and aligned. New reader settings are accepted only for a run of
// the first release, whose input may need them under the current reading rules.
func (j *job) adoptReading() error {
	previous, err := parseReaderFlags(getRecordedReaderFlags(j.previous.Settings))
	recorded, given := previous.listReaderFlags(), j.listReaderFlags()
	isFirstRelease := j.previous.Align == ""
	if !isFirstRelease && slices.ContainsFunc(given, func(flag string) bool { return !slices.Contains(recorded, flag) }) {
		return inputerror.Errorf("the reader's options are %s, and were %s in %s; leave them out", describeReaderFlags(given), describeReaderFlags(recorded), j.previous.dir)
	}
	before := j.Config
	err = errors.Join(err, j.setReaderFlags(recorded, func(key, text string) bool { return !slices.Contains(before.getValues(key), text) }))
	if j.previous.FixPreprocessed || isFirstRelease && cmp.Or(j.previous.FixW, j.previous.FixH) != nil {
		j.FixPreprocessed = true
	}
	if !isFirstRelease {
		err = errors.Join(err, j.adoptDefining("align", j.previous.Align))
	}
	return err
}

// getRecordedReaderFlags returns the flags that reproduce how a saved run read its input. The first release kept every type of 10x
// feature, kept every row and column except a trailing total, and read a dash as missing.
func getRecordedReaderFlags(s outputdir.Settings) []string {
	flags, account := slices.Clone(s.Input.Flags), s.Input.Account
	if s.Align != "" {
		return flags
	}
	if strings.Contains(account, "types of features, of which") && len(flags) == 0 {
		flags = append(flags, "--key=all")
	}
	if slices.Contains([]string{"table", "xlsx", "parquet"}, s.Input.Format) && !strings.Contains(account, "computed from the others") {
		flags = append(flags, "--keep-all")
	}
	if slices.Contains([]string{"table", "xlsx", "gct"}, s.Input.Format) && strings.Contains(account, " missing entr") {
		flags = append(flags, "--as-missing=-")
	}
	return flags
}

// adoptLimits adopts the adjustable settings from run.json, unless they are set.
func (j *job) adoptLimits() error {
	r, model := j.saved.Run, j.saved.Model
	maxIter := model.MaxIter
	restarts, _, _ := model.State.RestartSettings()
	continuesIterations := model.State != nil && restarts == 0
	if continuesIterations && model.Iterations >= maxIter {
		maxIter = model.Iterations + max(maxIter, nmf.DefaultMaxIter)
	}
	if continuesIterations && j.isSet("max-iter") && j.Fit.MaxIter <= model.Iterations {
		return inputerror.Errorf("{Fit.MaxIter} is %d, and counts the %d iterations that %s has run; give a larger one", j.Fit.MaxIter, model.Iterations, j.saved.Dir)
	}
	texts := map[string]string{}
	for key, value := range map[string]any{
		"max-iter": maxIter, "tol": model.Tol, "time-limit": model.TimeLimit, "storage": cmp.Or(r.RequestedStorage, string(nmf.StorageDense)), "device": model.Device,
		"format": r.Format, "impute": r.Impute, "image": r.Image, "separate": r.Separate, "memory": r.Memory, "gpu-memory": r.GPUMemory,
	} {
		texts[key] = fmt.Sprint(value)
	}
	return j.setDefaults(texts)
}

var directoryNamePattern = regexp.MustCompile(`(?s)^(.*?)(?:\.part(\d{1,9}))?(\.fit)?$`)

// getContinuationDirectory returns the default Output of a run that resumes dir. A sweep finishes in
// dir itself, and a fit continues in a sibling: x.fit, x.part2.fit, x.part3.fit.
func (j *job) getContinuationDirectory(dir string) string {
	if j.Command != Fit {
		return dir
	}
	parts := directoryNamePattern.FindStringSubmatch(source.ResolveDirectoryName(dir))
	number, _ := strconv.Atoi(parts[2])
	return fmt.Sprintf("%s.part%d%s", parts[1], max(number, 1)+1, parts[3])
}
