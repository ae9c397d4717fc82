package selection

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"betanmf/internal/index"
	"betanmf/internal/parallel"
	"betanmf/nmf"
)

// restartSummary is the data that a sweep keeps of one restart.
type restartSummary struct {
	Start                    int
	Objective, RelativeError float64
	Iterations               int
	Converged                bool
	Components               vectors // at unit length
	Lengths, Shares          []float64
	// Labels has the main component of each sample, or unlabelled.
	Labels []uint16
}

// unlabelled is the label of a sample whose weights are all 0. It is the main component −1 as a uint16.
const unlabelled = math.MaxUint16

func summarizeRestart(start int, m *nmf.Model) *restartSummary {
	r := &restartSummary{Start: start, Objective: m.Objective, RelativeError: m.RelativeError, Iterations: m.Iterations, Converged: m.Stop == nmf.Converged, Shares: m.Shares}
	components, _ := m.Components()
	r.Components, r.Lengths = normalizeRows(components)
	for _, c := range m.MainComponents() {
		r.Labels = append(r.Labels, uint16(c))
	}
	return r
}

// componentGroups assigns the components of the restarts to k groups, with one component of each restart in each group.
type componentGroups struct {
	runs   []*restartSummary // the best first
	groups [][]int           // the group of each component of each restart
	// dots has, for each restart, the dot product of each of its components with each group's sum.
	dots [][][]float64
}

// groupComponents matches each restart to the best one, and then repeatedly to the groups' sums, until the assignment is stable.
func groupComponents(runs []*restartSummary, threads int) componentGroups {
	const maxRounds = 10
	slices.SortFunc(runs, func(a, b *restartSummary) int { return cmp.Or(cmp.Compare(a.Objective, b.Objective), a.Start-b.Start) })
	g := componentGroups{runs: runs, dots: make([][][]float64, len(runs))}
	sums := runs[0].Components
	for round := 0; ; round++ {
		groups := make([][]int, len(runs))
		parallel.For(threads, len(runs), func(r int) {
			g.dots[r] = computeDotProducts(runs[r].Components, sums)
			groups[r] = solveWideAssignment(g.dots[r])
		})
		if round == maxRounds || slices.EqualFunc(groups, g.groups, slices.Equal) {
			g.sortByShare()
			return g
		}
		g.groups = groups
		sums = g.sumComponents(len(runs))
	}
}

// sumComponents returns the sum of each group's components over the best count restarts.
func (g componentGroups) sumComponents(count int) (sums vectors) {
	for _, unit := range g.runs[0].Components {
		sums = append(sums, make([]float32, len(unit)))
	}
	for r, run := range g.runs[:count] {
		for c, unit := range run.Components {
			blas.Saxpy(len(unit), 1, unit, 1, sums[g.groups[r][c]], 1)
		}
	}
	return sums
}

// countBetterHalf returns the number of restarts that form the consensus components.
func (g componentGroups) countBetterHalf() int { return (len(g.runs) + 1) / 2 }

// computeMeans returns each group's mean of a per-component value, over the better half of the restarts.
func (g componentGroups) computeMeans(getValues func(*restartSummary) []float64) []float64 {
	means := make([]float64, len(g.groups[0]))
	for r, run := range g.runs[:g.countBetterHalf()] {
		for c, v := range getValues(run) {
			means[g.groups[r][c]] += v / float64(g.countBetterHalf())
		}
	}
	return means
}

// sortByShare renumbers the groups by descending share.
func (g componentGroups) sortByShare() {
	shares := g.computeMeans(func(r *restartSummary) []float64 { return r.Shares })
	order := index.All(len(shares))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(shares[b], shares[a]) })
	for r, groups := range g.groups {
		for c, old := range groups {
			dots := slices.Clone(g.dots[r][c])
			for to, from := range order {
				if g.dots[r][c][to] = dots[from]; from == old {
					groups[c] = to
				}
			}
		}
	}
}

// computeSilhouettes returns each group's mean silhouette under the cosine distance. The mean distance to a group follows from the dot
// product with the group's sum.
func (g componentGroups) computeSilhouettes() []float64 {
	k, count := len(g.groups[0]), float64(len(g.runs))
	if k == 1 {
		return []float64{math.NaN()}
	}
	means := make([]float64, k)
	for r, groups := range g.groups {
		for c, groupIndex := range groups {
			if g.runs[r].Lengths[c] == 0 { // the component is zero
				continue
			}
			dots := slices.Clone(g.dots[r][c])
			inside := max(1-(dots[groupIndex]-1)/(count-1), 0)
			dots[groupIndex] = 0
			// Smaller distances are rounding error.
			const minDistance = 1e-4
			outside := max(1-floats.Max(dots)/count, 0)
			means[groupIndex] += (outside - inside) / max(outside, inside, minDistance) / count
		}
	}
	return means
}

// computeConsensusComponents returns each group's mean over the better half of the restarts, in row-major order.
func (g componentGroups) computeConsensusComponents() (values []float64) {
	lengths := g.computeMeans(func(r *restartSummary) []float64 { return r.Lengths })
	for c, sum := range g.sumComponents(g.countBetterHalf()) {
		for _, v := range sum {
			values = append(values, float64(v)*lengths[c]/float64(g.countBetterHalf()))
		}
	}
	return values
}

// listLabels returns the group that each restart assigns to each sample, with a row for each sample.
func (g componentGroups) listLabels() [][]uint16 {
	samples, count := len(g.runs[0].Labels), len(g.runs)
	all, rows := make([]uint16, samples*count), make([][]uint16, samples)
	for i := range rows {
		rows[i] = all[i*count:][:count]
		for r, run := range g.runs {
			if rows[i][r] = run.Labels[i]; run.Labels[i] != unlabelled {
				rows[i][r] = uint16(g.groups[r][run.Labels[i]])
			}
		}
	}
	return rows
}
