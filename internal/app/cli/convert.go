package cli

import (
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/pipeline"
)

func newConvertCommand() *cli.Command {
	return &cli.Command{
		Name:      "convert",
		Usage:     "write any input as .h5ad or .npy, which fit can read in blocks",
		UsageText: "betanmf convert INPUT OUTPUT [flags]",
		Description: inputHelp + "\n\nOUTPUT ends in .h5ad, which keeps labels, sparsity and the samples' axis, or in .npy,\n" +
			"which keeps none of them. The matrix need not fit in memory.",
		Flags: slices.Concat(newOutputFlags("write to `FILE`, instead of naming OUTPUT", "", "the file if it exists"), []cli.Flag{
			&cli.StringFlag{Name: "precision", Usage: "round the entries to `TYPE`: f32 or f64", DefaultText: "keep every digit", Category: categoryOutput},
		}, selectFlags("threads"), newReaderFlags()),
		Action: runConvert,
	}
}

func runConvert(c *cli.Context) error {
	names := c.Args().Slice()
	if isSet(c, "output") {
		names = append(names, c.String("output"))
	}
	if len(names) != 2 {
		return inputerror.Errorf("convert takes one input and one output, and was given %q; the usage is: %s", names, c.Command.UsageText)
	}
	name, target := names[0], names[1]
	config, clearDownload, err := newConfig(c, pipeline.Fit, name)
	if err != nil {
		return err
	}
	config.Output = target
	startTime := time.Now()
	done, err := pipeline.Convert(c.Context, config)
	switch clearDownload(); {
	case err != nil:
		return err
	case c.Bool("quiet"):
		printNotices(c, name, done.Notices)
	default:
		printTable(c.App.Writer, [][]string{
			{"Input", name + ": " + done.InputDescription},
			{"Output", target + ": " + done.OutputDescription},
			{"Size", memory.Format(float64(done.Bytes)) + ", written in " + time.Since(startTime).Round(time.Millisecond).String()},
		})
	}
	if done.LostLabels {
		printf(c.App.ErrWriter, "Note: %s has no labels; .h5ad would keep them\n", target)
	}
	if done.LostAxis {
		printf(c.App.ErrWriter, "Note: %s does not say that the samples are in columns; fit it with --samples columns\n", target)
	}
	return nil
}
