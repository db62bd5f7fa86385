package report

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/experiments/internal/label"
	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/experiments/report/internal/table"
	"github.com/advgap/advgap/internal/figure"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
)

// A comparison is reported as papers on transfer attacks print it.
type comparison struct {
	*experiments.Comparison
	attackNames map[comparisonRow]string
}

func newComparison(c *experiments.Comparison) comparison {
	out := comparison{c, map[comparisonRow]string{}}
	whole := label.Attacks(each(c.Rows, func(row comparisonRow) attacks.Settings { return row.Attack }))
	for _, row := range c.Rows {
		out.attackNames[row] = row.Attack.Name + strings.TrimPrefix(whole(row.Attack), row.Attack.String())
	}
	return out
}

type (
	comparisonRow = *experiments.ComparisonRow
	targetScore   = experiments.TargetScore
)

// PrintComparison writes a comparison's main table, with tabs between its columns.
func PrintComparison(w io.Writer, compared *experiments.Comparison) {
	c := newComparison(compared)
	fmt.Fprint(w, condensed(c.rateTable()).Tabbed())
	fmt.Fprintf(w, "Each rate's 95%% interval lies within %s points of it.\n", points(math.Ceil(1000*c.margin())/1000))
	groups := c.byCleanImages()
	for _, rows := range groups {
		var right []string
		for i, t := range rows[0].Targets {
			right = append(right, fmt.Sprint(table.OneLine(c.Targets[i]), " ", t.Correct))
		}
		sources := table.OneLine(names.Join(distinct(rows, sourceName)))
		if p := rows[0].Preprocessing; p != (data.Preprocessing{}) {
			fmt.Fprintf(w, "For %s, images are %v. ", sources, p)
		} else if len(groups) > 1 {
			fmt.Fprintf(w, "Source: %s. ", sources)
		}
		fmt.Fprintf(w, "Right when clean: %s.\n", strings.Join(right, ", "))
	}
}

// margin is the furthest that any rate's interval reaches from it.
func (c comparison) margin() (furthest float64) {
	for _, row := range c.Rows {
		for _, t := range row.Targets {
			if e := wilson(success(t)); e.Value != nil {
				furthest = max(furthest, *e.Value-e.Interval[0], e.Interval[1]-*e.Value)
			}
		}
	}
	return furthest
}

// byCleanImages groups the rows whose targets fare alike on the clean images. Each source
// may resize those in its own way, and gives them its own labels if they have none.
func (c comparison) byCleanImages() [][]comparisonRow {
	return groupBy(c.Rows, func(row comparisonRow) string {
		return fmt.Sprint(row.Preprocessing, each(row.Targets, func(t targetScore) int { return t.Correct }))
	})
}

func (c comparison) fill(p *page, out *folder) table.Table {
	if len(c.Rows) == 0 {
		return table.Table{}
	}
	sheets, warnings := c.sheets()
	p.Findings, p.Warnings, p.tables = c.findings(), slices.Concat(p.Warnings, c.Warnings, warnings), []table.Table{c.rateTable()}
	p.Sections = []section{
		{"Results", slices.Concat(out.table("transfer", p.tables[0]), out.plots(c.ratePlots()), out.plots(c.accuracyPlots()))},
		{"Perturbations", out.plots(sheets)},
		{"Statistics", out.table("intervals", c.intervalTable())},
		{"Targets", slices.Concat(out.table("targets", c.targetTable()), out.table("error-all", c.errorTable()))},
	}
	return c.results()
}

// success is what an attack aims for: a target's errors among the images that it classifies correctly when clean,
// or its answers of the target class.
func success(t targetScore) eval.Rate {
	if t.Hits != nil {
		return *t.Hits
	}
	return eval.Rate{Count: t.Fooled, Of: t.Correct}
}

func rate(t targetScore) *float64 { return success(t).Value() }

func isWhiteBox(t targetScore) bool { return t.WhiteBox }

// blackBoxMean is the mean over the targets that were not attacked, or nil if there are none or one has no value.
func blackBoxMean(row comparisonRow, of func(targetScore) *float64) *float64 {
	values := each(where(row.Targets, func(t targetScore) bool { return !t.WhiteBox }), of)
	if values == nil || slices.Contains(values, nil) {
		return nil
	}
	return new(stat.Mean(each(values, func(v *float64) float64 { return *v }), nil))
}

// meanSuccess is the black-box mean of the rates. Its interval has the means of their intervals' ends. That is wide
// enough however the targets agree on the images that they share, as a mean's standard deviation is at most the mean of its terms'.
func meanSuccess(row comparisonRow) stats.Estimate {
	mean := stats.Estimate{Value: blackBoxMean(row, rate)}
	if mean.Value != nil {
		end := func(i int) float64 {
			return *blackBoxMean(row, func(t targetScore) *float64 { return &success(t).Interval()[i] })
		}
		mean.Interval = &[2]float64{end(0), end(1)}
	}
	return mean
}

func (c comparison) measure() string {
	if slices.ContainsFunc(c.Rows, func(row comparisonRow) bool { return row.Hits != nil }) {
		return "Targeted success rate"
	}
	return "Transfer rate"
}

// attackName leaves the budget out, and adds the settings that tell an attack from others of its name.
func (c comparison) attackName(row comparisonRow) string { return c.attackNames[row] }

func budgetName(row comparisonRow) string {
	if row.Attack.Eps == nil {
		return "none"
	}
	return fmt.Sprint(figure.Norm(string(row.Attack.Norm)), " ", row.Attack.Eps)
}

func sourceName(row comparisonRow) string { return row.Source }

func (c comparison) identify(row comparisonRow) table.Row {
	return table.Row{
		table.Plain("dataset", "Data", c.Data), table.Plain("n", "Images", row.N),
		table.Plain("source", "Source", row.Source), table.Plain("budget", "Budget", budgetName(row)), table.Plain("attack", "Attack", c.attackName(row)),
		table.Plain("gradients", "Gradients", orNil(row.Gradients, row.Gradients != nil)),
	}
}

// groups returns the rows of each source and budget.
func (c comparison) groups() [][]comparisonRow {
	return groupBy(c.Rows, func(row comparisonRow) [2]string { return [2]string{row.Source, budgetName(row)} })
}

// byTarget makes a table of percentages, with a row for each source, budget and attack.
func (c comparison) byTarget(title, key string, of func(targetScore) *float64, notes ...string) table.Table {
	t := table.Table{Title: title + ", in percent", Notes: notes}
	var rows []comparisonRow
	for _, group := range c.groups() {
		if len(rows) > 0 && len(group) > 1 {
			t.Rules = append(t.Rules, len(rows))
		}
		rows = append(rows, group...)
	}
	for _, row := range rows {
		cells := c.identify(row)
		for i, score := range row.Targets {
			cells = append(cells, table.Number(key+"_"+c.Targets[i], c.Targets[i], of(score), points).Marked("white_box", score.WhiteBox))
		}
		t.Rows = append(t.Rows, append(cells, table.Number("black_box_mean", "Black-box mean", blackBoxMean(row, of), points)))
	}
	c.embolden(rows, t.Rows)
	if !slices.ContainsFunc(rows, func(row comparisonRow) bool { return len(row.Targets)-len(where(row.Targets, isWhiteBox)) > 1 }) {
		t.Rows = each(t.Rows, func(cells table.Row) table.Row { return cells[:len(cells)-1] })
	}
	if t.Foot = []string{title + " in %."}; slices.ContainsFunc(rows, func(row comparisonRow) bool { return slices.ContainsFunc(row.Targets, isWhiteBox) }) {
		t.Foot[0] += " * White-box."
	}
	return t
}

func (c comparison) rateTable() table.Table {
	definition := "A rate is the target's error on the adversarial examples, among the images that it classifies correctly when clean."
	if c.measure() != "Transfer rate" {
		definition = "A targeted attack's rate is the share of its examples that the target takes for the class aimed at."
	}
	return c.byTarget(c.measure(), "rate", rate, definition,
		"A white-box target is one that was attacked, and is left out of the mean. Gradients are those that an attack takes for each image.",
		"Bold marks the highest value among the attacks on one source within one budget, or with one attack among the sources. It is no test: see the intervals.")
}

func (c comparison) errorTable() table.Table {
	return c.byTarget("Error over all images", "error_all", func(t targetScore) *float64 { return t.ErrorAll },
		"Other toolkits call this the success rate. It counts the images that the target misclassifies when clean, too.")
}

func (c comparison) intervalTable() table.Table {
	t := c.byTarget(c.measure(), "rate", rate,
		"In brackets: Wilson's 95% interval. It covers the choice of images, and not an attack's own random draws. "+
			"A mean's interval has the means of its targets' ends, which allows for their sharing the images.")
	t.Title, t.Foot = c.measure()+" with its interval, in percent", append(t.Foot, "In brackets: 95% intervals.")
	for i, row := range slices.Concat(c.groups()...) {
		estimates := append(each(row.Targets, func(t targetScore) stats.Estimate { return wilson(success(t)) }), meanSuccess(row))
		cells := t.Rows[i][len(c.identify(row)):]
		for j := range cells {
			cells[j].Interval, cells[j].Bold = estimates[j].Interval, false
		}
	}
	return t
}

func (c comparison) targetTable() table.Table {
	t := table.Table{Title: "The targets' accuracy on clean images, in percent", Foot: []string{"Accuracy in %, with its 95% interval."}}
	for _, rows := range c.byCleanImages() {
		sources := names.Join(distinct(rows, sourceName))
		for i, score := range rows[0].Targets {
			correct := eval.Rate{Count: score.Correct, Of: rows[0].N}
			t.Rows = append(t.Rows, table.Row{
				table.Plain("dataset", "Data", c.Data), table.Plain("sources", "Source", sources),
				table.Plain("target", "Target", c.Targets[i]), table.Plain("preprocessing", "Images", rows[0].Preprocessing.String()),
				cell("accuracy", "Accuracy", wilson(correct), points),
			})
		}
	}
	return t
}

// results has a row for each source, attack and target. Columns that a study has too have its names.
func (c comparison) results() (t table.Table) {
	for _, row := range c.Rows {
		for i, score := range row.Targets {
			value := func(key string, v *float64) table.Cell { return table.Number(key, "", v, percent) }
			plain := func(key string, v any) table.Cell { return table.Plain(key, "", v) }
			t.Rows = append(t.Rows, table.Row{
				plain("dataset", c.Data), plain("arch", row.Source), plain("eval_attack", c.attackName(row)), plain("eval_norm", string(row.Attack.Norm)),
				value("eval_eps", row.Eps), plain("gradients", orNil(row.Gradients, row.Gradients != nil)), plain("target", c.Targets[i]),
				plain("white_box", score.WhiteBox), value("rate", score.Rate).Within(score.RateCI95), plain("fooled", score.Fooled), plain("correct", score.Correct),
				plain("n", row.N), value("error_all", score.ErrorAll), value("targeted_rate", orZero(rate(score), score.Hits != nil)),
			})
		}
	}
	return t
}

// facts lists the settings that the tables leave out.
func (c comparison) facts() (all []string) {
	for _, row := range c.Rows {
		subject := row.Source + "'s"
		if from := strings.Join(row.From, " and "); from != row.Source {
			subject = fmt.Sprintf("%s is %s; its", row.Source, from)
		}
		all = append(all, fmt.Sprintf("%s %s are %v.", subject, number.Counted(row.N, "image"), row.Preprocessing))
	}
	for _, row := range c.Rows {
		all = append(all, "An attack has "+strings.Join(label.Differences(row.Attack, nil), ", ")+".")
	}
	return append(all, fmt.Sprintf("The seed is %d.", c.Seed))
}
