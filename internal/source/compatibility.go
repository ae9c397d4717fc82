package source

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/mat"

	"betanmf/internal/align"
	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/internal/outputdir"
	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/prepare"
)

// This file checks that two inputs can be combined.

// sampleRatePattern finds the sample rate in the Source.Account of a WAV file, where every release has recorded it.
var sampleRatePattern = regexp.MustCompile(`sound at (\d+) Hz`)

// CheckSampleRate returns an error if model and input are both sounds, and have different sample rates.
func CheckSampleRate(model, input outputdir.Source) error {
	modelRate, inputRate := sampleRatePattern.FindStringSubmatch(model.Account), sampleRatePattern.FindStringSubmatch(input.Account)
	if modelRate == nil || inputRate == nil || modelRate[1] == inputRate[1] {
		return nil
	}
	return inputerror.Errorf("%s is sampled at %s Hz, and the model's %s at %s Hz; resample it, as in: ffmpeg -i IN.wav -ar %[4]s OUT.wav", input.Name, inputRate[1], model.Name, modelRate[1])
}

// GetMatrixAxis returns the rows or the columns of x. name identifies x in messages.
func GetMatrixAxis(name string, x matrix.Matrix, isColumns bool) align.Axis {
	axis := align.Axis{Name: "the " + index.Axis(isColumns) + " of " + name}
	axis.Length, _ = x.Dims()
	if axis.Labels, _ = x.Labels(); isColumns {
		_, axis.Length = x.Dims()
		_, axis.Labels = x.Labels()
	}
	return axis
}

// FormatUnitSteps returns the normalization steps as text. It returns "" if they only rescale whole samples, which does not change the
// components.
func FormatUnitSteps(all []prepare.Step, samples nmf.Axis, isComponents bool) string {
	sampleSum := map[nmf.Axis]prepare.Kind{nmf.Rows: prepare.RowSum, nmf.Columns: prepare.ColumnSum}[samples]
	if isComponents && !slices.ContainsFunc(all, func(s prepare.Step) bool { return s.Kind != prepare.SampleSum && s.Kind != sampleSum }) {
		return ""
	}
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(all), "[]"), " ", ",")
}

// CopyFactor returns a labelled copy of the model's weights or else its components, with a row for each component.
func CopyFactor(model *nmf.Model, isWeights bool) *matrix.Dense {
	factor, labels := model.Components()
	if isWeights {
		factor, labels = model.Loadings()
	}
	labelled := matrix.FromGonum(mat.DenseCopyOf(factor))
	labelled.RowLabels, labelled.ColLabels = model.Names(), labels
	return labelled
}
