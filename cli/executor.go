package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/plugin"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/slurm"
	"github.com/advgap/advgap/torch"
)

// workerCommand is the child process that does a run's jobs on one device.
func workerCommand() *cli.Command {
	return &cli.Command{
		Name:   "worker",
		Hidden: true,
		Flags:  []cli.Flag{flags.Device()},
		Action: func(c *cli.Context) error {
			return run.Serve(c.Context, c.String("device"), flags.GPUOptions(c), os.Stdin, os.Stdout)
		},
	}
}

// taskCommand is what a task of a Slurm array runs.
func taskCommand() *cli.Command {
	return &cli.Command{
		Name:      "task",
		Hidden:    true,
		ArgsUsage: "DIR JOB",
		Flags:     []cli.Flag{flags.Device()},
		Action: onRun(func(c *cli.Context, planned *run.Run) error {
			program, err := executable()
			if err != nil {
				return err
			}
			// The worker looks for the device, so that a missing one is the job's recorded failure.
			return planned.Dispatch(c.Context, [][]string{{program, "worker", "--device", c.String("device")}}, c.Args().Get(1))
		}),
	}
}

// workers returns a worker's command line for each device that --device lists.
func workers(c *cli.Context, devices []string) (commands [][]string, err error) {
	program, err := executable()
	if err != nil {
		return nil, err
	}
	for _, name := range deviceNames(devices, torch.Library().GPUs) {
		on, err := flags.FindDevice(c, name)
		if err != nil {
			return nil, err
		}
		commands = append(commands, []string{program, "worker", "--device", on.String()})
	}
	return commands, nil
}

func deviceNames(given []string, gpus int) (devices []string) {
	list := cmp.Or(strings.Join(slices.Compact(given), ","), "auto")
	if !strings.EqualFold(list, "auto") || gpus == 0 {
		return strings.Split(list, ",")
	}
	for gpu := range gpus {
		devices = append(devices, fmt.Sprintf("cuda:%d", gpu))
	}
	return devices
}

// runLocally does a run's jobs on this machine, and writes its report.
func runLocally(c *cli.Context, planned *run.Run, devices []string, then reported) error {
	commands, err := workers(c, devices)
	if err != nil {
		return err
	}
	if err := planned.Prepare(c.Context); err != nil {
		return err
	}
	plugin.Stop()        // Each worker has its own Python, and this one may hold a GPU.
	debug.FreeOSMemory() // of the data that was read to check the study
	return holding(c, planned, func() error { return conclude(c, planned, planned.Dispatch(c.Context, commands), then) })
}

// submit hands a run's jobs to Slurm. It reports whether any is left to do.
func submit(c *cli.Context, planned *run.Run) (pending bool, err error) {
	if c.IsSet("device") {
		return false, fault.Newf("--device has no effect with --executor slurm; set slurm.gpus to 0 or 1")
	}
	if gpus := planned.Plan.Study.Slurm.GPUs; gpus != "" && gpus != "0" && !torch.Library().CUDA {
		return false, fault.Newf("the jobs ask for a GPU, but this libtorch is a CPU build; build again with LIBTORCH_CUDA=1 ./build.sh, or set slurm.gpus to 0")
	}
	program, err := executable()
	if err != nil {
		return false, err
	}
	queued, err := slurm.Submit(c.Context, planned, program)
	if err != nil || queued.ReportJob == "" {
		return false, err
	}
	if planned.Plan.Study.Slurm.GPUs == "" {
		warn(c, []string{"the jobs ask for no GPU; --set slurm.gpus=1 gives each one"})
	}
	return true, show(c, queued, func(w io.Writer) {
		fmt.Fprintf(w, "Submitted %d jobs in %d arrays; %d were queued already. Slurm's job %s will write the report.\n",
			queued.Submitted, len(queued.Arrays), queued.Queued, queued.ReportJob)
		fmt.Fprintf(w, "advgap status follows the jobs in %s\n", planned.Dir)
	})
}

// executor is where a run's jobs are done.
type executor string

const onSlurm executor = "slurm"

func (e *executor) UnmarshalText(text []byte) error {
	name, err := names.Find("executor", string(text), []string{"local", string(onSlurm)})
	*e = executor(name)
	return err
}
