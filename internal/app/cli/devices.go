package cli

import (
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v2"

	"betanmf/cpu"
	"betanmf/gpu"
	"betanmf/internal/inputerror"
	"betanmf/internal/memory"
	"betanmf/internal/parallel"
)

func newDevicesCommand() *cli.Command {
	return &cli.Command{
		Name:      "devices",
		Usage:     "list the processors that a fit can run on",
		UsageText: "betanmf devices [--json]",
		Flags:     []cli.Flag{newJSONFlag("print JSON")},
		Action:    runDevices,
	}
}

// deviceListing is the JSON output of the command devices.
type deviceListing struct {
	CPU       string     `json:"cpu"`
	Threads   int        `json:"threads"`
	CUDABuild bool       `json:"cuda_build"`
	GPUs      []gpu.Info `json:"gpus"`
	// GPUError says why GPUs is empty.
	GPUError string `json:"gpu_error,omitempty"`
}

func runDevices(c *cli.Context) error {
	if c.NArg() > 0 {
		return inputerror.Errorf("devices takes no input; leave out %q", c.Args().First())
	}
	gpus, err := gpu.Devices()
	d := deviceListing{CPU: cpu.Name(), Threads: parallel.Threads(0), CUDABuild: gpu.Built, GPUs: append([]gpu.Info{}, gpus...)}
	if err != nil {
		d.GPUError = err.Error()
	}
	if errors.Is(err, gpu.ErrNoDevice) && !gpu.Built {
		d.GPUError += ", and this build is for the CPU alone (`make cuda` builds for both)"
	}
	if c.Bool("json") {
		return printJSON(c.App.Writer, d)
	}
	table := [][]string{{"CPU", d.CPU + ", " + english.Plural(d.Threads, "thread", "")}}
	for i, g := range gpus {
		table = append(table, []string{fmt.Sprint("GPU ", i), fmt.Sprintf("%s, %s, compute capability %d.%d, %d multiprocessors",
			g.Name, memory.Format(float64(g.Memory)), g.Capability/10, g.Capability%10, g.Multiprocessors)})
	}
	if err != nil {
		table = append(table, []string{"GPU", d.GPUError})
	}
	printTable(c.App.Writer, table)
	return nil
}
