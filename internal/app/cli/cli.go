// Package cli implements the command line. It parses arguments and prints results, and other packages do the work.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"betanmf/cluster"
	"betanmf/internal/inputerror"
	"betanmf/pipeline"
)

// The exit codes.
const (
	exitDone        = 0
	exitFailed      = 1
	exitBadInput    = 2
	exitInterrupted = 130
)

// Main runs the command of this process, and returns its exit code.
func Main() int {
	if len(os.Args) > 1 && os.Args[1] == completeRequest { // before MPI starts, since a shell inside an MPI job is not one of its processes
		return printCompletions(os.Stdout, os.Args[2:])
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once, but only after one second, because wrappers such as timeout deliver a signal twice.
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) })
	warnIfMPIIsMissing(os.Stderr)
	switch job, err := cluster.Join(); {
	case err != nil:
		return reportError(os.Stderr, err)
	case job != nil:
		return runMPIProcess(ctx, job)
	}
	return Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// Run runs the command with the given arguments, and returns its exit code. Cancelling ctx interrupts it.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return new(process).run(ctx, args, stdin, stdout, stderr)
}

// process is the state that the commands share.
type process struct {
	workers *pipeline.Workers // nil without MPI
}

func getProcess(c *cli.Context) *process { return c.App.Metadata[""].(*process) }

func (p *process) run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	out := &escapingWriter{w: stdout}
	app := p.newApp(stdin, out, &escapingWriter{w: stderr})
	args, err := moveFlagsFirst(app, insertDefaultSolvers(args))
	if err == nil {
		err = app.RunContext(ctx, append([]string{app.Name}, args...))
	}
	if err == nil && out.err != nil {
		err = fmt.Errorf("cannot print the result: %w", out.err)
	}
	if p.workers != nil {
		err = cmp.Or(err, p.workers.Release())
	}
	if err == nil {
		return exitDone
	}
	return reportError(app.ErrWriter, err)
}

// reportError prints an error, and returns its exit code.
func reportError(w io.Writer, err error) int {
	if errors.Is(err, pipeline.ErrInterrupted) {
		printf(w, "betanmf: %s\n", escapeControls(err.Error(), ""))
		return exitInterrupted
	}
	printf(w, "betanmf: %v\n", err)
	if _, isUnknownTopic := errors.AsType[cli.ExitCoder](err); isUnknownTopic || errors.Is(err, inputerror.ErrInput) {
		return exitBadInput
	}
	return exitFailed
}

func (p *process) newApp(stdin io.Reader, stdout, stderr io.Writer) *cli.App {
	app := &cli.App{
		Reader:                    stdin,
		Writer:                    stdout,
		ErrWriter:                 stderr,
		Metadata:                  map[string]any{"": p},
		Name:                      "betanmf",
		Usage:                     "nonnegative matrix factorization under any β-divergence, on a GPU or the CPU",
		UsageText:                 "betanmf fit INPUT -k K [flags]\nbetanmf transform DIR INPUT [flags]\nbetanmf match DIR REFERENCE [flags]\nbetanmf samples DIR [--groups FILE]\nbetanmf compare INPUT -k K [flags]\nbetanmf rank INPUT -k 2..8 [flags]\nbetanmf convert INPUT OUTPUT [flags]\nbetanmf solve A [B] [flags]\nbetanmf COMMAND --help",
		Version:                   getVersion(),
		Commands:                  []*cli.Command{newFitCommand(), newTransformCommand(), newMatchCommand(), newSamplesCommand(), newCompareCommand(), newRankCommand(), newConvertCommand(), newReproduceCommand(), newSolveCommand(), newInfoCommand(), newDatasetsCommand(), newDevicesCommand(), newCompletionCommand()},
		DisableSliceFlagSeparator: true, // a column's name may hold a comma
		ExitErrHandler:            func(*cli.Context, error) {},
		OnUsageError:              wrapUsageError,
		Action:                    runWithoutCommand,
	}
	for _, c := range app.Commands {
		c.OnUsageError, c.HideHelpCommand, c.Before = wrapUsageError, true, rejectUnderMPI
	}
	return app
}

func runWithoutCommand(c *cli.Context) error {
	if c.NArg() == 0 {
		return cli.ShowAppHelp(c)
	}
	return inputerror.Errorf("unknown command %q; the commands are fit, transform, match, samples, compare, rank, convert, reproduce, solve, info, datasets, devices and completion, as in: betanmf fit data.csv -k 5", c.Args().First())
}

func wrapUsageError(c *cli.Context, err error, _ bool) error {
	return inputerror.Errorf("%w; see %s --help", err, c.Command.HelpName)
}
