package cli

import (
	"fmt"
	"math"

	"github.com/urfave/cli/v2"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"betanmf/internal/align"
	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/internal/outputdir"
	"betanmf/internal/source"
	"betanmf/matio"
	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/selection"
)

func newMatchCommand() *cli.Command {
	return &cli.Command{
		Name:      "match",
		Usage:     "pair a fit's components with known ones, by cosine and angle",
		UsageText: "betanmf match DIR REFERENCE [flags]",
		Description: "DIR is the directory of a fit. REFERENCE has a known component in each row, or in each column,\n" +
			"in any format that fit reads; FILE:KEY picks one of several matrices. It may also be an output directory.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "by", Value: "components", Usage: "`WHAT` REFERENCE has: components, their weights in each sample, or those as parts that add up to 1"},
			newAlignFlag(""), newJSONFlag("print JSON"),
		},
		Action: runMatch,
	}
}

// componentPair is a component and its matched reference, which is nil if the component is unmatched.
type componentPair struct {
	Component     string           `json:"component"`
	Reference     *string          `json:"reference"`
	Cosine        outputdir.Number `json:"cosine"`
	Degrees       outputdir.Number `json:"degrees"`
	Nearest       string           `json:"nearest"`
	NearestCosine float64          `json:"nearest_cosine"`
	RMSE          *float64         `json:"rmse,omitempty"` // under --by parts
}

type matchResult struct {
	Pairs       []componentPair `json:"pairs"`
	MeanCosine  float64         `json:"mean_cosine"`
	MeanDegrees float64         `json:"mean_degrees"`
	MeanRMSE    *float64        `json:"mean_rmse,omitempty"`
}

func runMatch(c *cli.Context) error {
	if c.NArg() != 2 {
		return inputerror.Errorf("match takes the directory of a fit and one reference, and was given %q; the usage is: %s", c.Args().Slice(), c.Command.UsageText)
	}
	by := getKeyword(c, "by")
	if err := inputerror.CheckOneOf("By", by, "components", "weights", "parts"); err != nil {
		return err
	}
	saved, err := source.OpenDirectory(c.Context, c.Args().First(), 0, outputdir.Transform)
	if err != nil {
		return err
	}
	name := c.Args().Get(1)
	reference, err := readReference(c, name, saved, by)
	if err != nil {
		return err
	}
	fitted, known, err := alignReference(c, saved.Model, reference, by)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	m := newMatchResult(saved.Model.Names(), fitted, known, by == "parts")
	if c.Bool("json") {
		return printJSON(c.App.Writer, m)
	}
	printTable(c.App.Writer, m.buildTable())
	return nil
}

// readReference reads a reference file or, from an output directory, the factor that --by names, in the orientation of fit.
func readReference(c *cli.Context, value string, fit *outputdir.Saved, by string) (*matrix.Dense, error) {
	name, key := source.SplitKey(value)
	if source.IsOutputDirectory(value) {
		other, err := source.OpenDirectory(c.Context, value, 0, outputdir.Transform)
		if err != nil {
			return nil, err
		}
		reference := getMatchedFactor(other.Model, by)
		if (fit.Model.Samples == nmf.Columns) == (by == "components") {
			reference = reference.TransposeInPlace(0)
		}
		return reference, source.CheckSampleRate(fit.Run.Input, other.Run.Input)
	}
	in, err := newReader(c).Read(c.Context, name, matio.Options{Key: key, Precision: matrix.F64})
	if err != nil {
		return nil, source.CorrectHint(err, name)
	}
	printSourceDescription(c, name, in.Record)
	if s := in.X().Summarize(0); s.NaNs.Count+s.Infinities.Count > 0 {
		return nil, inputerror.Errorf("%s has missing or infinite entries; fill them in, or remove their features", name)
	}
	if plan := fit.Model.Preparation; plan != nil && by == "components" && source.FormatUnitSteps(plan.Normalize, fit.Model.Samples, true) != "" {
		printNote(c, fmt.Sprintf("The components are in the units of --normalize %s, and the reference was taken to be too.", source.FormatUnitSteps(plan.Normalize, fit.Model.Samples, true)))
	}
	return matrix.FromGonum(in.X()), nil
}

// getMatchedFactor returns a copy of the factor that --by names, with a labelled row for each component.
func getMatchedFactor(model *nmf.Model, by string) *matrix.Dense {
	factor := source.CopyFactor(model, by != "components")
	if _, sampleCount := factor.Dims(); by == "parts" {
		parts := nmf.Parts(factor, source.CopyFactor(model, false), index.All(sampleCount))
		factor.Apply(0, func(component, sample int, _ float64) float64 { return parts[sample][component] })
	}
	return factor
}

// alignReference returns the model's factor and the reference, each with a row for each component, over their common columns.
func alignReference(c *cli.Context, model *nmf.Model, reference *matrix.Dense, by string) (fitted, known *matrix.Dense, err error) {
	fitted = getMatchedFactor(model, by)
	target := source.GetMatrixAxis("", fitted, true)
	noun, hint, isColumns := "features", "weights, give --by weights", model.Samples != nmf.Columns
	if by != "components" {
		noun, hint, isColumns = "samples", "components, leave out --by", !isColumns
	} else if plan := model.Preparation; plan != nil && plan.Kept != nil {
		target.Length, target.Labels, target.Selected = plan.Features, plan.Labels, plan.Kept
	}
	target.Name = "the fit's " + noun
	o := align.Options{Mode: getAlignMode(c), Coverage: align.CoverMostOfTarget}
	result, isOtherAxis, err := align.ChooseBetter(func(isOtherAxis bool) (align.Result, error) {
		return align.Match(target, source.GetMatrixAxis("the reference", reference, isColumns != isOtherAxis), o)
	})
	if err != nil {
		rows, cols := reference.Dims()
		return nil, nil, fmt.Errorf("it is %d×%d, and the fit has %d %s: %w (if it holds %s)", rows, cols, target.Length, noun, err, hint)
	}
	if isColumns == isOtherAxis {
		reference = reference.TransposeInPlace(0)
	}
	printNote(c, result.Note)
	var fittedColumns, knownColumns []int
	indices := result.SelectIndices(target)
	for j, match := range indices {
		if match >= 0 {
			fittedColumns, knownColumns = append(fittedColumns, j), append(knownColumns, match)
		}
	}
	if len(fittedColumns) < len(indices) {
		printNote(c, fmt.Sprintf("The reference lacks %d of the fit's %d %s, which were left out.", len(indices)-len(fittedColumns), len(indices), noun))
	}
	return fitted.Select(nil, fittedColumns), reference.Select(nil, knownColumns), nil
}

// newMatchResult pairs the rows by their cosines. If sameScale is true, it also computes the RMSE of each pair.
func newMatchResult(names []string, fitted, known *matrix.Dense, sameScale bool) (m matchResult) {
	cosines := selection.Cosines(fitted, known)
	knownCount, n := known.Dims()
	pairs := float64(min(knownCount, len(names)))
	if sameScale {
		m.MeanRMSE = new(0.0)
	}
	for i, partner := range selection.SolveAssignment(cosines) {
		nearest, none := floats.MaxIdx(cosines[i]), outputdir.Number(math.NaN())
		p := componentPair{Component: names[i], Cosine: none, Degrees: none, Nearest: index.Label(known.RowLabels, nearest), NearestCosine: cosines[i][nearest]}
		if partner >= 0 {
			cosine := cosines[i][partner]
			degrees := math.Acos(cosine) * 180 / math.Pi
			p.Reference, p.Cosine, p.Degrees = new(index.Label(known.RowLabels, partner)), outputdir.Number(cosine), outputdir.Number(degrees)
			m.MeanCosine, m.MeanDegrees = m.MeanCosine+cosine/pairs, m.MeanDegrees+degrees/pairs
			if sameScale {
				p.RMSE = new(floats.Distance(mat.Row(nil, i, fitted), mat.Row(nil, partner, known), 2) / math.Sqrt(float64(n)))
				*m.MeanRMSE += *p.RMSE / pairs
			}
		}
		m.Pairs = append(m.Pairs, p)
	}
	return m
}

func (m matchResult) buildTable() [][]string {
	header := []string{"Component", "Reference", "Cosine", "Angle"}
	if m.MeanRMSE != nil {
		header = append(header, "RMSE")
	}
	formatRow := func(component, reference string, cosine, degrees float64, rmse *float64) []string {
		row := []string{component, reference, fmt.Sprintf("%.3f", cosine), fmt.Sprintf("%.1f°", degrees)}
		if rmse != nil {
			row = append(row, fmt.Sprintf("%.3f", *rmse))
		}
		return row
	}
	table := [][]string{header}
	for _, p := range m.Pairs {
		row := append([]string{shortenLabel(p.Component), "none"}, make([]string, len(header)-2)...)
		if p.Reference != nil {
			row = formatRow(row[0], shortenLabel(*p.Reference), float64(p.Cosine), float64(p.Degrees), p.RMSE)
		}
		if p.Reference == nil || p.NearestCosine > float64(p.Cosine) {
			row = append(row, fmt.Sprintf("nearest to %s, at %.3f", shortenLabel(p.Nearest), p.NearestCosine))
		}
		table = append(table, row)
	}
	return append(table, formatRow("Mean", "", m.MeanCosine, m.MeanDegrees, m.MeanRMSE))
}
