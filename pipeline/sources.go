package pipeline

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"betanmf/internal/inputerror"
	"betanmf/internal/optionname"
	"betanmf/internal/outputdir"
	"betanmf/internal/source"
	"betanmf/nmf"
)

// This file records the files that a run reads. For a resumed run, it finds them again and checks that they are unchanged.

// labelKeys are the settings that label the rows and the columns.
var labelKeys = [2]string{"row-labels", "column-labels"}

// getSourceField returns the field that records the first file of an auxiliary setting.
func getSourceField(s *outputdir.Settings, key string) **outputdir.Source {
	return map[string]**outputdir.Source{
		"row-labels": &s.RowLabels, "column-labels": &s.ColumnLabels, "fix-h": &s.FixH, "fix-w": &s.FixW,
		"graph-h": &s.GraphH, "graph-w": &s.GraphW, "init-h": &s.InitH, "init-w": &s.InitW, "weights": &s.Weights,
	}[key]
}

// getSources returns the records of a setting's files.
func getSources(s *outputdir.Settings, key string) []outputdir.Source {
	first := *getSourceField(s, key)
	switch {
	case first == nil:
		return nil
	case strings.HasPrefix(key, "fix-"):
		return append([]outputdir.Source{*first}, s.MoreFixed...)
	}
	return []outputdir.Source{*first}
}

// addSource appends the record of a file to those of an auxiliary setting.
func addSource(s *outputdir.Settings, key string, record outputdir.Source) {
	if first := getSourceField(s, key); *first == nil {
		*first = &record
	} else {
		s.MoreFixed = append(s.MoreFixed, record)
	}
}

// recordSource reports how the file of an auxiliary setting was read, and records it for run.json.
func (j *job) recordSource(key string, record outputdir.Source) {
	j.OnRead(j.formatName(key), record)
	addSource(&j.settings, key, j.addPath(record))
}

// addPath returns the record of a file with its path relative to Output.
func (j *job) addPath(record outputdir.Source) outputdir.Source {
	if record.Name != source.StandardInput && !strings.HasPrefix(record.Name, source.DatasetPrefix) {
		record.Path = j.getRelativePath(record.Name)
	}
	return record
}

// listUnreadSources returns the job's settings with the name, path and flags of each file. It is called before any file is read.
func (j *job) listUnreadSources() outputdir.Settings {
	s := j.settings
	s.Input = j.addPath(outputdir.Source{Name: j.Input, Flags: j.listReaderFlags()})
	for _, key := range j.Command.listKeys(auxiliary) {
		for _, value := range j.getValues(key) {
			name, fileKey := source.SplitKey(value)
			addSource(&s, key, j.addPath(outputdir.Source{Name: name, Flags: source.RecordKey(fileKey)}))
		}
	}
	return s
}

// listResumedKeys returns the auxiliary settings whose files a resumed run reads.
func (j *job) listResumedKeys() []string {
	return slices.DeleteFunc(j.Command.listKeys(auxiliary), func(key string) bool { return strings.HasPrefix(key, "init-") && !j.needsInitialFactors() })
}

// isSameFile compares two records by hash or, if either has none, by size. The solver state then also checks the shape and the sums of
// X.
func isSameFile(previous, current outputdir.Source) bool {
	switch {
	case previous.Name == "": // a model of modelio.Save
		return true
	case strings.HasPrefix(previous.Name, source.DatasetPrefix) || strings.HasPrefix(current.Name, source.DatasetPrefix):
		return current.Name == previous.Name
	case previous.Hash == "" || current.Hash == "":
		return current.Bytes == previous.Bytes
	}
	return current.Hash == previous.Hash
}

func (j *job) adoptAuxiliaryFiles() error {
	for _, key := range j.listResumedKeys() {
		sources, given := getSources(&j.previous.Settings, key), j.getValues(key)
		if given != nil && len(given) != len(sources) {
			return j.newConflictError(key, cmp.Or(strings.Join(getNames(sources), " and "), "not given"), strings.Join(given, " and "))
		}
		for _, record := range sources[len(given):] {
			name, err := j.findPreviousFile(record, j.formatName(key))
			for _, keyRecord := range record.Flags {
				name += ":" + strings.TrimPrefix(keyRecord, source.KeyFlag)
			}
			if err := cmp.Or(err, j.Set(key, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func getNames(sources []outputdir.Source) (names []string) {
	for _, record := range sources {
		names = append(names, record.Name)
	}
	return names
}

// findPreviousFile locates a file of the previous run: relative to its directory, or else by the name that was given. role names the
// option in errors.
func (j *job) findPreviousFile(s outputdir.Source, role string) (string, error) {
	if strings.HasPrefix(s.Name, source.DatasetPrefix) {
		return s.Name, nil
	}
	if s.Name == "" {
		return "", inputerror.Errorf("the fit in %s was saved without the name of its input; give %s", j.previous.dir, role)
	}
	if s.Name == source.StandardInput {
		return "", inputerror.Errorf("the fit in %s read its %s from standard input; give %s again, as - or as a file", j.previous.dir, role, role)
	}
	for _, name := range []string{filepath.Join(j.previous.dir, filepath.FromSlash(s.Path)), s.Name} {
		if info, err := os.Stat(name); err == nil && (info.Mode().IsRegular() || info.IsDir()) {
			return name, nil
		}
	}
	return "", inputerror.Errorf("the fit in %s read %s, which is no longer there; give it as %s", j.previous.dir, s.Name, role)
}

// applyPreviousRun rejects files that have changed, and initializes the fit from the previous state or factors.
func (j *job) applyPreviousRun() error {
	if !j.previous.hasRead {
		return nil
	}
	previous, current := []outputdir.Source{j.previous.Input}, []outputdir.Source{j.settings.Input}
	for _, key := range j.listResumedKeys() {
		previous, current = append(previous, getSources(&j.previous.Settings, key)...), append(current, getSources(&j.settings, key)...)
	}
	for i := range previous {
		if !isSameFile(previous[i], current[i]) || i > 0 && !slices.Equal(previous[i].Flags, current[i].Flags) {
			hint := "start a new fit"
			if j.saved != nil {
				hint += optionname.Expand(", with the directory's W and H as {InitW} and {InitH}")
			}
			return inputerror.Errorf("%s differs from the %s that the fit in %s read; give that file, or %s", current[i].Name, previous[i].Name, j.previous.dir, hint)
		}
	}
	if j.options.Resume = j.previous.state; j.previous.state == nil {
		j.options.Init, j.options.InitW, j.options.InitH = nmf.InitRandom, j.saved.Model.W, j.saved.Model.H
	} else if !j.needsInitialFactors() {
		j.settings.InitW, j.settings.InitH = j.previous.InitW, j.previous.InitH
	}
	return nil
}
