package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/table"
)

func evalCommand() *cli.Command {
	var e plan.Evaluation
	asked := attackList{usual: "auto"}
	return &cli.Command{
		Name:      "eval",
		Usage:     "measure a model's accuracy, clean and under an attack",
		ArgsUsage: "MODEL",
		Description: `MODEL is a file from advgap train or advgap import, hf:OWNER/NAME, or a .pt2, ONNX or
TorchScript file that takes images in [0,1], or FILE.py:NAME, a module or a function that your
own Python serves. A TorchScript file is a program: trust it like one.
A budget with no --attack runs auto, which is AutoAttack. auto-fast comes close to it in far less time.

Examples:
   advgap eval runs/mlp/model.safetensors --data fashion-mnist-sample
   advgap eval model.safetensors --data cifar10 --norm linf --eps 8/255 --limit 1000
   advgap eval model.safetensors --data cifar10 --attack pgd --norm l2 --eps 0,0.25,0.5,1 --plot curve.pdf
   advgap eval defence.py:model --data cifar10 --attack auto --attack mine.py:adaptive --norm linf --eps 8/255`,
		Flags: flags.Arrange("data attack norm eps limit", evaluationFlags(&e, slices.Concat(asked.flags(), flags.Group("Defences",
			flags.Value("substitute", &e.Substitute, "", "take the attacks' gradients from this differentiable `MODEL`; success is still judged on the attacked one"),
			flags.Toggle("no-checks", nil, "leave out the checks for masked gradients"),
		)), "the curve of a list of eps, or a query attack's success against its queries,")),
		Action: func(c *cli.Context) error {
			if c.NArg() > 1 {
				return flags.Unexpected(c, 1, "eval takes one model, so to compare several, give each the same flags in turn")
			}
			if err := flags.Expect(c, "data"); err != nil {
				return err
			}
			e.Sources, e.Checks = [][]string{{c.Args().First()}}, !c.Bool("no-checks")
			return evaluate(c, e, &asked)
		},
	}
}

func evaluationFlags(e *plan.Evaluation, attack []cli.Flag, plotted string) []cli.Flag {
	return slices.Concat(
		selectionFlags(&e.Selection, "test"),
		readingFlags(&e.ModelOptions),
		attack,
		flags.Group("Files to write",
			plotFlag(plotted),
			flags.Value("save", &e.Save.Path, "", "write the examples to `PATH`: an .npz file, with the images, predictions and margins, or a new folder of PNG files"),
			flags.Value("layout", &e.Save.Layout, "", "that folder's `LAYOUT`: classes, or transferattack for one folder with a labels.csv (default: as the data's)"),
			overwriteFlag(&e.Save.Overwrite),
		),
		computeFlags(&e.Seed, &e.BatchSize, &e.Precision))
}

// evaluate prints a result for each attack: a curve if it has several budgets, and otherwise a summary and the classes.
func evaluate(c *cli.Context, e plan.Evaluation, asked *attackList) (err error) {
	isQuery := func(name string) bool { return attacks.Settings{Name: name}.IsQuery() }
	switch budgets := asked.budgets; {
	case len(budgets) <= 1 && c.IsSet("plot") && !slices.ContainsFunc(asked.names, isQuery):
		return fault.Newf("--plot draws a curve; give --eps a list, such as 0,0.25,0.5, or name a query attack")
	case len(budgets) > 1 && e.Save.Path != "":
		return fault.Newf("examples are saved for one eps at a time, and %d are given; give one, or leave --save out", len(budgets))
	}
	if e.Attacks, err = asked.crossed(); err != nil {
		return err
	}
	if len(asked.budgets) > 1 || !c.IsSet("plot") { // The figure of queries has every attack.
		warnOfLists(c, slices.CompactFunc(slices.Clone(e.Attacks), func(a, b attacks.Settings) bool { return a.Name == b.Name }))
	}
	out, err := compute(c, e)
	if err != nil {
		return err
	}
	for _, row := range out.Substitutes {
		nameFlags(c, row.Evaluated.Doubts)
	}
	var runs []any
	var last *results.Curve
	var warnings []string
	for _, rows := range out.ByAttack(true) {
		if one := rows[0].Evaluated; len(asked.budgets) <= 1 || one.Eps == nil {
			nameFlags(c, one.Warnings)
			runs, warnings = append(runs, one), lists.AddNew(warnings, one.Warnings...)
			continue
		}
		last = out.Curve(rows)
		nameFlags(c, last.Warnings)
		runs, warnings = append(runs, last), lists.AddNew(warnings, last.Warnings...)
	}
	warn(c, warnings)
	err = showRuns(c, runs, func(w io.Writer, run any) {
		switch run := run.(type) {
		case *results.Curve:
			printCurve(w, run)
		case *results.Evaluated:
			printPreprocessing(w, run.Preprocessing)
			printSummary(w, run)
			fmt.Fprintln(w)
			printClasses(w, run)
		}
		if run == runs[len(runs)-1] {
			printVerdict(w, out)
		}
	})
	if last == nil {
		return errors.Join(err, plot(c, queryFigure(out)))
	}
	return errors.Join(err, plot(c, curveFigure(last)))
}

// images writes a count, which for a random model is a mean.
func images(count float64) string { return number.Format(math.Round(10*count) / 10) }

func printCount(w io.Writer, name string, correct float64, n int, note string) {
	fmt.Fprintf(w, "%s\t%s\t%s of %d correct%s\n", name, percent(new(correct/float64(n))), images(correct), n, note)
}

func printTotal(w io.Writer, name string, correct float64, n int) {
	printCount(w, name, correct, n, " (95% interval "+interval(eval.Wilson(correct, n))+")")
}

func printSummary(w io.Writer, out *results.Evaluated) {
	total := func(name string, correct float64) { printTotal(w, name, correct, out.N) }
	total("clean", out.Correct)
	robust := out.Correct
	for _, stage := range out.Stages {
		robust -= float64(stage.Removed)
		printCount(w, "  after "+stage.Name, robust, out.N, fmt.Sprintf(", %d removed", stage.Removed))
	}
	if out.RobustCorrect != nil {
		total(out.Attack.String(), *out.RobustCorrect)
	}
	if out.Rounded != nil {
		total("as PNG files", float64(out.Rounded.RobustCorrect))
	}
	if out.Hits != nil {
		fmt.Fprintf(w, "reached the target class\t%s\t%d of %d with another label\n", percent(out.Hits.Value()), out.Hits.Count, out.Hits.Of)
	}
	if out.Eps != nil {
		fmt.Fprintf(w, "eps is %.6g in pixel units\n", *out.Eps)
	}
	printCost(w, out)
	if out.Residual != nil {
		fmt.Fprintf(w, "the largest relative residual is %.3g\n", *out.Residual)
	}
}

// manyClasses is the number past which those with no image are not listed.
const manyClasses = 100

func printClasses(w io.Writer, out *results.Evaluated) {
	listed := lists.Where(out.PerClass, func(class results.ClassScore) bool { return class.N > 0 || len(out.PerClass) <= manyClasses })
	table.Of(listed, func(class results.ClassScore) table.Row {
		row := table.Row{table.Shown("class", class.Class), table.Shown("images", class.N), table.Percent("clean", class.Accuracy)}
		if out.RobustCorrect != nil {
			row = append(row, table.Percent("attacked", class.RobustAccuracy))
		}
		return row
	}).Print(w, "")
}

func printCurve(w io.Writer, curve *results.Curve) {
	first := curve.Points[0]
	printPreprocessing(w, first.Preprocessing)
	printTotal(w, "clean", curve.Correct, curve.N)
	fmt.Fprintln(w)
	table.Of(curve.Points, func(p *results.Evaluated) table.Row {
		row := table.Row{
			table.Shown(fmt.Sprintf("eps (%s)", p.Attack.Norm), p.Attack.Eps.String()), table.Digits("in pixel units", p.Eps, 6),
			table.Percent("under "+p.Attack.Label(), p.RobustAccuracy), table.Shown("correct", images(*p.RobustCorrect)),
			table.Shown("95% interval", interval(p.RobustAccuracyCI95)),
		}
		for _, stage := range p.Stages {
			row = append(row, table.Shown(stage.Name+" removed", stage.Removed))
		}
		if p.Queries != nil {
			row = append(row, table.Digits("median queries", p.Queries.Median, 6))
		}
		if p.Hits != nil {
			row = append(row, table.Percent("reached the target class", p.Hits.Value()))
		}
		return row
	}).Print(w, "")
	printCost(w, first)
}
