package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"betanmf/internal/memory"
	"betanmf/internal/outputdir"
	"betanmf/matrix"
	"betanmf/nmf"
	"betanmf/pipeline"
)

// previewSize is the number of rows and of columns in a preview.
const previewSize = 5

func newInfoCommand() *cli.Command {
	return &cli.Command{
		Name:        "info",
		Usage:       "show how an input is read, and what it holds",
		UsageText:   "betanmf info INPUT [-k K] [flags]",
		Description: inputHelp,
		Flags: slices.Concat([]cli.Flag{
			&cli.IntFlag{Name: "k", Usage: "also print the SVD floor: the minimum relative error at rank `K`", DefaultText: "none", Category: categoryFit},
			newJSONFlag("print JSON"),
		}, selectFlags("device", "storage", "precision", "threads", "transpose", "samples", "normalize", "top-variable", "negatives"), newReaderFlags()),
		Action: runInfo,
	}
}

// inputInfo is the JSON output of the command info. The statistics cover the finite entries.
type inputInfo struct {
	Input        outputdir.Source `json:"input"`
	Shape        [2]int           `json:"shape"`
	Precision    string           `json:"precision"`
	MemoryBytes  int              `json:"memory_bytes"`
	ReadSeconds  float64          `json:"read_seconds"`
	Sparse       bool             `json:"sparse"`
	Samples      nmf.Axis         `json:"samples"`
	RowLabels    bool             `json:"row_labels"`
	ColumnLabels bool             `json:"column_labels"`
	Min          outputdir.Number `json:"min"`
	Max          outputdir.Number `json:"max"`
	Mean         outputdir.Number `json:"mean"`
	Zeros        int              `json:"zeros"`
	Negatives    int              `json:"negatives"`
	Missing      int              `json:"missing"`
	Infinite     int              `json:"infinite"`
	// Under -k, one of these is set: the SVD floor, or the reason why it is undefined.
	SVDFloor      *outputdir.Number `json:"svd_floor,omitempty"`
	SVDFloorError string            `json:"svd_floor_error,omitempty"`
}

func runInfo(c *cli.Context) error {
	name, err := getOnlyOperand(c)
	if err != nil {
		return err
	}
	config, clearDownload, err := newConfig(c, pipeline.Fit, name)
	if err != nil {
		return err
	}
	options, rank := config.Fit, 1
	if isSet(c, "k") {
		rank = config.K
	}
	if err := options.Check(rank); err != nil {
		return err
	}
	startTime := time.Now()
	in, err := pipeline.ReadInput(c.Context, config)
	if clearDownload(); err != nil {
		return err
	}
	defer in.Close()
	readTime := time.Since(startTime)
	name, options.Samples, options.InPlace = in.Record.Name, in.Samples, true
	x, s := in.X, in.X.Summarize(options.Threads)
	m, n := x.Dims()
	rowLabels, colLabels := x.Labels()
	sparse, _ := matrix.Form(x)
	maxValue, sum := s.Max, s.Sum
	if s.Negatives.Count > 0 || math.IsInf(s.Min, 1) { // the summary covers only the positive entries
		maxValue, sum = computeMaxAndSum(x)
	}
	if err := matrix.Err(x); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	f := inputInfo{
		Input: in.Record, Shape: [2]int{m, n}, Precision: x.Precision().String(), MemoryBytes: x.Bytes(), ReadSeconds: readTime.Seconds(), Sparse: sparse, Samples: options.Samples,
		RowLabels: rowLabels != nil, ColumnLabels: colLabels != nil,
		Min: outputdir.Number(s.Min), Max: outputdir.Number(maxValue), Mean: outputdir.Number(sum / float64(m*n-s.NaNs.Count-s.Infinities.Count)),
		Zeros: s.Zeros.Count, Negatives: s.Negatives.Count, Missing: s.NaNs.Count, Infinite: s.Infinities.Count,
	}
	formatCount := func(t matrix.EntryCount) string {
		if t.Count == 0 {
			return "none"
		}
		return fmt.Sprintf("%d (%.3g%%), first at %s", t.Count, 100*float64(t.Count)/float64(m*n), x.FormatIndex(t.First))
	}
	values := "none is finite"
	if !math.IsInf(s.Min, 1) {
		values = fmt.Sprintf("from %.7g to %.7g, with mean %.7g", f.Min, f.Max, f.Mean)
	}
	table, preview := [][]string{
		{"Input", name}, {"Read as", in.Record.Account},
		{"Memory", memory.Format(float64(x.Bytes())) + " in " + f.Precision + map[bool]string{true: ", sparse"}[sparse]},
		{"Samples", "in " + string(f.Samples)}, {"Values", values},
		{"Zeros", formatCount(s.Zeros)}, {"Negative", formatCount(s.Negatives)}, {"Missing", formatCount(s.NaNs)}, {"Infinite", formatCount(s.Infinities)},
	}, buildPreview(x)
	if isSet(c, "k") {
		line, err := f.computeSVDFloor(c, x, options) // last, since it may change x
		if err != nil {
			return err
		}
		table = append(table, []string{"SVD floor", line})
	}
	if c.Bool("json") {
		return printJSON(c.App.Writer, f)
	}
	printTable(c.App.Writer, table)
	printf(c.App.Writer, "\n")
	printTable(c.App.Writer, preview)
	return nil
}

// computeSVDFloor sets the SVD floor, and returns its description.
func (f *inputInfo) computeSVDFloor(c *cli.Context, x matrix.Matrix, o nmf.Options) (string, error) {
	floor, err := nmf.SVDFloor(c.Context, x, c.Int("k"), o)
	switch {
	case c.Err() != nil:
		return "", fmt.Errorf("%w; nothing was printed", pipeline.ErrInterrupted)
	case errors.Is(err, nmf.ErrInput):
		f.SVDFloorError = err.Error()
		return "none: " + f.SVDFloorError, nil
	}
	f.SVDFloor = new(outputdir.Number(floor))
	return fmt.Sprintf("%.4g: no fit of rank %d has a lower relative error", floor, c.Int("k")), err
}

// computeMaxAndSum returns the maximum and the sum of the finite entries. matrix.Err(x) reports a read error.
func computeMaxAndSum(x matrix.Matrix) (maxValue, sum float64) {
	maxValue = math.Inf(-1)
	add := func(_, _ int, v float64) {
		if matrix.Finite(v) {
			maxValue, sum = max(maxValue, v), sum+v
		}
	}
	m, n := x.Dims()
	switch x := x.(type) {
	case *matrix.Blocks:
		x.Fail(x.Each(0, func(block matrix.Matrix, _ int) {
			blockMax, blockSum := computeMaxAndSum(block)
			maxValue, sum = max(maxValue, blockMax), sum+blockSum
		}))
	case *matrix.Sparse:
		if x.Each(add); x.Stored() < m*n {
			add(0, 0, 0)
		}
	default:
		for at := range m * n {
			add(0, 0, x.At(at/n, at%n))
		}
	}
	return maxValue, sum
}

// buildPreview returns the top left corner of x, with its labels.
func buildPreview(x matrix.Matrix) [][]string {
	m, n := x.Dims()
	rowLabels, colLabels := x.Labels()
	table := [][]string{{""}}
	for j := range min(n, previewSize) {
		table[0] = append(table[0], formatLabel(colLabels, j))
	}
	if n > previewSize {
		table[0] = append(table[0], "…")
	}
	for i := range min(m, previewSize) {
		row := []string{formatLabel(rowLabels, i)}
		for j := range min(n, previewSize) {
			row = append(row, strings.Replace(strconv.FormatFloat(x.At(i, j), 'g', 7, 64), "NaN", "NA", 1))
		}
		table = append(table, row)
	}
	if m > previewSize {
		table = append(table, []string{"…"})
	}
	return table
}
