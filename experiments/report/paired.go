package report

import (
	"fmt"
	"slices"

	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/table"
)

func holm(tests int, noun string) string {
	return "adjusted by Holm's method for " + number.Counted(tests, noun)
}

func (s *study) testCount() int { return len(lists.Where(s.paired(), trial.testable)) }

// testNote says how rates are compared with their baselines'.
func (s *study) testNote() string {
	test := "Each network is paired with its baseline by image: the interval is Student's, and p is from McNemar's exact test. " +
		"With one seed they describe these networks, and not a method."
	if len(s.Study.Seeds) > 1 {
		test = "Each is paired with its baseline by seed, on the same images, for Student's interval and test."
		if s.hasVariants() {
			test += " Variants pool their variance in a two-way analysis whose blocks are the seeds."
		}
	}
	return fmt.Sprintf("%s p is %s, and the 95%% intervals hold for them together, by Bonferroni's rule.", test, holm(s.testCount(), "comparison"))
}

// byTrial makes a table with a row for each trial, which is narrow enough for a paper's column however many targets there are.
func (s *study) byTrial(title string, trials []trial, cells func(trial) table.Row, notes ...string) table.Table {
	t := table.Table{Title: title, Notes: notes, Panels: []string{"dataset", "arch", "attack", "eval_attack", "target"}}
	panels := lists.GroupBy(trials, func(t trial) [5]string {
		return [5]string{t.Dataset, t.family(), t.attack, t.evalAttack, t.target}
	})
	if slices.ContainsFunc(trials, func(t trial) bool { return t.Arch != t.family() }) {
		t.Panels = slices.DeleteFunc(t.Panels, func(key string) bool { return key == "arch" })
	}
	for _, one := range slices.Concat(panels...) {
		t.Rows = append(t.Rows, slices.Concat(s.identify(one.model)[:4], s.evalAttackCell(one.evalAttack),
			table.Row{table.Plain("target", "Target", one.target)}, s.seedsCell(one.model), cells(one)))
	}
	if i := slices.IndexFunc(trials, func(t trial) bool { return t.norm != "" && !isVariant(t.model) }); i >= 0 {
		t.Foot = []string{"β bounds each " + trials[i].norm + "'s norm."}
	}
	t.Foot = append(t.Foot, emptyCells(lists.Each(trials, func(t trial) *model { return t.model }))...)
	return t
}

// changeTable is [study.byTrial] with each trial's change from its baseline last.
func (s *study) changeTable(title string, trials []trial, cells func(trial) table.Row, notes ...string) table.Table {
	t := s.byTrial(title, trials, func(t trial) table.Row {
		by := t.rateChange().by
		return append(cells(t), cell("rate_change", "Change", by, points), table.Number("p", "p", by.P, pValue))
	}, append(notes, s.testNote())...)
	over := "seeds"
	if len(s.Study.Seeds) < 2 {
		over = "images, for these networks only"
	}
	foot := "Changes are in percentage points."
	if tests := s.testCount(); tests > 0 {
		foot += fmt.Sprintf(" Their 95%% intervals and p are over %s, adjusted for %s.", over, number.Counted(tests, "comparison"))
	}
	t.Foot = slices.Insert(t.Foot, 0, foot)
	return t
}

func (s *study) pairedTable() table.Table {
	note := "The baseline is the same network, attack and seed with no regulariser."
	if slices.ContainsFunc(s.models, func(m *model) bool { return m.Arch != m.family() }) {
		note += " For a network that the study leaves to Python or takes from each seed's file, it is the first substitute."
	}
	return s.changeTable("Each regularised substitute's transfer rate against its baseline's", s.paired(), func(t trial) table.Row {
		c := t.rateChange()
		return table.Row{table.Number("rate_twin", "Baseline", c.from, percent), table.Number("rate", "Rate", c.to, percent)}
	}, note)
}

// fewestForRateInt is the least number of images on which a rate's interval says anything.
const fewestForRateInt = 30

// rateIntTable is Wang and Farnia's Tables 4 and 8.
func (s *study) rateIntTable() table.Table {
	return s.byTrial("Rate-Int of each regularised substitute, and of its baseline", s.paired(), rateIntCells,
		fmt.Sprintf("Rate-Int is the rate on the n images whose adversarial examples both substitutes classify correctly, each its own. "+
			"With several seeds, n is the least of any. Rate-Int is left out where n is below %d.", fewestForRateInt), s.intervalNote())
}

func rateIntCells(t trial) table.Row {
	var n *float64
	for _, sub := range t.seeds {
		if own := sub.Transfers[t.index]; own.Gained.Of > 0 && (n == nil || float64(own.RateInt.Of) < *n) {
			n = new(float64(own.RateInt.Of))
		}
	}
	var baseline, own stats.Estimate
	if n != nil && *n >= fewestForRateInt {
		baseline = t.share(func(t *transfer) eval.Rate { return t.RateIntBaseline })
		own = t.share(func(t *transfer) eval.Rate { return t.RateInt })
	}
	return table.Row{
		cell("rate_int_twin", "Baseline", baseline, percent), cell("rate_int", "Rate-Int", own, percent),
		table.Number("rate_int_n", "n", n, tenths),
	}
}
