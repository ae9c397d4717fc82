package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"betanmf/internal/align"
	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/internal/source"
)

// readGroups returns the group that --groups gives each sample, or "" for none.
func readGroups(c *cli.Context, samples align.Axis) ([]string, error) {
	name, key := source.SplitKey(c.String("groups"))
	rows, column, err := newReader(c).ReadStringTable(c.Context, name, key)
	if err != nil {
		return nil, err
	}
	groups, err := assignGroups(c, splitAtSpaces(rows), column, samples)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for i, group := range groups {
		if group == "NA" || group == "NaN" {
			groups[i] = ""
		}
	}
	if len(groups) > 2 && !slices.Contains(groups, "") && countDistinct(groups) == len(groups) {
		return nil, inputerror.Errorf("%s gives each sample a group of its own (%s); write FILE:COLUMN with the column of the groups", name, align.FormatExamples(groups))
	}
	return groups, nil
}

func countDistinct(texts []string) int {
	return len(slices.Compact(slices.Sorted(slices.Values(texts))))
}

// splitAtSpaces splits one-cell lines such as "12 sport" into two columns, if their first words are all distinct. Group names such as
// "B cell" repeat, so they are not split. Leading comment lines are dropped.
func splitAtSpaces(rows [][]string) [][]string {
	first := slices.IndexFunc(rows, func(row []string) bool { return !strings.HasPrefix(row[0], "%") && !strings.HasPrefix(row[0], "# ") })
	rows = rows[max(first, 0):]
	var split [][]string
	var firstWords []string
	for _, row := range rows {
		word, rest, hasSpace := strings.Cut(row[0], " ")
		if len(row) > 1 || !hasSpace {
			return rows
		}
		split, firstWords = append(split, []string{strings.Trim(word, `"`), strings.Trim(rest, ` "`)}), append(firstWords, word)
	}
	if countDistinct(firstWords) < len(rows) {
		return rows
	}
	return split
}

// assignGroups returns each sample's group. rows has one column of groups in sample order, or several columns of which the first has
// the sample labels.
func assignGroups(c *cli.Context, rows [][]string, columnName string, samples align.Axis) (groups []string, err error) {
	header := rows[0]
	column := len(header) - 1
	if columnName != "" {
		if column, err = source.FindColumn(header, columnName); err != nil {
			return nil, err
		}
	} else if column > 1 {
		return nil, inputerror.Errorf("more than one column could be meant; write FILE:COLUMN, with one of %.40q", header[1:])
	}
	if i := slices.IndexFunc(rows, func(row []string) bool { return len(row) > len(header) }); i >= 0 {
		return nil, inputerror.Errorf("row %d has %d cells, and the first has %d; quote a name that holds the delimiter", i+1, len(rows[i]), len(header))
	}
	reference := align.Axis{Name: "its rows"}
	for _, row := range rows {
		reference.Labels = append(reference.Labels, row[0])
	}
	// If there is one row more than there are samples, the first row is a header, unless it names a sample.
	isSample := column > 0 && samples.Labels != nil && slices.Contains(samples.Labels, header[0])
	if header[column] == columnName && columnName != "" || len(rows) == samples.Length+1 && !isSample {
		rows, reference.Labels = rows[1:], reference.Labels[1:]
	}
	reference.Length = len(rows)
	indices := index.All(samples.Length)
	if column > 0 {
		result, err := align.Match(samples, reference, align.Options{Mode: getAlignMode(c), Coverage: align.CoverAny})
		if err != nil {
			return nil, err
		}
		indices = result.Indices
		printNote(c, result.Note)
	} else if len(rows) != samples.Length {
		return nil, inputerror.Errorf("it has %d rows; give one for each of the %d samples, in their order", len(rows), samples.Length)
	}
	groups = make([]string, samples.Length)
	for i, row := range indices {
		if row >= 0 && column < len(rows[row]) {
			groups[i] = rows[row][column]
		}
	}
	return groups, nil
}
