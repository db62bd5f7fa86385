package flags

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/torch"
)

// Device is --device.
func Device() cli.Flag {
	return &cli.StringFlag{Name: "device", Value: "auto", Usage: "`DEVICE`: auto, cpu, cuda or cuda:N"}
}

// AddGPU gives every command that takes a device the options of a GPU.
func AddGPU(commands []*cli.Command) {
	for _, command := range commands {
		if slices.ContainsFunc(command.Flags, func(f cli.Flag) bool { return f.Names()[0] == "device" }) {
			command.Flags = append(command.Flags,
				inherited("deterministic", "ADVGAP_DETERMINISTIC", "on a GPU, use cuDNN's repeatable kernels, not its fastest"),
				inherited("cuda-graphs", "ADVGAP_CUDA_GRAPHS", "replay attacks and training steps as CUDA graphs (untried on a GPU)"))
		}
		AddGPU(command.Subcommands)
	}
}

// inherited is a toggle that reaches workers and Slurm's jobs through the environment.
func inherited(name, variable, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, EnvVars: []string{variable}, DisableDefaultText: true,
		Action: func(_ *cli.Context, on bool) error { return os.Setenv(variable, strconv.FormatBool(on)) }}
}

// ChosenDevice returns the device that --device names.
func ChosenDevice(c *cli.Context) (torch.Device, error) { return FindDevice(c, c.String("device")) }

// FindDevice returns a named device, with the options of the command line.
func FindDevice(c *cli.Context, name string) (torch.Device, error) {
	on, err := torch.FindDevice(strings.TrimSpace(name))
	if err != nil {
		return on, err
	}
	return on.With(GPUOptions(c))
}

// GPUOptions is what the flags of [AddGPU] say.
func GPUOptions(c *cli.Context) torch.GPUOptions {
	return torch.GPUOptions{Deterministic: c.Bool("deterministic"), Graphs: c.Bool("cuda-graphs")}
}
