package outputdir

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"betanmf/internal/inputerror"
	"betanmf/nmf"
	"betanmf/selection"
)

// sweepFile holds the state of an unfinished sweep over ranks, βs or solvers. Such a directory has no model.
const sweepFile = "sweep.bin"

// Unfinished is the run.json of an unfinished sweep.
type Unfinished struct {
	Manifest
	StopReason string `json:"stop_reason"`
	FitsDone   int    `json:"fits_done"`
	Fits       int    `json:"fits"`
	// Flags has the text of the settings that were given, except the reader's and those that name files.
	Flags map[string]string `json:"flags"`
	Settings
	StateHash string `json:"state_hash"`
}

// SaveUnfinished writes the directory of a sweep that can be resumed.
func (d *ModelDirectory) SaveUnfinished(state *selection.State, s Settings, flags map[string]string) (*Unfinished, error) {
	data, err := state.MarshalBinary()
	if err != nil {
		return nil, err
	}
	written := d.directory
	written.names, written.unfinished, s.Format = []string{sweepFile, runFile}, true, d.format
	u := &Unfinished{Manifest: written.getManifest(), StopReason: string(nmf.Interrupted), Flags: flags, Settings: s, StateHash: hashBytes(data)}
	u.FitsDone, u.Fits = state.Fits()
	if err := written.write(map[string]fileWriter{sweepFile: newBytesWriter(data, nil), runFile: newJSONWriter(u)}); err != nil {
		return nil, err
	}
	return u, nil
}

// ReadUnfinished returns the run.json of an unfinished sweep of the given command.
func ReadUnfinished(dir, command string) (*Unfinished, error) {
	hint, u := "give the directory of a betanmf "+command+" that was interrupted", &Unfinished{}
	return u, readRunFile(dir, hint, func(m Manifest) error {
		switch {
		case m.Command != command:
			return inputerror.Errorf("%s is not a result of betanmf %s; %s", dir, command, hint)
		case !slices.Contains(m.Files, sweepFile):
			return inputerror.Errorf("the sweep in %s is finished, so there is nothing to resume", dir)
		}
		return nil
	}, u)
}

// ReadState returns the encoded selection.State of the sweep in dir.
func (u *Unfinished) ReadState(dir string) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(dir, sweepFile))
	if err != nil || hashBytes(data) != u.StateHash {
		return nil, newDamageError(dir, sweepFile, cmp.Or(err, errHashMismatch))
	}
	return data, nil
}
