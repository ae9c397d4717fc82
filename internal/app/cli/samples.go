package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"
	"gonum.org/v1/gonum/floats"

	"betanmf/internal/align"
	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/internal/outputdir"
	"betanmf/internal/parallel"
	"betanmf/internal/source"
	"betanmf/matio"
	"betanmf/nmf"
	"betanmf/selection"
)

// A group's row lists at most maxShownParts components, each with a mean part of at least minShownPart.
const (
	maxShownParts = 4
	minShownPart  = 0.05
)

func newSamplesCommand() *cli.Command {
	return &cli.Command{
		Name:      "samples",
		Usage:     "print each sample's parts and main component, or their means in known groups",
		UsageText: "betanmf samples DIR [--groups FILE[:COLUMN]] [flags]",
		Description: "DIR is the directory of a fit or a transform. A sample's parts are the fractions of it that the\n" +
			"components account for, and add up to 1. Without --groups, they are printed as CSV.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "groups", Usage: "each sample's known group is in `FILE`: FILE:COLUMN of a text table or of an .h5ad's obs, or a vector of numbers"},
			newAlignFlag(""), newJSONFlag("print JSON, with --groups"),
		},
		Action: runSamples,
	}
}

func runSamples(c *cli.Context) error {
	if c.NArg() != 1 || c.Bool("json") && !isSet(c, "groups") {
		return inputerror.Errorf("samples takes one directory, and --json only with --groups; the usage is: %s", c.Command.UsageText)
	}
	saved, err := source.OpenDirectory(c.Context, c.Args().First(), 0, outputdir.Transform)
	if err != nil {
		return err
	}
	components, _ := saved.Model.Components()
	weights, labels := saved.Model.Loadings()
	_, n := weights.Dims()
	parts, names := nmf.Parts(weights, components, index.All(n)), saved.Model.Names()
	if !isSet(c, "groups") {
		return matio.WriteText(c.App.Writer, buildPartsTable(parts, labels, names), matio.CSV)
	}
	groups, err := readGroups(c, align.Axis{Name: "the samples", Length: n, Labels: labels})
	if err != nil {
		return fmt.Errorf("--groups: %w", err)
	}
	g := selection.AgainstGroups(parts, groups)
	if g.Samples == 0 {
		return inputerror.Errorf("--groups: no sample has both a group and a weight; check the file's column")
	} else if g.Samples < n {
		printf(c.App.ErrWriter, "Note: %d of the %d samples have no group or no weight, and were left out.\n", n-g.Samples, n)
	}
	slices.SortStableFunc(g.Groups, func(a, b selection.KnownGroup) int { return b.Samples - a.Samples })
	if c.Bool("json") {
		return printJSON(c.App.Writer, struct {
			Components []string `json:"components"`
			selection.Grouping
		}{names, g})
	}
	printTable(c.App.Writer, buildGroupsTable(g, names))
	printf(c.App.Writer, "\nBy each sample's main component: purity %.3f, accuracy %.3f, NMI %.3f\n", g.Purity, g.Accuracy, g.NMI)
	return nil
}

func buildPartsTable(parts [][]float64, labels, names []string) [][]string {
	table := make([][]string, 1+len(parts))
	table[0] = append([]string{"sample", "main"}, names...)
	parallel.For(0, len(parts), func(i int) {
		row := append(make([]string, 0, len(table[0])), index.Label(labels, i), "NA")
		if c := nmf.MainComponent(parts[i]); c >= 0 {
			row[1] = names[c]
		}
		for _, v := range parts[i] {
			row = append(row, strconv.FormatFloat(v, 'f', 6, 64))
		}
		table[1+i] = row
	})
	return table
}

func buildGroupsTable(g selection.Grouping, names []string) [][]string {
	table := [][]string{{"Group", "Samples", "Mean part of each component"}}
	for _, group := range g.Groups {
		order := make([]int, len(names))
		floats.ArgsortStable(floats.ScaleTo(make([]float64, len(names)), -1, group.Parts), order)
		var list []string
		for i, c := range order[:min(len(order), maxShownParts)] {
			if i == 0 || group.Parts[c] >= minShownPart {
				list = append(list, fmt.Sprintf("%s (%.0f%%)", shortenLabel(names[c]), 100*group.Parts[c]))
			}
		}
		table = append(table, []string{group.Name, strconv.Itoa(group.Samples), strings.Join(list, ", ")})
	}
	return table
}
