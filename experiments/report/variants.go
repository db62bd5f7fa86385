package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/internal/figure"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/table"
)

func isVariant(m *model) bool { return m.Variant != "" }

func (s *study) hasVariants() bool { return slices.ContainsFunc(s.models, isVariant) }

// family names the network of a model's baseline, which an external substitute does not share.
func (m *model) family() string { return cmp.Or(m.baseline, m).Arch }

func fromFile(m *model) bool { return m.network.Model != "" }

func (s *study) variantTrials() []trial {
	return lists.Where(s.trials(), func(t trial) bool { return isVariant(t.model) })
}

// poolVariants tests variants' rates against their baseline's. A few seeds say little of one
// pair's spread, so the variants that have every seed and the baseline's attack pool theirs.
func poolVariants(trials []trial) map[trial]stats.Estimate {
	rates := func(t trial) (values []float64) {
		for _, sub := range t.seeds {
			if rate := sub.Transfers[t.index].Rate.Value(); rate != nil {
				values = append(values, *rate)
			}
		}
		return values
	}
	whole := func(t trial) bool { return len(t.seeds) > 1 && len(rates(t)) == len(t.seeds) }
	baseline := func(t trial) trial { return t.baseline.trials[t.index] }
	changes := map[trial]stats.Estimate{}
	variants := lists.Where(trials, func(t trial) bool { return isVariant(t.model) && t.attackedAlike() && whole(t) && whole(baseline(t)) })
	for _, pooled := range lists.GroupBy(variants, baseline) {
		for i, change := range stats.Blocked(lists.Each(append([]trial{baseline(pooled[0])}, pooled...), rates)) {
			changes[pooled[i]] = change
		}
	}
	return changes
}

// variantTable is the study's answer: each variant's gap, rates, and their changes from the baseline.
func (s *study) variantTable() table.Table {
	models, note := s.withBaselines(isVariant), "A change is the variant's transfer rate less the baseline's."
	if slices.ContainsFunc(models, fromFile) {
		note += " A model from a file may have been trained on more images than the baseline, the targets' among them."
	}
	return s.changeTable("Each variant against the baseline", trialsOf(models), func(t trial) table.Row {
		return table.Row{table.Number("gen_err", "Gen. Err.", t.genErr().Value, percent), table.Number("rate", "Rate", t.rate().Value, percent)}
	}, note)
}

func (s *study) variantPlots() (plots []plot) {
	against := func(l line) line { return line{l.baseline, l.baseline.trials[l.targets[0].index].evalAttack, nil} }
	shown := lists.Where(lines(s.models), func(l line) bool { return isVariant(l.model) && l.targets != nil })
	for _, scene := range lists.GroupBy(shown, func(l line) string { return against(l).scene() }) {
		variants, networks := distinct(scene, line.regulariser), distinct(scene, line.family)
		panel := figure.Panel{X: figure.Axis{Names: variants}, Y: figure.Percentages("")}
		panel.Y.Label = "Change in transfer rate (points)"
		panel.Series = []figure.Series{{Style: figure.Black, Line: true, Dashed: true, Points: []figure.Point{{X: -0.5}, {X: float64(len(variants)) - 0.5}}}}
		shown := slices.Concat(lists.Each(scene, func(l line) []trial { return l.targets })...)
		curves := lists.GroupBy(shown, func(t trial) [2]string { return [2]string{t.family(), t.target} })
		for style, trials := range curves {
			series := figure.Series{Name: "on " + trials[0].target, Style: style, Markers: true}
			if len(networks) > 1 {
				series.Name = trials[0].family() + " " + series.Name
			}
			aside := 0.6 * (float64(style) - float64(len(curves)-1)/2) / float64(len(curves))
			for _, t := range trials {
				series.Points = append(series.Points, point(new(float64(slices.Index(variants, t.regulariser()))+aside), t.rateChange().by)...)
			}
			panel.Series = append(panel.Series, series)
		}
		if slices.ContainsFunc(panel.Series[1:], func(s figure.Series) bool { return s.Points != nil }) {
			name := against(scene[0]).scene()
			plots = append(plots, chart("variants "+name, "Change in transfer from the baseline: "+name, s.testNote(), []figure.Panel{panel})...)
		}
	}
	return plots
}

// variantFinding names the variants that clearly raise a rate, and those that clearly lower one.
func (s *study) variantFinding() string {
	compared := lists.Where(s.variantTrials(), func(t trial) bool { return t.rateChange().by.P != nil })
	if len(compared) == 0 {
		return ""
	}
	with := func(sign int) string {
		found := distinct(lists.Where(compared, func(t trial) bool { return t.rateChange().by.Sign() == sign }), trial.difference)
		if found == nil {
			return "no variant"
		}
		return names.Join(found)
	}
	start := "Of %s, a"
	if len(s.Study.Seeds) < 2 {
		start = "Of %s, each a single network, a"
	}
	return fmt.Sprintf(start+" transfer rate is clearly higher with %s, and clearly lower with %s.",
		number.Counted(len(distinct(compared, trial.regulariser)), "variant"), with(1), with(-1))
}

func replacesAttack(v experiments.Variant) bool { return v.EvalAttack != nil }

// attackedAlike reports whether a trial's attack is its baseline's, so that a change in its rate is due to training.
func (t trial) attackedAlike() bool {
	return t.baseline == nil || t.evalAttack == t.baseline.trials[t.index].evalAttack
}

// difference names what sets a trial apart from its baseline.
func (t trial) difference() string {
	if t.attackedAlike() {
		return t.regulariser()
	}
	return t.regulariser() + " (attacked with " + t.evalAttack + ")"
}
