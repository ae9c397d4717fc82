package pipeline

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"betanmf/internal/align"
	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/internal/optionname"
	"betanmf/internal/outputdir"
	"betanmf/internal/source"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/prepare"
)

// This file reads FixW and FixH.

// fixedPart holds the vectors that one value of FixW or FixH names, one in each row.
type fixedPart struct {
	vectors *matrix.Dense
	record  outputdir.Source
}

// fixedReader reads the parts of one factor.
type fixedReader struct {
	*job
	key string // of the setting
	// axis is the axis of X along which the vectors run.
	axis align.Axis
	// isComponents says that the factor holds the components, and not their weights.
	isComponents bool
}

// loadFixed reads FixW or FixH in float64.
func (j *job) loadFixed() error {
	r, samples := fixedReader{job: j, key: "fix-h"}, nmf.Rows
	if j.isSet("fix-w") {
		r.key, samples = "fix-w", nmf.Columns
	} else if !j.isSet("fix-h") {
		return nil
	}
	r.isComponents, r.axis = j.options.Samples == samples, source.GetMatrixAxis("the matrix", j.input.X(), (r.key == "fix-h") != j.options.Prepare.Transpose)
	var parts []fixedPart
	for _, value := range j.getValues(r.key) {
		part, err := r.readPart(value)
		if err != nil {
			return fmt.Errorf("%s: %w", j.formatName(r.key), err)
		}
		parts = append(parts, part)
		j.recordSource(r.key, part.record)
	}
	vectors, err := r.concatenate(parts)
	if err != nil {
		return fmt.Errorf("%s: %w", j.formatName(r.key), err)
	}
	if !j.isSet("k") {
		j.k, _ = vectors.Dims()
	}
	if r.key == "fix-w" {
		j.options.FixW = vectors.TransposeInPlace(j.Fit.Threads)
	} else {
		j.options.FixH = vectors
	}
	if !r.isComponents && !j.isSet("samples") {
		j.notes = append(j.notes, optionname.Sprintf("The samples are in %s, so %s fixed weights; if that file has components, give {Fit.Samples=%s}.", j.options.Samples, j.formatName(r.key), samples))
	}
	return nil
}

// readPart reads FILE, FILE:KEY, FILE:NAMES, FILE:KEY:NAMES, DIR or DIR:NAMES.
func (r fixedReader) readPart(value string) (part fixedPart, err error) {
	name, suffix := source.SplitKey(value)
	names := suffix
	if source.IsOutputDirectory(name) {
		part, err = r.readDirectory(name)
	} else if part, names, err = r.readFile(name, suffix); err == nil {
		err = r.checkUnits(name, nil)
	}
	if err != nil {
		return part, err
	}
	if part.record.Flags = source.RecordKey(suffix); names != "" {
		part.vectors, err = selectByName(part.vectors, name, strings.Split(names, ","))
	}
	return part, err
}

// readFile treats suffix as a key if the file has such a matrix. Otherwise it returns the last part of suffix as component names.
func (r fixedReader) readFile(name, suffix string) (part fixedPart, names string, err error) {
	o := matio.Options{Precision: matrix.F64, Threads: r.Fit.Threads, Key: suffix}
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() && !info.IsDir() { // a pipe can be read once
		o.Key, names = "", suffix
	}
	in, err := r.reader.Read(r.ctx, name, o)
	if err != nil && o.Key != "" {
		colon := strings.LastIndexByte(suffix, ':')
		o.Key, names = suffix[:max(colon, 0)], suffix[colon+1:]
		var retryErr error
		if in, retryErr = r.reader.Read(r.ctx, name, o); retryErr == nil || !errors.Is(retryErr, inputerror.Mentioning("Key")) {
			err = retryErr
		}
	}
	if err != nil {
		return part, "", source.CorrectHint(err, r.formatName(r.key)+" "+name)
	}
	part = fixedPart{matrix.FromGonum(in.X()), in.Record}
	// The setting implies the file's orientation, unless the file's labels match the other orientation.
	isColumns := r.key == "fix-h"
	if result, isOtherAxis, err := align.ChooseBetter(func(isOtherAxis bool) (align.Result, error) {
		return align.Match(r.axis, source.GetMatrixAxis(name, part.vectors, isColumns != isOtherAxis), align.Options{Mode: r.options.Align, Coverage: align.CoverMostOfTarget})
	}); err == nil && isOtherAxis && !result.IsPositional {
		isColumns = !isColumns
		part.record.Account += "; transposed, as its labels show"
	}
	if !isColumns {
		part.vectors = part.vectors.TransposeInPlace(r.Fit.Threads)
	}
	return part, names, nil
}

// readDirectory returns the components of a saved model, or its weights if the setting names that factor in both fits.
func (r fixedReader) readDirectory(dir string) (fixedPart, error) {
	saved, err := r.openDirectory(dir, outputdir.Transform)
	if err != nil {
		return fixedPart{}, err
	}
	model, what, storedFactor := saved.Model, "components", saved.Run.H
	isWeights := !r.isComponents && model.Samples == r.options.Samples
	if isWeights {
		what = "weights"
	}
	if isWeights != (model.Samples == nmf.Columns) {
		storedFactor = saved.Run.W
	}
	record := outputdir.Source{Name: dir, Format: "directory", Account: fmt.Sprintf("the %s of a fit at rank %d", what, saved.Run.K), Hash: storedFactor.Hash}
	var steps []prepare.Step
	if model.Preparation != nil {
		steps = model.Preparation.Normalize
	}
	return fixedPart{source.CopyFactor(model, isWeights), record}, cmp.Or(source.CheckSampleRate(saved.Run.Input, r.settings.Input), r.checkUnits(dir, steps))
}

// checkUnits returns an error unless vectors that were normalized by steps, which may be empty, are in the units of this fit.
func (r fixedReader) checkUnits(name string, steps []prepare.Step) error {
	fileSteps, fitSteps := source.FormatUnitSteps(steps, r.options.Samples, r.isComponents), source.FormatUnitSteps(r.options.Prepare.Normalize, r.options.Samples, r.isComponents)
	if fileSteps == fitSteps || r.FixPreprocessed {
		return nil
	}
	return inputerror.Errorf("this fit's units are those after the normalization %q, and %s is taken to be after %q; normalize both alike, or give {FixPreprocessed} if it is in this fit's units",
		cmp.Or(fitSteps, "none"), name, cmp.Or(fileSteps, "none"))
}

// selectByName returns the rows with the given labels. Unlabelled rows are named by their numbers, from 1.
func selectByName(vectors *matrix.Dense, file string, names []string) (*matrix.Dense, error) {
	count, _ := vectors.Dims()
	labels := index.Labels(vectors.RowLabels, count)
	result := align.MatchLabels(align.Axis{Length: len(names), Labels: names}, align.Axis{Length: count, Labels: labels})
	if absent := slices.Index(result.Indices, -1); absent >= 0 {
		return nil, inputerror.Errorf("%s has no matrix or component %q, or that is named twice; its components are %s", file, names[absent], align.FormatExamples(labels))
	}
	selected := vectors.Select(result.Indices, nil)
	if selected.RowLabels == nil {
		selected.RowLabels = names
	}
	return selected, nil
}

// concatenate stacks the parts, restricted to the indices of r.axis that every part covers.
func (r fixedReader) concatenate(parts []fixedPart) (*matrix.Dense, error) {
	if len(parts) == 1 {
		return parts[0].vectors, nil
	}
	var matches [][]int
	var names []string
	common := index.All(r.axis.Length)
	for _, part := range parts {
		o := align.Options{Mode: r.options.Align}
		if r.options.Prepare.TopVariable > 0 { // the fit checks that the selected features are there
			o.Coverage = align.CoverAny
		}
		result, err := align.Match(r.axis, align.Axis{Name: "the labels of " + part.record.Name, Length: source.GetMatrixAxis("", part.vectors, true).Length, Labels: part.vectors.ColLabels}, o)
		if err != nil {
			return nil, err
		}
		if result.Note != "" {
			r.notes = append(r.notes, result.Note)
		}
		count, _ := part.vectors.Dims()
		matches, names = append(matches, result.Indices), append(names, index.Labels(part.vectors.RowLabels, count)...)
		common = slices.DeleteFunc(common, func(i int) bool { return result.Indices[i] < 0 })
	}
	if len(common) == 0 {
		return nil, inputerror.Errorf("its files have no label in common")
	}
	stacked, row := matrix.Zeros(len(names), len(common), matrix.F64), 0
	for p, part := range parts {
		count, _ := part.vectors.Dims()
		for c := range count {
			for j, i := range common {
				stacked.Set(row, j, part.vectors.At(c, matches[p][i]))
			}
			// A name that two files have is prefixed by the file's stem.
			name := names[row]
			if slices.Contains(names[:row], name) || slices.Contains(names[row+1:], name) {
				name = strings.TrimSuffix(source.GetDefaultDirectory(part.record.Name, ""), ".") + "_" + name
			}
			if slices.Contains(stacked.RowLabels, name) {
				name = fmt.Sprintf("%s_%d", name, p+1)
			}
			stacked.RowLabels, row = append(stacked.RowLabels, name), row+1
		}
	}
	if r.axis.Labels != nil || len(common) < r.axis.Length {
		for _, i := range common {
			stacked.ColLabels = append(stacked.ColLabels, index.Label(r.axis.Labels, i))
		}
	}
	return stacked, nil
}
