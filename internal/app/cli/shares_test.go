package cli

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// formatTable returns a labelled CSV table with the given entries.
func formatTable(rowCount, columnCount int, entry func(i, j int) any) string {
	var text strings.Builder
	text.WriteString("betanmf")
	for j := range columnCount {
		fmt.Fprint(&text, ",c", j)
	}
	for i := range rowCount {
		fmt.Fprint(&text, "\nr", i)
		for j := range columnCount {
			fmt.Fprint(&text, ",", entry(i, j))
		}
	}
	return text.String() + "\n"
}

// extractColumn returns a column of a CSV table without quotes, less its header.
func extractColumn(table string, column int) (cells []string) {
	for row := range strings.Lines(table) {
		cells = append(cells, strings.Split(strings.TrimSpace(row), ",")[column])
	}
	return cells[1:]
}

func TestClustersAreTheMainComponentsThatSamplesPrints(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	enterTempDirectory(t, formatTable(80, 12, func(_, j int) any { return random.IntN(3 + j*j) }))
	for _, flags := range []string{"", "--beta kl", "--samples columns", "--beta is --zeros missing", "--alpha-w 0.01"} {
		expectExit(t, exitDone, "rank x.csv -k 4 --restarts 4 --max-iter 100 --force "+flags)
		clusters, mains := extractColumn(readFile(t, "x.rank/clusters.csv"), 1), extractColumn(expectExit(t, exitDone, "samples x.rank").stdout, 1)
		if !slices.Equal(clusters, mains) {
			t.Errorf("%s: the clusters are %v, and the main components %v", flags, clusters, mains)
		}
		shares := readRun(t, "x.rank").Shares
		if slices.Reverse(shares); !slices.IsSorted(shares) {
			t.Errorf("%s: the components are not in the order of their shares, which are %v from the last", flags, shares)
		}
	}
}

func TestDegenerateInputsPrintNoNaN(t *testing.T) {
	notANumber := regexp.MustCompile(`\bNaN|"(kkt_residual|divergence|objective|relative_error)": null`)
	for name, table := range map[string]string{
		"constant":   formatTable(5, 4, func(_, _ int) any { return 3.5 }),
		"one row":    formatTable(1, 4, func(_, j int) any { return 1.5 + float64(j*j) }),
		"one column": formatTable(4, 1, func(i, _ int) any { return 1.5 + float64(i*i) }),
		"one entry":  formatTable(4, 3, func(i, j int) any { return max(0.5-float64(i+j), 0) }),
		"zero rows":  formatTable(6, 3, func(i, j int) any { return float64(i%2) * (0.5 + float64(i*j)) }),
		"missing":    formatTable(4, 4, func(i, j int) any { return []any{1.5 + float64(i), "NA"}[min(i*j, 1)] }),
		"wide range": formatTable(6, 4, func(i, j int) any { return (1.5 + float64(i*(j+1)%5)) * []float64{1e-6, 1, 10, 1e9}[j] }),
	} {
		enterTempDirectory(t, table)
		for _, line := range []string{
			"fit x.csv -k 2 --beta kl --alpha-w 1e9 --alpha-h 1e9 --l1-ratio 1 -o out", "fit x.csv -k 3 --beta is --zeros floor -o out",
			"fit x.csv -k 3 --restarts 3 --smooth-w 1 -o out", "fit x.csv -k 3 -o model", "fit x.csv -k 1 -o single",
			"fit x.csv --fix-h single/H.csv -o out", "transform model x.csv -o new", "samples model", "match model model/H.csv",
			"rank x.csv -k 1 --restarts 2 -o ranks", "compare x.csv -k 2 --max-iter 50 -o betas",
		} {
			texts := map[string]string{}
			_, dir, writes := strings.Cut(line, " -o ")
			if writes {
				line += " --force"
			}
			r := expectExit(t, exitDone, line)
			if writes {
				texts = readVisibleFiles(t, dir)
			}
			texts["the terminal"] = r.stdout + r.stderr
			for file, text := range texts {
				if !strings.Contains(text, "NaN") && !strings.Contains(text, "null") {
					continue // the regular expression is slow on a report
				}
				if found := notANumber.FindStringIndex(text); found != nil {
					t.Errorf("%s, %s: %s has %q", name, line, file, text[max(found[0]-40, 0):found[1]])
				}
			}
		}
	}
}
