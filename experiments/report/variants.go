package report

import (
	"fmt"
	"slices"

	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/experiments/report/internal/table"
	"github.com/advgap/advgap/internal/figure"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
)

func isVariant(m *model) bool { return m.Change != "" }

func (s *study) variantTrials() []trial {
	return where(s.trials(), func(t trial) bool { return isVariant(t.model) })
}

// compareVariants tests each variant's rates against its baseline's. A few seeds say little of one pair's
// spread, so the variants that have learnt, and have every seed, pool theirs.
func (s *study) compareVariants() {
	all := s.variantTrials()
	rates := func(t trial) (values []float64) {
		for _, sub := range t.seeds {
			if rate := sub.Transfers[t.index].Rate.Value(); rate != nil {
				values = append(values, *rate)
			}
		}
		return values
	}
	whole := func(t trial) bool { return len(t.seeds) > 1 && len(rates(t)) == len(t.seeds) }
	for _, family := range groupBy(all, func(t trial) trial { return t.twin.trials[t.index] }) {
		changes := map[*model]stats.Estimate{}
		baseline := family[0].twin.trials[family[0].index]
		if pooled := where(family, func(t trial) bool { return whole(t) && t.comparable() }); whole(baseline) {
			for i, change := range stats.Blocked(each(slices.Insert(slices.Clone(pooled), 0, baseline), rates)) {
				changes[pooled[i].model] = change
			}
		}
		for _, t := range family {
			change, pooled := changes[t.model]
			if !pooled {
				change = t.rateChange().by
			}
			t.adjusted[t.index] = change.Adjusted(len(all))
		}
	}
}

func (s *study) variantTest() string {
	test := "Each is paired with the baseline by image: the interval is Student's and p is McNemar's, and neither covers the chance in training."
	if len(s.Study.Seeds) > 1 {
		test = "Seeds are blocks of a two-way analysis of variance, which takes all variants to vary alike from seed to seed."
	}
	return fmt.Sprintf("%s The 95%% intervals and p of the changes are adjusted by Bonferroni's rule, and hold for the %s together.",
		test, number.Counted(len(s.variantTrials()), "comparison"))
}

// variantTable is the study's answer: each variant's gap, rates, and their changes from the baseline.
func (s *study) variantTable() table.Table {
	if len(s.variantTrials()) == 0 {
		return table.Table{}
	}
	return table.Table{
		Title: "Each variant against the baseline",
		Notes: []string{"A change is the variant's transfer rate less the baseline's. " + s.variantTest()},
		Rows: each(lines(s.withTwins(isVariant)), func(l line) table.Row {
			row := slices.Concat(s.identify(l.model)[:4], s.evalAttackCell(l.evalAttack), s.seedsCell(l.model),
				table.Row{table.Number("gen_err", "Gen. Err.", l.genErr().Value, share)})
			for _, t := range l.targets {
				change := t.adjusted[t.index]
				row = append(row, table.Number("rate_"+t.target, "Rate on "+t.target, t.rate().Value, share),
					cell("change_"+t.target, "Change", change), table.Number("p_"+t.target, "p", change.P, pValue))
			}
			return row
		}),
	}
}

func (s *study) variantPlots() (plots []plot) {
	for _, scene := range s.scenes() {
		if scene = where(scene, func(l line) bool { return isVariant(l.model) }); len(scene) == 0 {
			continue
		}
		variants, networks := distinct(scene, line.regulariser), distinct(scene, func(l line) string { return l.Arch })
		panel := figure.Panel{X: figure.Axis{Names: variants}, Y: figure.Axis{Label: "Change in transfer rate", Include: []float64{0}}}
		panel.Series = []figure.Series{{Style: figure.Black, Line: true, Dashed: true, Points: []figure.Point{{X: -0.5}, {X: float64(len(variants)) - 0.5}}}}
		curves := groupBy(slices.Concat(each(scene, func(l line) []trial { return l.targets })...), func(t trial) [2]string { return [2]string{t.Arch, t.target} })
		for style, trials := range curves {
			series := figure.Series{Name: "on " + trials[0].target, Style: style, Markers: true}
			if len(networks) > 1 {
				series.Name = trials[0].Arch + " " + series.Name
			}
			aside := 0.6 * (float64(style) - float64(len(curves)-1)/2) / float64(len(curves))
			for _, t := range trials {
				series.Points = append(series.Points, point(new(float64(slices.Index(variants, t.regulariser()))+aside), t.adjusted[t.index])...)
			}
			panel.Series = append(panel.Series, series)
		}
		if slices.ContainsFunc(panel.Series[1:], func(s figure.Series) bool { return s.Points != nil }) {
			plots = append(plots, chart("variants "+scene[0].scene(), "Change in transfer from the baseline: "+scene[0].scene(), s.variantTest(), []figure.Panel{panel})...)
		}
	}
	return plots
}

// variantFinding names the variants that clearly raise a rate, and those that clearly lower one.
func (s *study) variantFinding() string {
	compared := where(s.variantTrials(), func(t trial) bool { return isCompared(t) && t.rateChange().by.P != nil })
	if len(compared) == 0 {
		return ""
	}
	with := func(sign int) string {
		found := distinct(where(compared, func(t trial) bool { return t.rateChange().by.Sign() == sign }), trial.regulariser)
		if found == nil {
			return "no variant"
		}
		return names.Join(found)
	}
	return fmt.Sprintf("Of %s, a transfer rate is clearly higher with %s, and clearly lower with %s. Each variant's p is adjusted for %s.",
		number.Counted(len(distinct(compared, trial.regulariser)), "variant"), with(1), with(-1), number.Counted(len(s.variantTrials()), "comparison"))
}
