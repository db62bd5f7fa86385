package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/cli/internal/format"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

func evalCommand() *cli.Command {
	var e experiments.Evaluation
	asked := attackList{usual: "auto"}
	return &cli.Command{
		Name:      "eval",
		Usage:     "measure a model's accuracy, clean and under an attack",
		ArgsUsage: "MODEL",
		Description: `MODEL is a file from advgap train or advgap import, hf:OWNER/NAME, or a .pt2 file or
TorchScript that takes images in [0,1]. A TorchScript file is a program: trust it like one.
A budget with no --attack runs auto, which is AutoAttack.

Examples:
   advgap eval runs/mlp/model.safetensors --data fashion-mnist-sample
   advgap eval model.safetensors --data cifar10 --norm linf --eps 8/255 --limit 1000
   advgap eval model.safetensors --data cifar10 --attack pgd --norm l2 --eps 0,0.25,0.5,1 --plot curve.pdf`,
		Flags: flags.Arrange("data attack norm eps limit", evaluationFlags(&e, asked.flags(), "the curve of a list of eps")),
		Action: func(c *cli.Context) error {
			if c.NArg() > 1 {
				return flags.Unexpected(c, 1, "eval takes one model, so to compare several, give each the same flags in turn")
			}
			if err := flags.Expect(c, "data"); err != nil {
				return err
			}
			e.Model = c.Args().First()
			all, err := asked.each()
			if err != nil {
				return err
			}
			if len(asked.budgets) > 1 {
				return evaluateCurves(c, e, all, asked.budgets)
			}
			if c.IsSet("plot") {
				return fault.Newf("--plot draws a curve; give --eps a list, such as 0,0.25,0.5")
			}
			return evaluate(c, e, all)
		},
	}
}

func evaluationFlags(e *experiments.Evaluation, attack []cli.Flag, plotted string) []cli.Flag {
	return slices.Concat(
		selectionFlags(&e.Selection, "test"),
		readingFlags(&e.Reading),
		attack,
		flags.Group("Files to write",
			plotFlag(plotted),
			flags.Value("save", &e.Save, "", "write the examples to `PATH`: an .npz file, with the images, predictions and margins, or a new folder of PNG files"),
			flags.Value("layout", &e.Layout, "", "that folder's `LAYOUT`: classes, or transferattack for one folder with a labels.csv (default: as the data's)"),
			overwriteFlag(&e.Overwrite),
		),
		computeFlags(&e.Seed, &e.BatchSize, &e.Precision))
}

// evaluate runs an evaluation under each attack, and prints its summary and then its classes.
func evaluate(c *cli.Context, e experiments.Evaluation, all []attacks.Settings) error {
	runs, err := forEach(c, e, all, func(e experiments.Evaluation, on torch.Device) (*experiments.Evaluated, []string, error) {
		out, err := e.Run(c.Context, on)
		if err != nil {
			return nil, nil, err
		}
		return out, out.Warnings, nil
	})
	if err != nil {
		return err
	}
	return showRuns(c, runs, func(w io.Writer, out *experiments.Evaluated) {
		printPreprocessing(w, out.Preprocessing)
		printSummary(w, out)
		printUpperBound(w, out.Attack)
		fmt.Fprintln(w)
		printClasses(w, out)
	})
}

func printSummary(w io.Writer, out *experiments.Evaluated) {
	row := func(name string, right int, note string) {
		fmt.Fprintf(w, "%s\t%s\t%d of %d right%s\n", name, format.Percent(eval.Rate{Count: right, Of: out.N}.Value()), right, out.N, note)
	}
	total := func(name string, right int) {
		row(name, right, " (95% interval "+interval(eval.Rate{Count: right, Of: out.N}.Interval())+")")
	}
	total("clean", out.Correct)
	standing := out.Correct
	for _, stage := range out.Stages {
		standing -= stage.Removed
		row("  after "+stage.Name, standing, fmt.Sprintf(", %d removed", stage.Removed))
	}
	if out.RobustCorrect != nil {
		total(out.Attack.String(), *out.RobustCorrect)
	}
	if out.Rounded != nil {
		total("as PNG files", out.Rounded.RobustCorrect)
	}
	if out.Hits != nil {
		fmt.Fprintf(w, "reached the target class\t%s\t%d of %d with another label\n", format.Percent(out.Hits.Value()), out.Hits.Count, out.Hits.Of)
	}
	if out.Eps != nil {
		fmt.Fprintf(w, "eps is %.6g in pixel units\n", *out.Eps)
	}
	printGradients(w, out.Attack)
	if out.Residual != nil {
		fmt.Fprintf(w, "the largest relative residual is %.3g\n", *out.Residual)
	}
}

// printUpperBound says what an attack's result shows.
func printUpperBound(w io.Writer, attack attacks.Settings) {
	switch {
	case attack.IsNone():
	case attack.Name == "auto" || attack.Eps == nil || attack.Norm == attacks.L1:
		fmt.Fprintln(w, "This is an upper bound on the robust accuracy of these images, since an attack can miss adversarial examples.")
	default:
		fmt.Fprintf(w, "This is an upper bound on the robust accuracy of these images, and %s's can be far too high; --attack auto is stronger.\n", attack.Name)
	}
}

func interval(limits *[2]float64) string {
	if limits == nil {
		return format.Percent(nil)
	}
	return format.Percent(&limits[0]) + " to " + format.Percent(&limits[1])
}

// manyClasses is the number past which those with no image are not listed.
const manyClasses = 100

func printClasses(w io.Writer, out *experiments.Evaluated) {
	attacked := out.RobustCorrect != nil
	fmt.Fprint(w, "class\timages\tclean")
	if attacked {
		fmt.Fprint(w, "\tattacked")
	}
	fmt.Fprintln(w)
	for _, class := range out.PerClass {
		if class.N == 0 && len(out.PerClass) > manyClasses {
			continue
		}
		fmt.Fprintf(w, "%s\t%d\t%s", class.Class, class.N, format.Percent(class.Accuracy))
		if attacked {
			fmt.Fprintf(w, "\t%s", format.Percent(class.RobustAccuracy))
		}
		fmt.Fprintln(w)
	}
}
