package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/importer"
	"github.com/advgap/advgap/internal/table"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

type importRequest struct {
	importer.Options
	out, data     string
	size          []int
	resize, limit int
	labels        data.Labels
}

type importResult struct {
	Model         string               `json:"model"`
	Arch          string               `json:"arch"`
	Input         []int                `json:"input"`
	ClassCount    int                  `json:"class_count"`
	Normalization models.Normalization `json:"normalization"`
	Trials        []importer.Trial     `json:"trials,omitempty"`
	Notes         []string             `json:"notes,omitempty"`
}

func importCommand() *cli.Command {
	var r importRequest
	return &cli.Command{
		Name:      "import",
		Usage:     "make a model of a PyTorch checkpoint",
		ArgsUsage: "FILE",
		Description: `FILE is from torch.export (.pt2), torch.save, safetensors or ONNX; nothing in it is run.
It may also be hf:OWNER/NAME, or such a folder, of timm or transformers.
In a state dict, a built-in network is recognised by its keys and shapes. The normalisation and the activation are not
in the file: give them, or give --data to try the usual ones and take a clear best.
Normalisations: none, half, imagenet, kuangliu, robust-overfitting, cifar100, mnist, mnist-neyshabur, 0-255.
TorchScript needs no import: give it as MODEL to eval or transfer. Such a file is
a program, and is to be trusted like one.

Examples:
   advgap import resnet20.th --normalization imagenet --out resnet20.safetensors
   advgap import ckpt.pth --key best --data cifar10 --out best.safetensors
   advgap import lenet.pt --arch examples/lenet-advertorch.yaml --mean 0 --std 1 --out lenet.safetensors`,
		Flags: append([]cli.Flag{
			flags.Value("out", &r.out, "", "the `MODEL` file to write"),
			flags.Value("key", &r.Key, "", "the `KEY` of one of several state dicts, such as best, or a prefix of the keys, such as ema_model"),
			flags.Value("output", &r.Output, "", outputUsage),
			flags.Value("arch", &r.Arch, "", "the network `A`: a name, or an architecture file, FILE.yaml (default: recognise it)"),
			flags.Value("activation", &r.Activation, "", activationUsage+" (default: relu, unless --data shows another)"),
			flags.Value("normalization", &r.Normalization, "", "a usual normalisation's `NAME`"),
			flags.Value("mean", &r.Mean, "", "normalise by these means, a `LIST` of one or of one a channel"),
			flags.Value("std", &r.Std, "positive", "and by these standard deviations, a `LIST`"),
			flags.Value("size", &r.size, "positive", "the images' `SIDE`, or HEIGHT,WIDTH (default: the data's, or the usual one)"),
			flags.Value("resize", &r.resize, "positive", resizeUsage+"; the model remembers it"),
			flags.Value("data", &r.data, "", dataUsage+", to score the model and settle what is left open"),
			flags.Value("limit", &r.limit, "positive", "use only `N` images of it"),
			overwriteFlag(nil),
			flags.Device(),
			flags.JSON(),
		}, labelFlags(&r.labels)...),
		Action: flags.Expecting("out", func(c *cli.Context) error {
			on, err := flags.ChosenDevice(c)
			if err != nil {
				return err
			}
			if err := r.resolve(c); err != nil {
				return err
			}
			return torch.Run(on, func(s *torch.Session) error { return r.run(c, s) })
		}),
	}
}

// resolve turns the remaining flags into options.
func (r *importRequest) resolve(c *cli.Context) (err error) {
	switch {
	case r.size != nil && r.resize > 0:
		return fault.Newf("give either --size or --resize, not both")
	case len(r.size) > 2:
		return fault.Newf("--size takes SIDE or HEIGHT,WIDTH; the channels are read from the file")
	case r.limit > 0 && r.data == "":
		return fault.Newf("--limit needs --data")
	case r.labels != data.Labels{} && r.data == "":
		return fault.Newf("--class-order and --label-offset number the classes of --data; give that too")
	case r.size != nil:
		r.Height, r.Width = r.size[0], r.size[len(r.size)-1]
	case r.resize > 0:
		r.Height, r.Width, r.Resize = r.resize, r.resize, true
	}
	if r.data == "" {
		return nil
	}
	own, _ := checkpoint.Describe(c.Args().First()) // Only a repository has one.
	if r.Data, err = data.Open(c.Context, r.data, data.Options{Resize: r.resize, Preprocessing: own.Preprocessing, Labels: r.labels, Stream: true}); err != nil {
		return err
	}
	warn(c, r.Data.Warnings)
	images := cmp.Or(r.Data.Train, r.Data.Test)
	*images = *images.Sample(r.limit)
	return nil
}

func (r *importRequest) run(c *cli.Context, s *torch.Session) error {
	imported, err := importer.Import(c.Context, s, c.Args().First(), r.Options)
	if err != nil {
		if imported.Trials != nil && !c.Bool("json") {
			_ = show(c, nil, func(w io.Writer) { r.printTrials(w, imported.Trials) }) // err matters more
		}
		return err
	}
	m, a := imported.Model, imported.Model.Architecture
	if err := checkpoint.Save(r.out, m, imported.Provenance); err != nil {
		return err
	}
	tell(c, "note", imported.Notes)
	return show(c, importResult{r.out, a.Name, a.Input, a.Classes(), m.Normalization, imported.Trials, imported.Notes}, func(w io.Writer) {
		if imported.Trials != nil {
			r.printTrials(w, imported.Trials)
			fmt.Fprintln(w)
		}
		fmt.Fprintf(w, "model\t%s\n", r.out)
		printNetwork(w, a, false, m.Preprocessing)
		fmt.Fprintf(w, "normalization\t%s\n", describeNormalization(m.Normalization))
	})
}

func (r *importRequest) printTrials(w io.Writer, trials []importer.Trial) {
	split := "training"
	if r.Data.Train == nil {
		split = "test"
	}
	table.Of(trials, func(t importer.Trial) table.Row {
		return table.Row{
			table.Shown("network", strings.TrimSpace(t.Arch+" "+string(t.Activation))), table.Shown("normalization", t.Normalization),
			table.Percent("accuracy", new(t.Accuracy())), table.Shown("on "+split+" images", fmt.Sprintf("%d of %d correct", t.Correct, t.N)),
		}
	}).Print(w, "")
}
