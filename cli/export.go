package cli

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/pymodule"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

type exportResult struct {
	StateDict     string               `json:"state_dict"`
	Module        string               `json:"module,omitempty"`
	Normalization models.Normalization `json:"normalization"`
}

func exportCommand() *cli.Command {
	var out exportResult
	var options checkpoint.Options
	return &cli.Command{
		Name:      "export",
		Usage:     "write a model as a PyTorch state dict",
		ArgsUsage: "MODEL",
		Description: `torch.load(FILE, weights_only=True) and a strict load_state_dict accept the file.
The module takes images in [0,1], and normalises them itself.

Examples:
   advgap export runs/mlp/model.safetensors --out mlp.pt --module mlp.py
   python -c 'import mlp; print(mlp.load("mlp.pt"))'`,
		Flags: []cli.Flag{
			flags.Value("out", &out.StateDict, "", "the state dict `FILE.pt` to write"),
			flags.Value("module", &out.Module, "", "also write the source of a PyTorch module that loads it, as `FILE.py`"),
			flags.Value("output", &options.Output, "", outputUsage),
			overwriteFlag(nil),
			flags.JSON(),
		},
		Action: flags.Expecting("out", func(c *cli.Context) error {
			if err := out.write(c.Args().First(), options); err != nil {
				return err
			}
			return show(c, out, out.print)
		}),
	}
}

func (out *exportResult) write(path string, options checkpoint.Options) error {
	if filepath.Ext(out.StateDict) == ".safetensors" {
		return fault.Newf("--out: export writes torch.save's format, so name a .pt file; %s is safetensors already", path)
	}
	description, err := options.Describe(path)
	if err := cmp.Or(err, fault.In(path, description.Need(checkpoint.Graph, "export"))); err != nil {
		return err
	}
	out.Normalization = description.Normalization
	return torch.Run(torch.CPU, func(s *torch.Session) error {
		m, err := options.Load(s, path)
		if err == nil && out.Module != "" {
			err = pymodule.Write(s, out.Module, m)
		}
		if err != nil {
			return err
		}
		return checkpoint.Export(out.StateDict, m, description.Provenance)
	})
}

func (out *exportResult) print(w io.Writer) {
	fmt.Fprintf(w, "state dict\t%s\n", out.StateDict)
	if out.Module != "" {
		fmt.Fprintf(w, "module\t%s, which takes images in [0,1]\n", out.Module)
	} else {
		fmt.Fprintf(w, "normalization to apply\t%s\n", describeNormalization(out.Normalization))
	}
}
