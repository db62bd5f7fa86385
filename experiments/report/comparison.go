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
	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/internal/figure"
	"github.com/advgap/advgap/internal/label"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/table"
)

// A comparison is reported as papers on transfer attacks print it.
type comparison struct {
	*results.Results
	attackNames map[*substitute]string
}

func newComparison(c *results.Results) comparison {
	out := comparison{c, map[*substitute]string{}}
	whole := label.Attacks(lists.Each(c.Substitutes, func(row *substitute) attacks.Settings { return row.Evaluated.Attack }))
	for _, row := range c.Substitutes {
		out.attackNames[row] = row.Evaluated.Attack.Label() + strings.TrimPrefix(whole(row.Evaluated.Attack), row.Evaluated.Attack.String())
		if !row.IsAttack() {
			out.attackNames[row] = row.Arch
		}
	}
	return out
}

// PrintComparison writes a comparison's main table and its overall differences, with tabs between their columns.
func PrintComparison(w io.Writer, compared *results.Results) {
	c := newComparison(compared)
	condensed(c.rateTable()).Print(w, "")
	fmt.Fprintf(w, "Each rate's 95%% interval lies within %s points of it.\n", points(math.Ceil(1000*c.margin())/1000))
	groups := c.byCleanImages()
	for _, rows := range groups {
		var correct []string
		for i, t := range rows[0].Transfers {
			correct = append(correct, fmt.Sprint(table.OneLine(c.Comparison.Targets[i]), " ", t.Rate.Of))
		}
		sources := table.OneLine(names.Join(distinct(rows, sourceName)))
		if p := rows[0].Evaluated.Preprocessing; p != (data.Preprocessing{}) {
			fmt.Fprintf(w, "For %s, images are %v. ", sources, p)
		} else if len(groups) > 1 {
			fmt.Fprintf(w, "Source: %s. ", sources)
		}
		fmt.Fprintf(w, "Correct when clean: %s.\n", strings.Join(correct, ", "))
	}
	for _, set := range c.sets() {
		fmt.Fprintln(w, table.OneLine(perturbationFact(set)))
	}
	if overall := lists.Where(c.differences(), isOverall); len(overall) > 0 {
		fmt.Fprintln(w)
		differenceTable(overall).Condensed("against").Print(w, "")
	}
}

func perturbationFact(set *substitute) string {
	p := set.Paired.Perturbations
	fact := fmt.Sprintf("The largest perturbation of %s is %.4g/255 in L∞, and %.4g in L2", set.Arch, 255*p.Linf, p.L2)
	if set.Evaluated.Eps == nil {
		return fact + "; no budget was checked."
	}
	return fmt.Sprintf("%s; over the budget: %d.", fact, len(p.OverBudget))
}

// margin is the furthest that any rate's interval reaches from it.
func (c comparison) margin() (furthest float64) {
	for _, row := range c.Substitutes {
		for _, t := range row.Transfers {
			if e := wilson(success(t)); e.Value != nil {
				furthest = max(furthest, *e.Value-e.Interval[0], e.Interval[1]-*e.Value)
			}
		}
	}
	return furthest
}

// byCleanImages groups the rows whose targets fare alike on the clean images. Each source
// may resize those in its own way, and gives them its own labels if they have none.
func (c comparison) byCleanImages() [][]*substitute {
	return lists.GroupBy(c.Substitutes, func(row *substitute) string {
		return fmt.Sprint(row.CleanImages, row.Evaluated.Preprocessing,
			lists.Each(row.Transfers, func(t *transfer) int { return t.Rate.Of }))
	})
}

func (c comparison) fill(p *page, out *folder) {
	if len(c.Substitutes) == 0 {
		return
	}
	sheets, warnings := c.sheets()
	p.Comparisons = c.differences()
	p.Findings, p.Warnings = c.findings(p.Comparisons), slices.Concat(p.Warnings, warnings)
	p.tables = []table.Table{c.rateTable()}
	p.Sections = []section{
		{"Results", slices.Concat(out.table("transfer", p.tables[0]), out.plots(c.ratePlots()), out.plots(c.accuracyPlots()))},
		{"Perturbations", out.plots(sheets)},
		{"Statistics", slices.Concat(out.table("paired", differenceTable(p.Comparisons)),
			out.table("intervals", c.intervalTable()))},
		{"Targets", slices.Concat(out.table("targets", c.targetTable()), out.table("error-all", c.errorTable()))},
	}
}

// success is what an attack aims for: a target's errors among the images that it classifies correctly when clean,
// or its answers of the target class.
func success(t *transfer) eval.Rate {
	if t.Hits != nil {
		return *t.Hits
	}
	return t.Rate
}

func rate(t *transfer) *float64 { return success(t).Value() }

func isWhiteBox(t *transfer) bool { return t.WhiteBox }

// blackBoxMean is the mean over the targets that were not attacked, or nil if there are none or one has no value.
func blackBoxMean(row *substitute, of func(*transfer) *float64) *float64 {
	values := lists.Each(lists.Where(row.Transfers, func(t *transfer) bool { return !t.WhiteBox }), of)
	if values == nil || slices.Contains(values, nil) {
		return nil
	}
	return new(stat.Mean(lists.Each(values, func(v *float64) float64 { return *v }), nil))
}

// meanSuccess is the black-box mean of the rates. Its interval has the means of their intervals' ends. That is wide
// enough however the targets agree on the images that they share, as a mean's standard deviation is at most the mean of its terms'.
func meanSuccess(row *substitute) stats.Estimate {
	mean := stats.Estimate{Value: blackBoxMean(row, rate)}
	if mean.Value != nil {
		end := func(i int) float64 {
			return *blackBoxMean(row, func(t *transfer) *float64 { return &success(t).Interval()[i] })
		}
		mean.Interval = &[2]float64{end(0), end(1)}
	}
	return mean
}

func (c comparison) measure() string {
	if slices.ContainsFunc(c.Substitutes, func(row *substitute) bool { return row.Evaluated.Hits != nil }) {
		return "Targeted success rate"
	}
	return "Transfer rate"
}

// attackName leaves the budget out, and adds the settings that tell an attack from others of its name.
func (c comparison) attackName(row *substitute) string { return c.attackNames[row] }

func budgetName(row *substitute) string {
	if row.Evaluated.Attack.Eps == nil {
		return "none"
	}
	return fmt.Sprint(figure.Norm(string(row.Evaluated.Attack.Norm)), " ", row.Evaluated.Attack.Eps)
}

func sourceName(row *substitute) string { return row.Arch }

func (c comparison) identify(row *substitute) table.Row {
	return table.Row{
		table.Plain("dataset", "Data", c.Comparison.Data), table.Plain("n", "Images", row.Evaluated.N),
		table.Plain("source", "Source", orNil(&row.Arch, row.IsAttack())),
		table.Plain("budget", "Budget", budgetName(row)), table.Plain("attack", "Attack", c.attackName(row)),
		table.Plain("gradients", "Gradients", orNil(row.Evaluated.Gradients, row.Evaluated.Gradients != nil)),
	}
}

// groups returns the rows of each source and budget. Sets of examples have no source.
func (c comparison) groups() [][]*substitute {
	return lists.GroupBy(c.Substitutes, func(row *substitute) [2]string {
		return [2]string{orZero(row.Arch, row.IsAttack()), budgetName(row)}
	})
}

// byTarget makes a table of percentages, with a row for each source, budget and attack.
func (c comparison) byTarget(title, key string, of func(*transfer) *float64, notes ...string) table.Table {
	t := table.Table{Title: title + ", in percent", Notes: notes}
	var rows []*substitute
	for _, group := range c.groups() {
		if len(rows) > 0 && len(group) > 1 {
			t.Rules = append(t.Rules, len(rows))
		}
		rows = append(rows, group...)
	}
	for _, row := range rows {
		cells := c.identify(row)
		for i, score := range row.Transfers {
			cells = append(cells, table.Number(key+"_"+c.Comparison.Targets[i], c.Comparison.Targets[i], of(score), points).Marked("white_box", score.WhiteBox))
		}
		t.Rows = append(t.Rows, append(cells, table.Number("black_box_mean", "Black-box mean", blackBoxMean(row, of), points)))
	}
	c.embolden(rows, t.Rows)
	if !slices.ContainsFunc(rows, func(row *substitute) bool { return len(row.Transfers)-len(lists.Where(row.Transfers, isWhiteBox)) > 1 }) {
		t.Rows = lists.Each(t.Rows, func(cells table.Row) table.Row { return cells[:len(cells)-1] })
	}
	if t.Foot = []string{title + " in %."}; slices.ContainsFunc(rows, func(row *substitute) bool { return slices.ContainsFunc(row.Transfers, isWhiteBox) }) {
		t.Foot[0] += " * White-box."
	}
	if len(distinct(rows, func(row *substitute) string { return row.CleanImages })) > 1 {
		t.Foot[0] += " The rows do not all have the same images and labels."
	}
	if len(c.sets()) > 0 {
		t.Foot = append(t.Foot,
			"The source of saved examples is unknown, so their rows count every target as black-box.")
	}
	return t
}

func (c comparison) rateTable() table.Table {
	definition := rateNote
	if c.measure() != "Transfer rate" {
		definition = "A targeted attack's rate is the share of its examples that the target takes for the class aimed at."
	}
	return c.byTarget(c.measure(), "rate", rate, definition,
		"A white-box target is one that was attacked, and is left out of the mean. Gradients are those that an attack takes for each image.",
		"Bold marks the highest value among the attacks on one source within one budget, "+
			"or with one attack among the sources. It is no test: see the paired differences.")
}

func (c comparison) errorTable() table.Table {
	return c.byTarget("Error over all images", "error_all", func(t *transfer) *float64 { return t.ErrorAll.Value() },
		errorAllNote)
}

func (c comparison) intervalTable() table.Table {
	t := c.byTarget(c.measure(), "rate", rate,
		"The intervals are Wilson's. They cover the choice of images, and not an attack's own random draws. "+
			"A mean's interval has the means of its targets' ends, which allows for their sharing the images.")
	t.Title, t.Foot = c.measure()+" with its interval, in percent", append(t.Foot, intervalsFoot)
	for i, row := range slices.Concat(c.groups()...) {
		estimates := append(lists.Each(row.Transfers, func(t *transfer) stats.Estimate { return wilson(success(t)) }), meanSuccess(row))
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
		for i, score := range rows[0].Transfers {
			t.Rows = append(t.Rows, table.Row{
				table.Plain("dataset", "Data", c.Comparison.Data), table.Plain("sources", "Source", sources),
				table.Plain("target", "Target", c.Comparison.Targets[i]), table.Plain("preprocessing", "Images", rows[0].Evaluated.Preprocessing.String()),
				cell("accuracy", "Accuracy", wilson(score.Target.Accuracy), points),
			})
		}
	}
	return t
}

// facts lists the settings that the tables leave out.
func (c comparison) facts() (all []string) {
	for _, row := range c.Substitutes {
		subject := row.Arch + "'s"
		if from := strings.Join(row.From, " and "); row.IsAttack() && from != row.Arch {
			subject = fmt.Sprintf("%s is %s; its", row.Arch, from)
		}
		all = append(all, fmt.Sprintf("%s %s are %v.", subject, number.Counted(row.Evaluated.N, "image"), row.Evaluated.Preprocessing))
	}
	all = append(all, lists.Each(c.sets(), perturbationFact)...)
	for _, row := range lists.Where(c.Substitutes, (*substitute).IsAttack) {
		all = append(all, "An attack has "+strings.Join(label.Differences(row.Evaluated.Attack, nil), ", ")+".")
	}
	return append(all, fmt.Sprintf("The seed is %d.", c.Comparison.Seed))
}
