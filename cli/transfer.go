package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/experiments/report"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/table"
)

// transferRequest is what the flags of transfer say.
type transferRequest struct {
	plan.Evaluation
	attacks attackList
	from    []string
	dir     string
}

func transferCommand() *cli.Command {
	var r transferRequest
	return &cli.Command{
		Name:  "transfer",
		Usage: "attack some models, and show the adversarial examples to others",
		Description: `The transfer rate is a target's error on the examples, among the images that it
classifies correctly when clean. Several attacks, budgets, sources or sets of examples make one
table, whose rows are compared by tests that are paired by image. With --out the work can be
stopped and resumed, and the table comes as LaTeX, with figures.

Examples:
   advgap transfer --from a.pt2 --to b.pt2 c.pt2 --data cifar10 --attack pgd --eps 0.5
   advgap transfer --matrix --from a.pt2 b.pt2 c.pt2 --data photos --attack mi --attack bsr --norm linf --eps 8/255,16/255 --out runs/table
   advgap transfer --examples adv-images --data photos --to hf:timm/resnet50.a1_in1k --norm linf --eps 16/255
   advgap transfer --examples ours=a.npz --examples theirs=b.npz --data cifar10 --to b.pt2 --norm linf --eps 8/255`,
		Flags: flags.Arrange("from to matrix examples data attack norm eps limit out", []cli.Flag{
			flags.List("from", &r.from, "the substitute `MODEL`; several are attacked as one, by their mean logits"),
			flags.List("to", &r.Targets, "one target `MODEL` or several"),
			flags.Toggle("matrix", nil, "attack each --from model alone; without --to, they are the targets too"),
			flags.List("examples", new([]string),
				"score the examples at `PATH`, a folder of images or an .npz file, as a row; NAME=PATH names it"),
			flags.Value("out", &r.dir, "", "keep the work in the run folder `DIR`, and write a report there"),
		}, evaluationFlags(&r.Evaluation, r.attacks.flags(), "the matrix as a heat map")),
		Action: r.compare,
	}
}

// sources returns each model alone under --matrix, and otherwise all as one.
func (r *transferRequest) sources(c *cli.Context) ([][]string, error) {
	switch matrix := c.Bool("matrix"); {
	case matrix && c.NArg() > 0 && r.from == nil:
		return nil, fault.Newf("a matrix takes its models after --from, as in --matrix --from a.safetensors b.safetensors")
	case matrix && r.Save.Path != "":
		return nil, fault.Newf("examples are saved for one source at a time, not for a matrix; leave --save out")
	case matrix:
		if r.Targets == nil {
			r.Targets = r.from
		}
		return slices.Collect(slices.Chunk(r.from, 1)), flags.Expect(c, "from", "data")
	case len(r.from) > 1 && r.Targets == nil:
		return nil, fault.Newf("transfer needs --to; or add --matrix, to show each model's examples to all of them")
	case c.IsSet("plot"):
		return nil, fault.Newf("--plot draws a matrix; add --matrix")
	}
	return [][]string{r.from}, flags.Expect(c, "from", "to", "data")
}

// readRows fills in the evaluation's attacks, sources and sets of examples.
func (r *transferRequest) readRows(c *cli.Context) (err error) {
	if c.IsSet("examples") {
		if err := r.readExamples(c); err != nil || r.from == nil {
			return err
		}
	}
	if r.Attacks, err = r.attacks.crossed(); err != nil {
		return err
	}
	if r.Sources, err = r.sources(c); err == nil {
		warnOfLists(c, r.Attacks)
	}
	return err
}

func (r *transferRequest) compare(c *cli.Context) error {
	if err := r.readRows(c); err != nil {
		return err
	}
	if r.dir == "" {
		out, err := compute(c, r.Evaluation)
		if err != nil {
			return err
		}
		warn(c, out.Warnings)
		return showComparison(c, out, "")
	} else if r.Save.Path != "" {
		return fault.Newf("a run folder keeps all its examples, under jobs; leave --save out, or --out")
	}
	planned, err := run.New(c.Context, r.Evaluation, r.dir, filepath.Join(r.dir, "jobs"))
	if err != nil {
		return err
	}
	return runLocally(c, planned, []string{c.String("device")}, func(out *results.Results, summary *report.Summary) error {
		if len(out.Substitutes) == 0 {
			return nil
		}
		return showComparison(c, out, summary.Report)
	})
}

// showComparison prints one row in full, and several as a table. page is the path of its report, if it has one.
func showComparison(c *cli.Context, out *results.Results, page string) error {
	nameFlags(c, out.Warnings)
	fields, err := comparisonFields(c, out, page)
	if err != nil {
		return err
	}
	err = show(c, fields, func(w io.Writer) {
		switch first := out.Substitutes[0]; {
		case len(out.Comparison.Rows) > 1 || c.Bool("matrix"):
			report.PrintComparison(w, out)
		case first.IsAttack():
			printTransfer(w, first, out.Comparison.Targets)
		default:
			printExamples(w, first, out.Comparison.Targets)
		}
		if page != "" {
			fmt.Fprintln(w, "Report:", page)
		}
	})
	if len(out.ByAttack(false)) == 0 {
		return err
	}
	return errors.Join(err, plot(c, matrixFigure(out)))
}

// comparisonFields returns what --json prints: the attacks' rows or matrices, then the sets of examples.
func comparisonFields(c *cli.Context, out *results.Results, page string) (any, error) {
	var runs []any
	if c.Bool("matrix") {
		runs = lists.Each(out.ByAttack(false), func(rows []*results.Substitute) any { return out.Matrix(rows) })
	}
	for _, row := range out.Substitutes {
		if nameFlags(c, row.Evaluated.Warnings); !row.IsAttack() {
			runs = append(runs, out.ScoredExamples(row))
		} else if !c.Bool("matrix") {
			runs = append(runs, row.Evaluated)
		}
	}
	if len(runs) == 1 && page == "" && !out.Substitutes[0].IsAttack() {
		return runs[0], nil
	}
	fields, err := runFields(runs)
	if differences := report.Differences(out); differences != nil && err == nil {
		fields["comparisons"], err = json.Marshal(differences)
	}
	if c.IsSet("examples") && out.Warnings != nil && err == nil {
		fields["warnings"], err = json.Marshal(out.Warnings) // Some concern no one row.
	}
	if page != "" && err == nil {
		fields["report"], err = json.Marshal(page)
	}
	return fields, err
}

func printTransfer(w io.Writer, row *results.Substitute, targets []string) {
	printPreprocessing(w, row.Evaluated.Preprocessing)
	if len(row.From) > 1 {
		fmt.Fprintf(w, "on the %d substitutes as one ensemble; --matrix attacks each alone\n", len(row.From))
	} else {
		fmt.Fprintln(w, "on the substitute itself")
	}
	printSummary(w, row.Evaluated)
	fmt.Fprintln(w)
	printTargets(w, targets, row.Evaluated.Targets, row.Evaluated.Rounded)
}

func printTargets(w io.Writer, names []string, targets []results.TargetScore, rounded *results.Rounded) {
	var t table.Table
	add := func(name string, score results.TargetScore) {
		row := table.Row{
			table.Shown("target", name), table.Shown("correct when clean", score.Correct), table.Shown("fooled", score.Fooled),
			table.Percent("transfer rate", score.Rate).Marked("white_box", score.WhiteBox),
			table.Shown("95% interval", interval(score.RateCI95)), table.Percent("error on all", score.ErrorAll),
		}
		if score.Hits != nil {
			row = append(row, table.Percent("reached the target class", score.Hits.Value()))
		}
		t.Rows = append(t.Rows, row)
	}
	for i, score := range targets {
		if add(names[i], score); rounded != nil {
			add("  as PNG files", rounded.Targets[i])
		}
	}
	t.Print(w, "")
	if slices.ContainsFunc(targets, func(t results.TargetScore) bool { return t.WhiteBox }) {
		fmt.Fprintln(w, "* white-box: the target is an attacked model, so this is no transfer")
	}
}
