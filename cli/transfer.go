package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/advgap/advgap/cli/internal/format"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

func transferCommand() *cli.Command {
	var e experiments.Evaluation
	var from []string
	var asked attackList
	return &cli.Command{
		Name:  "transfer",
		Usage: "attack one model, and show its adversarial examples to others",
		Description: `The transfer rate is a target's error on the examples, among the images that it
gets right when clean. Its error over all images is shown too.

Examples:
   advgap transfer --from a.safetensors --to b.safetensors c.safetensors --data cifar10 --attack pgd --eps 0.5
   advgap transfer --from a.safetensors b.safetensors --to c.safetensors --data cifar10 --attack mi+di+ti --eps 0.5
   advgap transfer --matrix --from *.safetensors --data cifar10 --attack pgd --eps 0.5 --plot matrix.pdf`,
		Flags: append([]cli.Flag{
			flags.List("from", &from, "the substitute `MODEL`; several are attacked as one, by their mean logits"),
			flags.List("to", &e.Targets, "one target `MODEL` or several"),
			flags.Toggle("matrix", nil, "attack each --from model alone; without --to, they are the targets too"),
			plotFlag("the matrix as a heat map"),
		}, evaluationFlags(&e, asked.flags())...),
		Action: func(c *cli.Context) error {
			all, err := asked.crossed()
			if err != nil {
				return err
			}
			if c.Bool("matrix") {
				return transferMatrix(c, e, all, from)
			}
			if len(from) > 1 && e.Targets == nil {
				return fault.Newf("transfer needs --to; or add --matrix, to show each model's examples to all of them")
			}
			if err := flags.Expect(c, "from", "to", "data"); err != nil {
				return err
			}
			if c.IsSet("plot") {
				return fault.Newf("--plot draws a matrix; add --matrix")
			}
			e.Model, e.Ensemble = from[0], from[1:]
			return evaluate(c, e, all, printTargets)
		},
	}
}

func printTargets(w io.Writer, out *experiments.Evaluated) {
	row := func(name string, t experiments.TargetScore) {
		interval := format.Percent(nil)
		if t.RateCI95 != nil {
			interval = format.Percent(&t.RateCI95[0]) + " to " + format.Percent(&t.RateCI95[1])
		}
		fmt.Fprintf(w, "%s\t%d\t%d\t%s\t%s\t%s", name, t.Correct, t.Fooled, markedRate(t), interval, format.Percent(t.ErrorAll))
		if t.Hits != nil {
			fmt.Fprintf(w, "\t%s", format.Percent(t.Hits.Value()))
		}
		fmt.Fprintln(w)
	}
	fmt.Fprint(w, "target\tright when clean\tfooled\ttransfer rate\t95% interval\terror on all")
	if out.Hits != nil {
		fmt.Fprint(w, "\treached the target class")
	}
	fmt.Fprintln(w)
	for i, t := range out.Targets {
		row(t.Model, t)
		if out.Rounded != nil {
			row("  as PNG files", out.Rounded.Targets[i])
		}
	}
	explainMarks(w, out.Targets)
}

func markedRate(t experiments.TargetScore) string {
	if t.WhiteBox {
		return format.Percent(t.Rate) + "*"
	}
	return format.Percent(t.Rate)
}

func explainMarks(w io.Writer, targets []experiments.TargetScore) {
	if slices.ContainsFunc(targets, func(t experiments.TargetScore) bool { return t.WhiteBox }) {
		fmt.Fprintln(w, "* white-box: the target is an attacked model, so this is no transfer")
	}
}

func transferMatrix(c *cli.Context, e experiments.Evaluation, all []attacks.Settings, from []string) error {
	if c.NArg() > 0 && from == nil {
		return fault.Newf("a matrix takes its models after --from, as in --matrix --from a.safetensors b.safetensors")
	}
	if err := flags.Expect(c, "from", "data"); err != nil {
		return err
	}
	matrices, err := forEach(c, e, all, func(e experiments.Evaluation, on torch.Device) (*experiments.Matrix, []string, error) {
		matrix, err := e.Matrix(c.Context, on, from)
		if err != nil {
			return nil, nil, err
		}
		return matrix, matrix.Warnings, nil
	})
	if err != nil {
		return err
	}
	return errors.Join(showRuns(c, matrices, printMatrix), plot(c, matrixFigure(matrices[len(matrices)-1])))
}

func printMatrix(w io.Writer, matrix *experiments.Matrix) {
	printPreprocessing(w, matrix.Preprocessing)
	fmt.Fprintf(w, "transfer rates under %v, on %d images\n\nfrom \\ to", matrix.Attack, matrix.N)
	for _, t := range matrix.Rows[0].Targets {
		fmt.Fprintf(w, "\t%s", t.Model)
	}
	var cells []experiments.TargetScore
	for _, row := range matrix.Rows {
		cells = append(cells, row.Targets...)
		fmt.Fprintf(w, "\n%s", row.From)
		for _, t := range row.Targets {
			fmt.Fprintf(w, "\t%s", markedRate(t))
		}
	}
	fmt.Fprint(w, "\nright when clean")
	for _, t := range matrix.Rows[0].Targets {
		fmt.Fprintf(w, "\t%d", t.Correct)
	}
	fmt.Fprintln(w)
	explainMarks(w, cells)
	printGradients(w, matrix.Attack)
}
