package cli

import (
	"fmt"
	"io"
	"runtime"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/probe"
	"github.com/advgap/advgap/internal/version"
	"github.com/advgap/advgap/torch"
)

type diagnosis struct {
	Advgap    string            `json:"advgap"`
	Go        string            `json:"go"`
	Libtorch  torch.LibraryInfo `json:"libtorch"`
	Device    string            `json:"device"`
	Precision jobs.Precision    `json:"training_precision"`
}

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:  "doctor",
		Usage: "show the libtorch, devices, threads and precision in use, and try them",
		Description: `Examples:
   advgap doctor
   advgap doctor --device cuda:1 --json`,
		Flags: []cli.Flag{flags.Device(), flags.JSON()},
		Action: flags.Expecting("", func(c *cli.Context) error {
			on, err := flags.ChosenDevice(c)
			if err != nil {
				return err
			}
			if err := torch.Run(on, probe.Device); err != nil {
				return err
			}
			d := diagnosis{version.String(), runtime.Version(), torch.Library(), on.String(), jobs.FP32}
			if on.HasBFloat16() {
				d.Precision = jobs.BF16
			}
			return show(c, d, d.print)
		}),
	}
}

func (d diagnosis) print(w io.Writer) {
	fmt.Fprintf(w, "advgap\t%s, built with %s\n", d.Advgap, d.Go)
	build, graphs := "CPU", "left out: CUDA's headers were not found"
	if d.Libtorch.CUDA {
		build = "CUDA"
	}
	if d.Libtorch.Graphs {
		graphs = "built in"
	}
	fmt.Fprintf(w, "libtorch\t%s, %s build\n", d.Libtorch.Version, build)
	fmt.Fprintf(w, "GPUs\t%d\n", d.Libtorch.GPUs)
	if d.Libtorch.CUDA {
		fmt.Fprintf(w, "CUDA graphs\t%s\n", graphs)
	}
	fmt.Fprintf(w, "device\t%s, and a convolution works on it\n", d.Device)
	fmt.Fprintf(w, "threads\t%d (OMP_NUM_THREADS changes this)\n", d.Libtorch.Threads)
	fmt.Fprintf(w, "precision\t%s in training; fp32 in measurements\n", d.Precision)
}
