package outputdir

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/internal/optionname"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/prepare"
)

var precisions = map[string]matrix.Precision{matrix.F32.String(): matrix.F32, matrix.F64.String(): matrix.F64}

// Saved is an output directory that has been read.
type Saved struct {
	Dir string
	Run *Run
	// Model is exactly the one that was saved.
	Model *nmf.Model
}

// Open reads the directory of fit, compare or rank, or of one of the commands in others. Zero threads means every core.
func Open(ctx context.Context, dir string, threads int, others ...string) (*Saved, error) {
	s := &Saved{Dir: dir}
	if err := s.readRun(append(others, Fit, Compare, Rank)); err != nil {
		return nil, err
	}
	s.Model = s.Run.toModel()
	if info, err := os.Stat(filepath.Join(dir, labelsFile)); err == nil {
		const copies = 3 // in the factors' files, and in labels.json as text and as labels
		if err := memory.Check(copies*float64(info.Size()), "reading the labels in "+dir, "allow more memory"); err != nil {
			return nil, err
		}
	}
	var err error
	if s.Model.W, err = s.readFactor(ctx, s.Run.W, s.Run.Shape[0], s.Run.K, threads); err != nil {
		return nil, err
	}
	if s.Model.H, err = s.readFactor(ctx, s.Run.H, s.Run.K, s.Run.Shape[1], threads); err != nil {
		return nil, err
	}
	for _, part := range []struct {
		name   string
		exists bool
		parse  func([]byte) error
	}{
		{labelsFile, true, s.parseLabels},
		{traceFile, true, func(text []byte) (err error) { s.Model.Trace, err = parseTrace(text); return err }},
		{planFile, s.Run.Command != Transform && (s.Run.Transpose || len(s.Run.Normalize) > 0 || s.Run.TopVariable != 0 || slices.Contains(s.Run.Files, planFile)), s.parsePlan},
		{stateFile, s.Run.StateHash != nil, s.parseState},
	} {
		if !part.exists {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, part.name))
		if err == nil {
			err = part.parse(data)
		}
		if err != nil {
			return nil, newDamageError(s.Dir, part.name, err)
		}
	}
	return s, nil
}

// RunFile is the path of the directory's run.json.
func (s *Saved) RunFile() string { return filepath.Join(s.Dir, runFile) }

func newDamageError(dir, name string, cause error) error {
	return inputerror.Errorf("the directory %s is damaged: %s: %w; restore that file, or fit again", dir, name, stripPath(cause))
}

// readRunFile decodes the run.json of dir into run, if check accepts its manifest. hint ends the errors of a wrong directory.
func readRunFile(dir, hint string, check func(Manifest) error, run any) error {
	text, err := os.ReadFile(filepath.Join(dir, runFile))
	if errors.Is(err, fs.ErrNotExist) && exists(dir) {
		return inputerror.Errorf("%s has no %s; %s", dir, runFile, hint)
	} else if err != nil {
		return inputerror.Errorf("%s: %w; %s", dir, stripPath(err), hint)
	}
	// A newer format may give other types to the other keys.
	var m Manifest
	switch err := json.Unmarshal(text, &m); {
	case err != nil:
		return newDamageError(dir, runFile, err)
	case m.Program != program:
		return inputerror.Errorf("%s is not a result of betanmf; %s", dir, hint)
	case m.FormatVersion > FormatVersion:
		return inputerror.Errorf("%s is in format %d, from betanmf %s, and this one reads up to format %d; use the newer betanmf", dir, m.FormatVersion, m.Version, FormatVersion)
	}
	if err := check(m); err != nil {
		return err
	} else if err := json.Unmarshal(text, run); err != nil {
		return newDamageError(dir, runFile, err)
	}
	return nil
}

func (s *Saved) readRun(commands []string) error {
	const hint = "give a directory that betanmf fit wrote"
	err := readRunFile(s.Dir, hint, func(m Manifest) error {
		switch {
		case slices.Contains(m.Files, sweepFile):
			return inputerror.Errorf("the sweep in %s is unfinished; resume it with betanmf %s {Resume}", s.Dir, m.Command)
		case !slices.Contains(commands, m.Command):
			return inputerror.Errorf("%s is a result of betanmf %s; %s", s.Dir, m.Command, hint)
		}
		return nil
	}, &s.Run)
	if err != nil {
		return err
	}
	_, isKnownPrecision := precisions[s.Run.Precision]
	if axis := nmf.Axis(s.Run.Samples); len(s.Run.Shares) != s.Run.K || !isKnownPrecision || axis != nmf.Rows && axis != nmf.Columns {
		return newDamageError(s.Dir, runFile, errors.New("its shares, precision or samples are missing or invalid"))
	}
	return nil
}

func (s *Saved) readFactor(ctx context.Context, f Factor, rows, cols, threads int) (*matrix.Dense, error) {
	if !filepath.IsLocal(f.File) {
		return nil, newDamageError(s.Dir, runFile, fmt.Errorf("%q is not a file in the directory", f.File))
	}
	file, err := os.Open(filepath.Join(s.Dir, f.File))
	if err != nil {
		return nil, newDamageError(s.Dir, f.File, err)
	}
	defer file.Close() //nolint:errcheck // only read
	in, err := matio.Read(ctx, file, matio.Options{Precision: precisions[f.Precision], Threads: threads})
	if errors.Is(err, inputerror.ErrInput) {
		return nil, newDamageError(s.Dir, f.File, err)
	} else if err != nil {
		return nil, err
	}
	if m, n := in.Matrix.Dims(); m != rows || n != cols {
		return nil, newDamageError(s.Dir, f.File, fmt.Errorf("it is %d×%d, and was %d×%d", m, n, rows, cols))
	}
	if hashEntries(in.Matrix) != f.Hash {
		return nil, newDamageError(s.Dir, f.File, optionname.Errorf("its numbers are not those that were written (to use edited components, give them to fit {FixW} or {FixH})"))
	}
	return in.Matrix, nil
}

func (s *Saved) parseLabels(text []byte) error {
	var l labelLists
	if err := json.Unmarshal(text, &l); err != nil {
		return err
	}
	for i, list := range []labels{l.Rows, l.Columns, l.Components} {
		if expected := []int{s.Run.Shape[0], s.Run.Shape[1], s.Run.K}[i]; list != nil && len(list) != expected {
			return fmt.Errorf("a list has %d labels, and had %d", len(list), expected)
		}
	}
	w, h := s.Model.W, s.Model.H
	w.RowLabels, w.ColLabels, h.RowLabels, h.ColLabels = l.Rows, l.Components, l.Components, l.Columns
	return nil
}

func (s *Saved) parsePlan(text []byte) error {
	var saved savedPlan
	recipe, err := s.Run.getRecipe()
	if err := errors.Join(err, json.Unmarshal(text, &saved)); err != nil {
		return err
	}
	plan := &prepare.Plan{
		Recipe: recipe, SamplesInColumns: s.Model.Samples == nmf.Columns,
		Features: saved.Features, Labels: saved.Labels, Vectors: saved.Vectors, Kept: saved.Kept,
	}
	features := s.Run.Shape[1]
	if plan.SamplesInColumns {
		features = s.Run.Shape[0]
	}
	if plan.Width() != features {
		return fmt.Errorf("it gives %d features, and the components have %d", plan.Width(), features)
	}
	s.Model.Preparation = plan
	return plan.Check()
}

func (s *Saved) parseState(data []byte) error {
	s.Model.State = &nmf.State{}
	if hashBytes(data) != *s.Run.StateHash {
		return errHashMismatch
	}
	return s.Model.State.UnmarshalBinary(data)
}
