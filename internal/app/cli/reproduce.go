package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"betanmf/datasets"
	"betanmf/internal/app/experiments"
	"betanmf/internal/inputerror"
	"betanmf/internal/outputdir"
	"betanmf/internal/source"
	"betanmf/nmf"
)

// unfinishedSuffix is appended to the directory of an unfinished run, if that directory holds a finished result.
const unfinishedSuffix = ".unfinished"

func newReproduceCommand() *cli.Command {
	return &cli.Command{
		Name:      experiments.Command,
		Usage:     "repeat the experiments of the field's papers, and test their claims",
		UsageText: "betanmf reproduce [NAME...|all] [flags]",
		Description: "Without a name, it lists the experiments. A named one downloads the data that it lacks.\n" +
			"all runs those whose data is available locally, and names the rest; --quick alone means all.\n" +
			"A claim that is not reproduced is a result: the exit code is still 0.",
		Flags: slices.Concat(selectFlags("seed", "device", "threads"), newDirectoryFlags("NAME.reproduce"), []cli.Flag{
			newSwitchFlag(categoryFit, "quick", "use fewer restarts and iterations, and smaller sizes"),
			newSwitchFlag(categoryOutput, "markdown", "write one README.md instead of the HTML pages"),
			newJSONFlag("print run.json instead of the verdicts"),
		}),
		Action: runReproduce,
	}
}

func runReproduce(c *cli.Context) error {
	names := c.Args().Slice()
	if len(names) == 0 && !c.Bool("quick") {
		return listExperiments(c)
	}
	list, stem := experiments.All(), "all"
	all := len(names) == 0 || len(names) == 1 && strings.EqualFold(names[0], stem)
	if !all {
		list = nil
		for _, name := range names {
			e, err := experiments.Find(name)
			if err != nil {
				return err
			}
			if slices.ContainsFunc(list, func(other experiments.Experiment) bool { return other.Name == e.Name }) {
				return inputerror.Errorf("%s is named twice", e.Name)
			}
			list = append(list, e)
		}
		if stem = "papers"; len(list) == 1 {
			stem = list[0].Name
		}
	}
	target := outputdir.Target{Dir: cmp.Or(c.String("output"), stem+"."+experiments.Command), Force: c.Bool("force"), Version: c.App.Version}
	unlock, err := outputdir.Lock(target.Dir)
	if err != nil {
		return err
	}
	defer unlock()
	if err := target.Probe(experiments.Command); err != nil {
		return err
	}

	isVerbose := !c.Bool("quiet") && !c.Bool("json")
	store, clearDownload := newUserStore(c)
	bar, startTime := newProgressBar(c), time.Now()
	out, failure := experiments.Run(c.Context, list, experiments.Options{
		Device: nmf.Device(getKeyword(c, "device")), Threads: c.Int("threads"), Quick: c.Bool("quick"), Seed: c.Uint64("seed"), Store: store, LocalDataOnly: all,
		Progress: func(name string, fraction float64) { bar.draw(time.Since(startTime), fraction, name) },
		Done: func(r *experiments.Result) {
			bar.clear()
			printResult(c, r, isVerbose)
			bar, startTime = newProgressBar(c), time.Now()
		},
	})
	clearDownload()
	bar.clear()
	if out == nil || len(out.Results) == 0 {
		if c.Err() != nil {
			return source.ErrNothingWritten
		}
		return failure
	}
	for _, s := range out.Skipped {
		printf(c.App.ErrWriter, "%s was not run: %s\n", s.Name, s.Reason)
	}
	record, page, err := out.Save(target, c.Bool("markdown"))
	if errors.Is(err, outputdir.ErrFinishedResult) {
		printf(c.App.ErrWriter, "Note: this run is unfinished, so %s.\n", escapeControls(err.Error(), ""))
		target.Dir = source.ResolveDirectoryName(target.Dir) + unfinishedSuffix
		record, page, err = out.Save(target, c.Bool("markdown"))
	}
	switch {
	case err != nil:
		return errors.Join(failure, err)
	case c.Bool("json"):
		err = printJSON(c.App.Writer, record)
	case isVerbose:
		printf(c.App.Writer, "%s, in %.1f s on %s.\nOpen %s\n", experiments.SummarizeClaims(out.Claims), out.Seconds, out.Hardware, filepath.Join(target.Dir, page))
	}
	if c.Err() != nil {
		return fmt.Errorf("%w; %s", source.ErrInterrupted, "the experiments that had finished are in "+target.Dir)
	}
	return errors.Join(failure, err)
}

func printResult(c *cli.Context, r *experiments.Result, isVerbose bool) {
	if !isVerbose {
		return
	}
	printf(c.App.Writer, "%s: %s (%.1f s)\n", r.Name, r.Title, r.Seconds)
	for _, claim := range r.Claims {
		verdict := claim.Verdict()
		if !claim.Holds {
			verdict = strings.ToUpper(verdict)
		}
		printf(c.App.Writer, "  %-14s  %s\n  %14s  Measured: %s\n", verdict, claim.Claim, "", claim.Measured)
	}
	for _, note := range r.Notes {
		printf(c.App.Writer, "  Note: %s\n", note)
	}
	printf(c.App.Writer, "\n")
}

func listExperiments(c *cli.Context) error {
	if c.Bool("json") {
		return printJSON(c.App.Writer, map[string]any{"experiments": experiments.All()})
	}
	table := [][]string{{"Name", "Data", "What it tests"}}
	for _, e := range experiments.All() {
		data := cmp.Or(strings.Join(e.Needs, ", "), "generated")
		if len(e.ListMissingData(datasets.UserStore())) > 0 {
			data = fmt.Sprintf("%s, to download", data)
		}
		table = append(table, []string{e.Name, data, e.Title})
	}
	printTable(c.App.Writer, table)
	printf(c.App.Writer, "\nRun one with betanmf reproduce NAME, or all whose data is available locally with betanmf reproduce all.\n")
	return nil
}
