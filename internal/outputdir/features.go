package outputdir

import (
	"strconv"

	"betanmf/nmf"
)

// listedFeatureCount is the number of features that the tables list for each component.
const listedFeatureCount = 20

func formatNumber(v float64) string { return strconv.FormatFloat(v, 'g', 6, 64) }

// buildModelTables returns the unmatched features of a transform, or the features and markers of any other model.
func buildModelTables(model *nmf.Model) tables {
	if model.Alignment != nil {
		return tables{"unmatched": buildUnmatchedTable(model.Alignment)}
	}
	components := model.Describe(listedFeatureCount)
	return tables{"features": buildFeatureTable(components), "markers": buildMarkerTable(components)}
}

// buildFeatureTable has a row for each component and rank.
func buildFeatureTable(components []nmf.Component) [][]string {
	table := [][]string{{"component", "share", "rank", "by_weight", "weight", "by_specificity", "specificity"}}
	for _, c := range components {
		for rank := range max(len(c.ByWeight), 1) {
			row := []string{c.Name, formatNumber(c.Share), strconv.Itoa(rank + 1)}
			for _, list := range [][]nmf.Feature{c.ByWeight, c.BySpecificity} {
				if rank < len(list) {
					row = append(row, list[rank].Label, formatNumber(list[rank].Score))
				} else {
					row = append(row, "", "")
				}
			}
			table = append(table, row)
		}
	}
	return table
}

// buildMarkerTable has a row for each of a component's markers.
func buildMarkerTable(components []nmf.Component) [][]string {
	table := [][]string{{"component", "rank", "marker", "lead"}}
	for _, c := range components {
		for rank, marker := range c.Markers {
			table = append(table, []string{c.Name, strconv.Itoa(rank + 1), marker.Label, formatNumber(marker.Score)})
		}
	}
	return table
}

// buildUnmatchedTable has a row for each feature that a transform left out.
func buildUnmatchedTable(a *nmf.Alignment) [][]string {
	table := [][]string{{"feature", "reason"}}
	for i, list := range [][]string{a.Unknown, a.Absent, a.Unweighted} {
		for _, label := range list {
			table = append(table, []string{label, []string{"unknown", "absent", "unweighted"}[i]})
		}
	}
	return table
}
