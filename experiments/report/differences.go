package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/table"
)

// A Difference is one row of a transfer table less another, on one target or in the mean over several.
type Difference struct {
	Source  string   `json:"source,omitempty"` // that the compared attacks share, if they do
	Budget  string   `json:"budget"`
	Row     string   `json:"row"`
	Against string   `json:"against"`
	Targets []string `json:"targets"`
	Overall bool     `json:"overall"` // whether those are all the targets that neither row attacked

	Change     float64     `json:"change"`
	ChangeCI95 *[2]float64 `json:"change_ci95"` // by Bonferroni's rule, for the family
	Test       string      `json:"test"`        // mcnemar, paired-t or unpaired
	N          int         `json:"n,omitempty"` // the paired images
	P          float64     `json:"p"`           // by Holm's method, for the family
	RawP       float64     `json:"p_unadjusted"`
	Family     int         `json:"family_size"`

	contest  int
	estimate stats.Estimate
}

const unpaired = "unpaired"

// Differences compares the leading row of each source and budget with the others.
func Differences(compared *results.Results) []Difference {
	return newComparison(compared).differences()
}

// differences has two families of tests: the overall ones, and those on single targets. Which row leads depends on the
// results, so each family counts every pair of rows.
func (c comparison) differences() (all []Difference) {
	sizes := map[bool]int{}
	for i, in := range c.contests() {
		leader := in.leader()
		for _, other := range lists.Where(in.rows, func(row *substitute) bool { return row != leader }) {
			for _, d := range c.comparePair(leader, other) {
				d.contest, d.Source, d.Budget = i, in.source, budgetName(leader)
				d.Row, d.Against = c.rowName(in, leader), c.rowName(in, other)
				all = append(all, d)
			}
		}
		if blackBoxMean(leader, rate) == nil {
			continue
		}
		sizes[true] += pairsOf(len(in.rows))
		for target := range leader.Transfers {
			blackBox := lists.Where(in.rows, func(row *substitute) bool { return !row.Transfers[target].WhiteBox })
			sizes[false] += pairsOf(len(blackBox))
		}
	}
	for overall, size := range sizes {
		adjusted := stats.Adjust(lists.Each(all, func(d Difference) stats.Estimate {
			return orZero(d.estimate, d.Overall == overall)
		}), size)
		for i, e := range adjusted {
			if d := &all[i]; d.Overall == overall {
				d.estimate, d.ChangeCI95, d.P, d.Family = e, e.Interval, *e.P, size
			}
		}
	}
	return all
}

func pairsOf(rows int) int { return rows * (rows - 1) / 2 }

// comparePair compares two rows on each target that neither attacked, and then on all those together.
func (c comparison) comparePair(a, b *substitute) (all []Difference) {
	shared := blackBoxTargets(a, b)
	if shared == nil || (a.Transfers[0].Hits == nil) != (b.Transfers[0].Hits == nil) { // Hits are no errors.
		return nil
	}
	choices := [][]int{shared}
	if len(shared) > 1 {
		choices = append(slices.Collect(slices.Chunk(shared, 1)), shared)
	}
	for _, targets := range choices {
		if d := difference(onTargets(a, targets), onTargets(b, targets)); d.estimate.Value != nil {
			d.Targets = lists.Each(targets, func(i int) string { return c.Comparison.Targets[i] })
			d.Overall, d.Change, d.RawP = len(targets) == len(shared), *d.estimate.Value, *d.estimate.P
			all = append(all, d)
		}
	}
	return all
}

// difference tests the mean over two rows' targets, image by image if the rows have the same images.
func difference(a, b *substitute) (d Difference) {
	if a.CleanImages != b.CleanImages {
		if first, second := meanSuccess(a), meanSuccess(b); first.Value != nil && second.Value != nil {
			d.Test, d.estimate = unpaired, stats.Apart(first, second)
		}
		return d
	}
	rates := make([]stats.Changes, len(a.Transfers))
	for t := range rates {
		rates[t] = changes(a.Transfers[t].Attempts, b.Transfers[t].Attempts)
	}
	if d.Test = "mcnemar"; len(rates) > 1 {
		d.Test = "paired-t"
	}
	d.estimate, d.N = stats.PairedRates(rates)
	return d
}

func changes(a, b []results.Attempt) stats.Changes {
	all := make(stats.Changes, len(a))
	for i := range all {
		if all[i] = orZero(1.0, a[i].Succeeded) - orZero(1.0, b[i].Succeeded); !a[i].Counted || !b[i].Counted {
			all[i] = math.NaN()
		}
	}
	return all
}

func isOverall(d Difference) bool { return d.Overall }

// differenceTable has a row for each difference, so it fits a paper's column however many targets there are.
func differenceTable(all []Difference) table.Table {
	t := table.Of(all, func(d Difference) table.Row {
		target := d.Targets[0]
		if len(d.Targets) > 1 {
			target = fmt.Sprint("mean of ", len(d.Targets))
		}
		return table.Row{
			table.Plain("source", "Source", orNil(&d.Source, d.Source != "")),
			table.Plain("budget", "Budget", d.Budget),
			table.Plain("row", "Leader", d.Row), table.Plain("against", "Against", d.Against),
			table.Plain("target", "Target", target),
			cell("change", "Change", d.estimate, points).Marked(unpaired, d.Test == unpaired),
			table.Number("p", "p", &d.P, pValue),
		}
	})
	t.Title = "The leading row's rate less each other row's, in percentage points"
	t.Panels = []string{"source", "budget", "row"}
	t.Notes = []string{
		"Two rows are compared on the targets that neither attacked, and paired by image. " +
			"On one target, p is from McNemar's exact test. " +
			"For a mean it is from Student's test on each image's contribution, " +
			"since the targets share the images. The intervals are Student's.",
		"p is adjusted by Holm's method, and the intervals by Bonferroni's rule, " +
			"for every pair of rows, since the results choose the leader. " +
			"The tests cover the choice of images, and not an attack's own random draws or the choice of models.",
	}
	families := lists.GroupBy(all, isOverall)
	sizes := lists.Each(families, func(family []Difference) string {
		if len(families) == 1 {
			return number.Counted(family[0].Family, "comparison")
		} else if family[0].Overall {
			return number.Counted(family[0].Family, "overall comparison")
		}
		return fmt.Sprint(family[0].Family, " on single targets")
	})
	t.Foot = []string{"Change is the leader's rate less the other's, in points. " +
		"95% intervals and p are over images, adjusted for " +
		strings.Join(sizes, ", or ") + "."}
	if slices.ContainsFunc(all, func(d Difference) bool { return d.Test == unpaired }) {
		t.Foot = append(t.Foot, "* The two rows have different images or labels, so the test is unpaired.")
	}
	return t
}
