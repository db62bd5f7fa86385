package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/cli/internal/format"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/experiments/report"
	"github.com/advgap/advgap/internal/fault"
)

// transferRequest is what the flags of transfer say.
type transferRequest struct {
	experiments.Evaluation
	attacks       attackList
	from          []string
	examples, dir string
}

func transferCommand() *cli.Command {
	var r transferRequest
	return &cli.Command{
		Name:  "transfer",
		Usage: "attack some models, and show the adversarial examples to others",
		Description: `The transfer rate is a target's error on the examples, among the images that it
gets right when clean. Several attacks, budgets or sources make one table. With --out
the work can be stopped and carried on, and the table comes as LaTeX, with figures.

Examples:
   advgap transfer --from a.pt2 --to b.pt2 c.pt2 --data cifar10 --attack pgd --eps 0.5
   advgap transfer --matrix --from a.pt2 b.pt2 c.pt2 --data photos --attack mi --attack bsr --norm linf --eps 8/255,16/255 --out runs/table
   advgap transfer --examples adv-images --data photos --to hf:timm/resnet50.a1_in1k --norm linf --eps 16/255`,
		Flags: flags.Arrange("from to matrix examples data attack norm eps limit out", []cli.Flag{
			flags.List("from", &r.from, "the substitute `MODEL`; several are attacked as one, by their mean logits"),
			flags.List("to", &r.Targets, "one target `MODEL` or several"),
			flags.Toggle("matrix", nil, "attack each --from model alone; without --to, they are the targets too"),
			flags.Value("examples", &r.examples, "", "score the examples at `PATH`, a folder of images or an .npz file, and make none"),
			flags.Value("out", &r.dir, "", "keep the work in the run folder `DIR`, and write a report there"),
		}, evaluationFlags(&r.Evaluation, r.attacks.flags(), "the matrix as a heat map")),
		Action: func(c *cli.Context) error {
			if c.IsSet("examples") {
				return r.scoreExamples(c)
			}
			return r.compare(c)
		},
	}
}

// sources returns each model alone under --matrix, and otherwise all as one.
func (r *transferRequest) sources(c *cli.Context) ([][]string, error) {
	switch matrix := c.Bool("matrix"); {
	case matrix && c.NArg() > 0 && r.from == nil:
		return nil, fault.Newf("a matrix takes its models after --from, as in --matrix --from a.safetensors b.safetensors")
	case matrix && r.Save != "":
		return nil, fault.Newf("examples are saved for one source at a time, not for a matrix; leave --save out")
	case matrix:
		return slices.Collect(slices.Chunk(r.from, 1)), flags.Expect(c, "from", "data")
	case len(r.from) > 1 && r.Targets == nil:
		return nil, fault.Newf("transfer needs --to; or add --matrix, to show each model's examples to all of them")
	case c.IsSet("plot"):
		return nil, fault.Newf("--plot draws a matrix; add --matrix")
	}
	return [][]string{r.from}, flags.Expect(c, "from", "to", "data")
}

func (r *transferRequest) compare(c *cli.Context) error {
	all, err := r.attacks.crossed()
	if err != nil {
		return err
	}
	sources, err := r.sources(c)
	if err != nil {
		return err
	}
	warnOfLists(c, all)
	if r.dir != "" {
		run, err := r.NewRun(sources, all, r.dir)
		if err != nil {
			return err
		}
		return runLocally(c, run, []string{c.String("device")}, func(results *experiments.Results, summary *report.Summary) error {
			if len(results.Comparison.Rows) == 0 {
				return nil
			}
			return showComparison(c, results.Comparison, summary.Report)
		})
	}
	on, err := flags.ChosenDevice(c)
	if err != nil {
		return err
	}
	comparison, err := r.Compare(c.Context, on, sources, all)
	if err != nil {
		return err
	}
	warn(c, comparison.Warnings)
	return showComparison(c, comparison, "")
}

// showComparison prints one row in full, and several as a table. page is the path of its report, if it has one.
func showComparison(c *cli.Context, comparison *experiments.Comparison, page string) error {
	var runs []any
	nameFlags(c, comparison.Warnings)
	for _, row := range comparison.Rows {
		nameFlags(c, row.Warnings)
		runs = append(runs, row.Evaluated)
	}
	if c.Bool("matrix") {
		runs = nil
		for _, matrix := range comparison.Matrices() {
			runs = append(runs, matrix)
		}
	}
	fields, err := runFields(runs)
	if page != "" && err == nil {
		fields["report"], err = json.Marshal(page)
	}
	if err != nil {
		return err
	}
	return errors.Join(show(c, fields, func(w io.Writer) {
		if len(comparison.Rows) == 1 && !c.Bool("matrix") {
			printTransfer(w, comparison.Rows[0], comparison.Targets)
		} else {
			report.PrintComparison(w, comparison)
		}
		if page != "" {
			fmt.Fprintln(w, "Report:", page)
		}
	}), plot(c, matrixFigure(comparison)))
}

func printTransfer(w io.Writer, row *experiments.ComparisonRow, targets []string) {
	printPreprocessing(w, row.Preprocessing)
	if len(row.From) > 1 {
		fmt.Fprintf(w, "on the %d substitutes as one ensemble; --matrix attacks each alone\n", len(row.From))
	} else {
		fmt.Fprintln(w, "on the substitute itself")
	}
	printSummary(w, row.Evaluated)
	fmt.Fprintln(w)
	printTargets(w, targets, row.Targets, row.Rounded)
}

func printTargets(w io.Writer, names []string, targets []experiments.TargetScore, rounded *experiments.Rounded) {
	row := func(name string, t experiments.TargetScore) {
		fmt.Fprintf(w, "%s\t%d\t%d\t%s\t%s\t%s", name, t.Correct, t.Fooled, markedRate(t), interval(t.RateCI95), format.Percent(t.ErrorAll))
		if t.Hits != nil {
			fmt.Fprintf(w, "\t%s", format.Percent(t.Hits.Value()))
		}
		fmt.Fprintln(w)
	}
	fmt.Fprint(w, "target\tright when clean\tfooled\ttransfer rate\t95% interval\terror on all")
	if targets[0].Hits != nil {
		fmt.Fprint(w, "\treached the target class")
	}
	fmt.Fprintln(w)
	for i, t := range targets {
		row(names[i], t)
		if rounded != nil {
			row("  as PNG files", rounded.Targets[i])
		}
	}
	if slices.ContainsFunc(targets, func(t experiments.TargetScore) bool { return t.WhiteBox }) {
		fmt.Fprintln(w, "* white-box: the target is an attacked model, so this is no transfer")
	}
}

func markedRate(t experiments.TargetScore) string {
	if t.WhiteBox {
		return format.Percent(t.Rate) + "*"
	}
	return format.Percent(t.Rate)
}
