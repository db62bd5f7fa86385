package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/experiments"
)

func evalCommand() *cli.Command {
	var e experiments.Evaluation
	return &cli.Command{
		Name:      "eval",
		Usage:     "measure a model's accuracy, clean and under an attack",
		ArgsUsage: "MODEL",
		Description: `MODEL is a file from advgap train or advgap import, or TorchScript that takes
images in [0,1]. A TorchScript file is a program: trust it like one.

Examples:
   advgap eval runs/mlp/model.safetensors --data fashion-mnist-sample
   advgap eval model.safetensors --data cifar10 --attack pgd --norm linf --eps 8/255 --limit 1000`,
		Flags: evaluationFlags(&e),
		Action: func(c *cli.Context) error {
			if err := expect(c, "data"); err != nil {
				return err
			}
			e.Model = c.Args().First()
			return evaluate(c, e, printClasses)
		},
	}
}

func evaluationFlags(e *experiments.Evaluation) []cli.Flag {
	return slices.Concat(
		selectionFlags(&e.Selection, "test"),
		attackFlags(&e.Attack),
		[]cli.Flag{value("save", &e.Save, "", "write the images, examples, predictions and margins to `FILE.npz`")},
		computeFlags(&e.Seed, &e.BatchSize, &e.Precision))
}

// evaluate runs an evaluation, and prints its summary and then its details.
func evaluate(c *cli.Context, e experiments.Evaluation, details func(io.Writer, *experiments.Evaluated)) error {
	on, err := device(c)
	if err != nil {
		return err
	}
	out, err := e.Run(c.Context, on)
	if err != nil {
		return err
	}
	warn(c, out.Warnings)
	return show(c, out, func(w io.Writer) {
		fmt.Fprintf(w, "clean\t%s\t%d of %d right\n", percent(out.Accuracy), out.Correct, out.N)
		if out.RobustCorrect != nil {
			fmt.Fprintf(w, "%v\t%s\t%d of %d right\n", out.Attack, percent(out.RobustAccuracy), *out.RobustCorrect, out.N)
		}
		if out.Eps != nil {
			fmt.Fprintf(w, "eps is %.6g in pixel units\n", *out.Eps)
		}
		fmt.Fprintln(w)
		details(w, out)
	})
}

func printClasses(w io.Writer, out *experiments.Evaluated) {
	attacked := out.RobustCorrect != nil
	fmt.Fprint(w, "class\timages\tclean", map[bool]string{true: "\tattacked"}[attacked], "\n")
	for _, class := range out.Classes {
		fmt.Fprintf(w, "%s\t%d\t%s", class.Class, class.N, percent(class.Accuracy))
		if attacked {
			fmt.Fprintf(w, "\t%s", percent(class.RobustAccuracy))
		}
		fmt.Fprintln(w)
	}
}
