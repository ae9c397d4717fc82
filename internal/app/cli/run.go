package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"betanmf/internal/outputdir"
	"betanmf/internal/source"
	"betanmf/pipeline"
)

// This file connects the commands to package pipeline.

// applyFlags copies to config each of the flags that is set, and that is a setting of config.Command.
func applyFlags(c *cli.Context, config *pipeline.Config, flags []cli.Flag) (err error) {
	for _, flag := range flags {
		if name := getFlagName(flag); config.Command.Accepts(name) {
			for _, value := range getValues(c, name) {
				err = errors.Join(err, config.Set(name, value))
			}
		}
	}
	return err
}

// newConfig returns the Config that the command line gives, without callbacks, and a function that clears the progress of a download.
func newConfig(c *cli.Context, command pipeline.Command, input string) (_ pipeline.Config, clearDownload func(), _ error) {
	store, clearDownload := newUserStore(c)
	config := pipeline.Config{Command: command, Input: input, Version: c.App.Version, OwnsProcess: true, Stdin: c.App.Reader, Datasets: &store, Workers: getProcess(c).workers}
	err := applyFlags(c, &config, c.Command.Flags)
	return config, clearDownload, err
}

// runWithOneInput is the action of fit, compare and rank.
func runWithOneInput(c *cli.Context) (err error) {
	input := ""
	if c.NArg() > 0 || !isSet(c, "resume") {
		if input, err = getOnlyOperand(c); err != nil {
			return err
		}
	}
	return runPipeline(c, input, "")
}

// runPipeline runs the command, and prints its progress, its notes and its result.
func runPipeline(c *cli.Context, input, model string) error {
	config, clearDownload, err := newConfig(c, pipeline.Command(c.Command.Name), input)
	if err != nil {
		return err
	}
	bar := newProgressBar(c)
	config.Model, config.OnProgress = model, bar.show
	config.OnRead = func(title string, record outputdir.Source) { printSourceDescription(c, title, record) }
	config.OnNote = func(note string) { bar.clear(); printNote(c, note) }
	config.OnCheckpointError = func(err error) {
		printf(c.App.ErrWriter, "Warning: %v. Any earlier one is intact, and the run will try again; free some disk space for its result.\n", err)
	}
	result, err := pipeline.Run(c.Context, config)
	clearDownload()
	bar.clear()
	switch {
	case result == nil:
	case c.Bool("json") && result.Unfinished != nil:
		return cmp.Or(printJSON(c.App.Writer, result.Unfinished), err)
	case c.Bool("json"):
		return cmp.Or(printJSON(c.App.Writer, result.Run), err)
	case c.Bool("quiet"), result.Unfinished != nil:
	case result.Run.Selection != nil:
		printSelection(c.App.Writer, result)
	default:
		printSummary(c.App.Writer, result.Model, result.Run, result.Directory)
	}
	return err
}

func (p *progressBar) show(progress pipeline.Progress) {
	state := fmt.Sprintf("iteration %d, loss %.5e", progress.Iteration, progress.Objective)
	if progress.TotalFits > 0 {
		state = fmt.Sprintf("%d of %d fits", progress.FinishedFits, progress.TotalFits)
	}
	p.draw(progress.Elapsed, progress.Fraction, state)
}

// newReader returns the reader of a command that has no pipeline.Config.
func newReader(c *cli.Context) *source.Reader {
	store, _ := newUserStore(c)
	return &source.Reader{Stdin: c.App.Reader, Datasets: &store}
}
