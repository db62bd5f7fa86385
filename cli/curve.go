package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/cli/internal/format"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/torch"
)

func evaluateCurves(c *cli.Context, e experiments.Evaluation, all []attacks.Settings, budgets []attacks.Size) error {
	var last *experiments.Curve
	runs, err := forEach(c, e, all, func(e experiments.Evaluation, on torch.Device) (any, []string, error) {
		if e.Attack.Eps == nil { // It has no budget, and so one result.
			out, err := e.Run(c.Context, on)
			if err != nil {
				return nil, nil, err
			}
			return out, out.Warnings, nil
		}
		curve, err := e.Curve(c.Context, on, budgets)
		if err != nil {
			return nil, nil, err
		}
		last = cmp.Or(last, curve)
		return curve, curve.Warnings, nil
	})
	if err != nil {
		return err
	}
	return errors.Join(showRuns(c, runs, func(w io.Writer, run any) {
		if curve, ok := run.(*experiments.Curve); ok {
			printCurve(w, curve)
		} else {
			printSummary(w, run.(*experiments.Evaluated))
		}
	}), plot(c, curveFigure(last)))
}

func printCurve(w io.Writer, curve *experiments.Curve) {
	first := curve.Points[0]
	printPreprocessing(w, first.Preprocessing)
	fmt.Fprintf(w, "clean\t%s\t%d of %d right (95%% interval %s)\n\n", format.Percent(curve.Accuracy), curve.Correct, curve.N, interval(first.AccuracyCI95))
	fmt.Fprintf(w, "eps (%s)\tin pixel units\tunder %s\tright\t95%% interval", first.Attack.Norm, first.Attack.Name)
	for _, stage := range first.Stages {
		fmt.Fprintf(w, "\t%s removed", stage.Name)
	}
	if first.Hits != nil {
		fmt.Fprint(w, "\treached the target class")
	}
	fmt.Fprintln(w)
	for _, p := range curve.Points {
		fmt.Fprintf(w, "%v\t%.6g\t%s\t%d\t%s", p.Attack.Eps, *p.Eps, format.Percent(p.RobustAccuracy), *p.RobustCorrect, interval(p.RobustAccuracyCI95))
		for _, stage := range p.Stages {
			fmt.Fprintf(w, "\t%d", stage.Removed)
		}
		if p.Hits != nil {
			fmt.Fprintf(w, "\t%s", format.Percent(p.Hits.Value()))
		}
		fmt.Fprintln(w)
	}
	printGradients(w, first.Attack)
	printUpperBound(w, first.Attack)
}
