package cli

import (
	"io"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/figure"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/progress"
)

func boundCommand() *cli.Command {
	var b plan.Bounding
	var precision jobs.Precision
	return &cli.Command{
		Name:      "bound",
		Usage:     "compute a model's layer norms, margins and generalization bounds, or compare several models",
		ArgsUsage: "MODEL...",
		Description: `MODEL is a file from advgap train or advgap import. TorchScript cannot be taken:
the bounds are made of each layer's norms, and a program does not list its layers.

The bounds are about the images that the model was trained on, and the gaps are measured
against the test split; --limit cuts both. An attack adds the robust bounds, and --target
adds Wang and Farnia's. Several models are compared in one table.
docs/bounds.md gives each formula.

Examples:
   advgap bound runs/mlp/model.safetensors --data fashion-mnist-sample
   advgap bound model.safetensors --data cifar10 --limit 1000 --attack pgd --norm linf --eps 8/255 --plot accuracy.pdf
   advgap bound standard.safetensors adversarial.safetensors --data cifar10 --limit 1000
   advgap bound substitute.safetensors --data cifar10 --target vgg16.safetensors --json`,
		Flags: flags.Arrange("data limit attack norm eps plot",
			flags.Group("Bounds",
				flags.Value("gamma", &b.Gamma, "positive", "the margin `G` (default: the 5th percentile of the training margins)"),
				flags.Value("delta", &b.Delta, "positive", "the probability `P` that a bound fails (default: 0.05)"),
				flags.Value("convention", &b.Convention, "", "a convolution's `MATRIX`: operator, the layer itself, or kernel, its reshaped weight (default: operator)"),
				flags.List("target", &b.Targets, "a target `MODEL` of the model's attacks; may be given several times"),
				flags.Value("tau", &b.Tau, "positive", "Wang and Farnia's τ, a number `T` between 0 and 1 (default: 0.5)"),
				flags.Value("timeout", &b.Timeout, "positive", "also give branch and bound `S` seconds for each image that is open at the attack's eps"),
				flags.Value("initial", &b.Initial, "", "the `MODEL` before training (default: the initial.safetensors that training wrote)"),
				plotFlag("the certified and the attacked accuracy against eps"),
				overwriteFlag(nil),
			),
			selectionFlags(&b.Selection, "train"),
			readingFlags(&b.ModelOptions),
			attackFlags(&b.Attack),
			computeFlags(&b.Seed, &b.BatchSize, &precision)),
		Action: flags.Expecting("data", func(c *cli.Context) error {
			if precision == jobs.BF16 {
				return fault.Newf("--precision bf16 would round the margins that the certificates rest on; leave it out")
			}
			if attack, err := b.Attack.Resolve(); err == nil && c.IsSet("plot") && !attack.IsNone() && attack.Eps == nil {
				return fault.Newf("--plot draws accuracy against eps, and the attack %s has none", attack.Name)
			}
			if c.NArg() > 1 && b.Initial != "" {
				return fault.Newf("--initial is one model's weights before training; give that model alone, or leave --initial out")
			}
			b.Models = c.Args().Slice()
			reports, err := computeBounds(c, b)
			if err != nil {
				return err
			}
			if len(reports) == 1 {
				err = show(c, reports[0], func(w io.Writer) { printBounds(w, reports[0]) })
			} else {
				compared := compare(b.Models, reports)
				err = show(c, compared, compared.print)
			}
			if err != nil || !c.IsSet("plot") {
				return err
			}
			return plotAccuracyBounds(c, b.Models, reports)
		}),
	}
}

// computeBounds computes each model's bounds.
func computeBounds(c *cli.Context, b plan.Bounding) (reports []*bounds.Report, _ error) {
	out, err := compute(c, b)
	if err != nil {
		return nil, err
	}
	warn(c, out.Warnings)
	for i, model := range out.Substitutes {
		if model.Preprocessing != (data.Preprocessing{}) {
			progress.Printf(c.Context, "for %s, images are %v", b.Models[i], model.Preprocessing)
		}
		for j, note := range model.Bounds.Notes {
			model.Bounds.Notes[j].Text = withFlags(c, note.Text)
		}
		reports = append(reports, model.Bounds)
	}
	return reports, nil
}

// plotAccuracyBounds draws a panel for each model.
func plotAccuracyBounds(c *cli.Context, paths []string, reports []*bounds.Report) error {
	var panels []figure.Panel
	for i, report := range reports {
		b, title := report.Bracket, ""
		if b == nil || len(b.Points) == 0 {
			return fault.Newf("--plot has nothing to draw, as no image is certified at any eps by %s", paths[i])
		} else if len(reports) > 1 {
			title = inputs.ModelNames(paths)[i]
		}
		panels = append(panels, figure.AccuracyBounds(title, string(b.Norm), b.Split, b.Points))
	}
	return plot(c, figure.Chart(panels...))
}
