package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/experiments/internal/label"
	"github.com/advgap/advgap/experiments/report/internal/table"
	"github.com/advgap/advgap/internal/figure"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
)

// A comparison is reported as papers on transfer attacks print it.
type comparison struct{ *experiments.Comparison }

type (
	comparisonRow = *experiments.ComparisonRow
	targetScore   = experiments.TargetScore
)

// PrintComparison writes a comparison's main table, with tabs between its columns.
func PrintComparison(w io.Writer, c *experiments.Comparison) {
	fmt.Fprint(w, condensed(comparison{c}.rateTable()).Tabbed())
	groups := comparison{c}.byCleanImages()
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

// success is what an attack aims for: a target's errors among the images that it gets right when clean, or its answers of the target class.
func success(t targetScore) experiments.Rate {
	if t.Hits != nil {
		return *t.Hits
	}
	return experiments.Rate{Count: t.Fooled, Of: t.Correct}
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

func percentage(share float64) string { return fmt.Sprintf("%.1f", 100*share) }

func (c comparison) measure() string {
	if slices.ContainsFunc(c.Rows, func(row comparisonRow) bool { return row.Hits != nil }) {
		return "Targeted success rate"
	}
	return "Transfer rate"
}

// attackName leaves the budget out, and adds the settings that tell an attack from others of its name.
func (c comparison) attackName(row comparisonRow) string {
	alike := where(c.Rows, func(other comparisonRow) bool { return other.Attack.String() == row.Attack.String() })
	whole := label.Attacks(each(alike, func(other comparisonRow) attacks.Settings { return other.Attack }))(row.Attack)
	return row.Attack.Name + strings.TrimPrefix(whole, row.Attack.String())
}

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
	averages := slices.ContainsFunc(rows, func(row comparisonRow) bool { return len(row.Targets)-len(where(row.Targets, isWhiteBox)) > 1 })
	for _, row := range rows {
		cells := c.identify(row)
		for i, score := range row.Targets {
			cell := table.Number(key+"_"+c.Targets[i], c.Targets[i], of(score), percentage).Marked("white_box", score.WhiteBox)
			cell.Bold = c.isBest(row, func(other comparisonRow) *float64 { return orZero(of(other.Targets[i]), !other.Targets[i].WhiteBox) })
			cells = append(cells, cell)
		}
		if averages {
			cell := table.Number("black_box_mean", "Black-box mean", blackBoxMean(row, of), percentage)
			cell.Bold = c.isBest(row, func(other comparisonRow) *float64 { // Means over different targets do not compare.
				return orZero(blackBoxMean(other, of), slices.Equal(each(other.Targets, isWhiteBox), each(row.Targets, isWhiteBox)))
			})
			cells = append(cells, cell)
		}
		t.Rows = append(t.Rows, cells)
	}
	if t.Foot = []string{title + " in %."}; slices.ContainsFunc(rows, func(row comparisonRow) bool { return slices.ContainsFunc(row.Targets, isWhiteBox) }) {
		t.Foot[0] += " * White-box."
	}
	return t
}

func orZero[T any](value T, wanted bool) (_ T) {
	if wanted {
		return value
	}
	return
}

// isBest reports whether a row's value is the highest, as it is printed, among the attacks
// on its source within its budget. With one attack, the sources are compared. Where all are equal, none is best.
func (c comparison) isBest(row comparisonRow, value func(comparisonRow) *float64) bool {
	oneAttack := len(distinct(c.Rows, c.attackName)) == 1
	compared := where(c.Rows, func(other comparisonRow) bool {
		return other != row && value(other) != nil && budgetName(other) == budgetName(row) && (oneAttack || other.Source == row.Source)
	})
	own := value(row)
	unlike := where(compared, func(other comparisonRow) bool { return own != nil && percentage(*value(other)) != percentage(*own) })
	return len(unlike) > 0 && !slices.ContainsFunc(unlike, func(other comparisonRow) bool { return *value(other) > *own })
}

func (c comparison) rateTable() table.Table {
	definition := "A rate is the target's error on the adversarial examples, among the images that it gets right when clean."
	if c.measure() != "Transfer rate" {
		definition = "A targeted attack's rate is the share of its examples that the target takes for the class aimed at."
	}
	return c.byTarget(c.measure(), "rate", rate, definition,
		"A white-box target is one that was attacked, and is left out of the mean. Gradients are those that an attack takes for each image.",
		"Bold marks the highest value among the attacks on one source within one budget, or with one attack among the sources. It is no test: see the intervals.")
}

func (c comparison) errorTable() table.Table {
	return c.byTarget("Error over all images", "error_all", func(t targetScore) *float64 { return t.ErrorAll },
		"Other toolkits call this the success rate. It counts the images that the target gets wrong when clean, too.")
}

func (c comparison) intervalTable() table.Table {
	t := table.Table{Title: c.measure() + " with its interval, in percent", Foot: c.rateTable().Foot, Notes: []string{
		"In brackets: Wilson's 95% interval. It covers the choice of images, and not an attack's own random draws.",
	}}
	for _, row := range slices.Concat(c.groups()...) {
		cells := c.identify(row)
		for i, score := range row.Targets {
			cell := table.Number("rate_"+c.Targets[i], c.Targets[i], rate(score), percentage)
			cells = append(cells, cell.Within(success(score).Interval()).Marked("white_box", score.WhiteBox))
		}
		t.Rows = append(t.Rows, cells)
	}
	return t
}

func (c comparison) targetTable() table.Table {
	t := table.Table{Title: "The targets' accuracy on clean images, in percent"}
	for _, rows := range c.byCleanImages() {
		for i, score := range rows[0].Targets {
			right := experiments.Rate{Count: score.Correct, Of: rows[0].N}
			t.Rows = append(t.Rows, table.Row{
				table.Plain("dataset", "Data", c.Data), table.Plain("sources", "Source", names.Join(distinct(rows, sourceName))),
				table.Plain("target", "Target", c.Targets[i]), table.Plain("preprocessing", "Images", rows[0].Preprocessing.String()),
				table.Number("accuracy", "Accuracy", right.Value(), percentage).Within(right.Interval()),
			})
		}
	}
	return t
}

// results has a row for each source, attack and target. Columns that a study has too have its names.
func (c comparison) results() (t table.Table) {
	for _, row := range c.Rows {
		for i, score := range row.Targets {
			value := func(key string, v *float64) table.Cell { return table.Number(key, "", v, share) }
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

func (c comparison) findings() (all []string) {
	for _, rows := range c.groups() {
		if best := bestOf(rows); blackBoxMean(best, rate) != nil {
			all = append(all, fmt.Sprintf("From %s within %s, %s has the highest mean rate on other models: %s%%.",
				best.Source, budgetName(best), c.attackName(best), percentage(*blackBoxMean(best, rate))))
			if len(rows) == 1 {
				all[len(all)-1] = strings.Replace(all[len(all)-1], "the highest", "a", 1)
			}
		}
	}
	if counts := distinct(c.Rows, func(row comparisonRow) string { return fmt.Sprint(orNil(row.Gradients, row.Gradients != nil)) }); len(counts) > 1 {
		all = append(all, "The attacks take different numbers of gradients, so a higher rate may only be bought with more work.")
	}
	return all
}

// bestOf returns the last of the rows with the highest black-box mean.
func bestOf(rows []comparisonRow) comparisonRow {
	best := rows[0]
	for _, row := range rows {
		if own, most := blackBoxMean(row, rate), blackBoxMean(best, rate); own != nil && (most == nil || *own >= *most) {
			best = row
		}
	}
	return best
}

// facts lists the settings that the tables leave out.
func (c comparison) facts() (all []string) {
	for _, row := range c.Rows {
		all = append(all, fmt.Sprintf("%s is %s; its %s are %v.", row.Source, strings.Join(row.From, " and "), number.Counted(row.N, "image"), row.Preprocessing))
	}
	for _, row := range c.Rows {
		all = append(all, "An attack has "+strings.Join(label.Differences(row.Attack, nil), ", ")+".")
	}
	return append(all, fmt.Sprintf("The seed is %d.", c.Seed))
}
