package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v2"

	"betanmf/datasets"
	"betanmf/internal/atomicfile"
	"betanmf/internal/index"
	"betanmf/internal/inputerror"
	"betanmf/internal/source"
	"betanmf/matio"
	"betanmf/pipeline"
)

const categoryGenerator = "Generators"

// newGeneratorFlags returns a flag for each field of datasets.Params.
func newGeneratorFlags() (flags []cli.Flag) {
	for _, f := range [][3]string{
		{"rows", "`N` rows", "as listed"}, {"cols", "`N` columns", "as listed"}, {"rank", "plant `K` components", "5"},
		{"total", "counts that add up to about `N`", "200 a row"}, {"bandwidth", "`K` diagonals on each side of the main one", "20"},
	} {
		flags = append(flags, &cli.IntFlag{Name: f[0], Usage: f[1], DefaultText: f[2], Category: categoryGenerator})
	}
	for _, f := range [][3]string{
		{"level", "the noise's deviation, as a `FRACTION` of the mean", "0.2"}, {"mean", "the expected `VALUE` of an entry", "20"},
		{"dominance", "the diagonal over the rest of its row, `D`", "1"},
	} {
		flags = append(flags, &cli.Float64Flag{Name: f[0], Usage: f[1], DefaultText: f[2], Category: categoryGenerator})
	}
	return append(flags, &cli.Uint64Flag{Name: "seed", Usage: "`SEED` of the random numbers", Category: categoryGenerator})
}

func newDatasetsCommand() *cli.Command {
	return &cli.Command{
		Name:      "datasets",
		Usage:     "list, describe, generate or download the matrices of dataset:NAME",
		UsageText: "betanmf datasets [NAME] [--json]\nbetanmf datasets generate NAME -o FILE [flags]\nbetanmf datasets fetch NAME...",
		Description: "A public set is looked for in $BETANMF_DATA, then in the user's cache, and is then downloaded\n" +
			"and checked. fetch does that, and prints the paths. BETANMF_MIRROR=off forbids downloads.",
		Flags: slices.Concat(newGeneratorFlags(), selectFlags("precision", "threads"),
			newOutputFlags("generate `FILE`: .csv, .tsv, .npy, .mtx or, for a sound, .wav", "NAME.csv", "the file if it exists"), []cli.Flag{newJSONFlag("print JSON")}),
		Action: runDatasets,
	}
}

func runDatasets(c *cli.Context) error {
	verb, names := "", c.Args().Slice()
	if slices.Contains([]string{"list", "generate", "fetch"}, c.Args().First()) {
		verb, names = names[0], names[1:]
	}
	var sets []datasets.Dataset
	for _, name := range names {
		d, err := datasets.Find(strings.TrimPrefix(name, source.DatasetPrefix))
		if err != nil {
			return err
		}
		sets = append(sets, d)
	}
	for _, flag := range append(listGivenGeneratorFlags(c), "output") {
		if verb != "generate" && isSet(c, flag) {
			return inputerror.Errorf("--%s is for betanmf datasets generate NAME", flag)
		}
	}
	switch {
	case verb == "generate" && len(sets) == 1:
		return generateDataset(c, sets[0])
	case verb == "fetch" && len(sets) > 0:
		return fetchDatasets(c, sets)
	case verb == "generate" || verb == "fetch":
		return inputerror.Errorf("%s was given %s; the usage is:\n%s", verb, english.Plural(len(sets), "name", ""), c.Command.UsageText)
	}
	return listDatasets(c, sets)
}

func listGivenGeneratorFlags(c *cli.Context) (names []string) {
	for _, flag := range newGeneratorFlags() {
		if name := getFlagName(flag); isSet(c, name) {
			names = append(names, name)
		}
	}
	return names
}

// datasetListing is the JSON record of a data set.
type datasetListing struct {
	datasets.Dataset
	Status string   `json:"status"`
	URLs   []string `json:"urls,omitempty"`
}

// listDatasets describes the given sets, or else lists all.
func listDatasets(c *cli.Context, sets []datasets.Dataset) error {
	isOverview, store := len(sets) == 0, datasets.UserStore()
	if isOverview {
		sets = datasets.All()
	}
	var all []datasetListing
	table := [][]string{{"Name", "Shape", "Status", "What it is"}}
	for _, d := range sets {
		l, size := datasetListing{Dataset: d}, uint64(0)
		for _, f := range d.Files {
			if size += uint64(f.Bytes); !f.Converted() {
				l.URLs = append(l.URLs, f.URL(cmp.Or(store.Mirror, datasets.DefaultMirror)))
			}
		}
		switch {
		case d.Generated():
			l.Status = "generated"
		case store.Has(d):
			l.Status = "at hand"
		case l.URLs == nil:
			l.Status = "to supply by hand"
		default:
			l.Status = "to download, " + humanize.Bytes(size)
		}
		all, table = append(all, l), append(table, []string{d.Name, fmt.Sprintf("%d×%d", d.Rows, d.Cols), l.Status, d.Description})
	}
	switch {
	case c.Bool("json"):
		return printJSON(c.App.Writer, map[string]any{"datasets": all})
	case isOverview:
		printTable(c.App.Writer, table)
		printf(c.App.Writer, "\nUse one as dataset:NAME. betanmf datasets NAME gives its citation, terms, URL and checksum.\n")
		return nil
	}
	for i, l := range all {
		printf(c.App.Writer, "%s", strings.Repeat("\n", min(i, 1)))
		printTable(c.App.Writer, l.buildTable())
	}
	return nil
}

func (l datasetListing) buildTable() [][]string {
	rows := [][]string{
		{"Name", l.Name}, {"What it is", l.Description}, {"Shape", fmt.Sprintf("%d×%d, with the samples in %s", l.Rows, l.Cols, index.Axis(l.SamplesInColumns))},
		{"Status", l.Status}, {"Citation", l.Citation}, {"Terms", l.Terms},
	}
	if l.Takes != nil {
		rows = append(rows, []string{"Flags", "--" + strings.Join(l.Takes, ", --")})
	}
	for i, f := range l.Files {
		source := []string{"  Made from", f.Recipe}
		if !f.Converted() {
			source = []string{"  URL", l.URLs[i]}
		}
		rows = append(rows, []string{"File", f.Path}, source, []string{"  SHA-256", f.SHA256})
	}
	return slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })
}

func generateDataset(c *cli.Context, d datasets.Dataset) error {
	for _, flag := range listGivenGeneratorFlags(c) {
		// Every generator accepts --seed, even a deterministic one.
		if v := c.Float64(flag); flag != "seed" && !slices.Contains(d.Takes, flag) {
			return inputerror.Errorf("%s does not take --%s; betanmf datasets %[1]s lists what it does", d.Name, flag)
		} else if flag != "seed" && !(v > 0 && v <= math.MaxFloat64) {
			return inputerror.Errorf("--%s is %v; it must be a positive number", flag, v)
		}
	}
	var config pipeline.Config
	if err := config.Set("precision", c.String("precision")); err != nil {
		return err
	}
	path := cmp.Or(c.String("output"), d.Name+".csv")
	if err := atomicfile.Check(path, c.Bool("force")); err != nil {
		return err
	}
	err := d.WriteFile(c.Context, path, datasets.Params{
		Rows: c.Int("rows"), Cols: c.Int("cols"), Rank: c.Int("rank"), Level: c.Float64("level"), Mean: c.Float64("mean"),
		Total: c.Int("total"), Bandwidth: c.Int("bandwidth"), Dominance: c.Float64("dominance"), Seed: c.Uint64("seed"),
	}, matio.Options{Precision: config.Fit.Precision, Threads: c.Int("threads")})
	if err != nil && c.Err() != nil {
		return source.ErrNothingWritten
	} else if err != nil {
		return err
	}
	return printPaths(c, []string{path})
}

func fetchDatasets(c *cli.Context, sets []datasets.Dataset) error {
	var all []string
	for _, d := range sets {
		if d.Generated() {
			return inputerror.Errorf("%s has no file to fetch; write one with betanmf datasets generate %[1]s", d.Name)
		}
		store, clearProgress := newUserStore(c)
		paths, err := store.Fetch(c.Context, d)
		if clearProgress(); c.Err() != nil {
			return fmt.Errorf("%w; the files that were complete are in the cache", source.ErrInterrupted)
		} else if err != nil {
			return err
		}
		all = append(all, paths...)
	}
	return printPaths(c, all)
}

func printPaths(c *cli.Context, paths []string) error {
	if c.Bool("json") {
		return printJSON(c.App.Writer, map[string]any{"files": paths})
	}
	printf(c.App.Writer, "%s\n", strings.Join(paths, "\n"))
	return nil
}

// newUserStore returns the user's data set store, which prints each download and its progress. clearProgress erases the bar.
func newUserStore(c *cli.Context) (store datasets.Store, clearProgress func()) {
	store = datasets.UserStore()
	bar, startTime := new(progressBar), time.Now()
	store.Progress = func(f datasets.File, bytes int64) {
		size := humanize.Bytes(uint64(f.Bytes))
		switch {
		case bytes == 0:
			bar, startTime = newProgressBar(c), time.Now()
			printf(c.App.ErrWriter, "Downloading %s (%s) to %s\n", f.URL(store.Mirror), size, store.Cache)
		case bytes < f.Bytes:
			bar.draw(time.Since(startTime), float64(bytes)/float64(f.Bytes), humanize.Bytes(uint64(bytes))+" of "+size)
		default:
			bar.clear()
		}
	}
	return store, func() { bar.clear() }
}
