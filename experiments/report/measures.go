package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/experiments/report/internal/table"
	"github.com/advgap/advgap/internal/names"
)

// A predictor is a measure of substitutes that may go with their transfer rate.
type predictor struct {
	name, axis string
	measure    func(*substitute, *transfer) *float64
}

func (s *study) predictors() []predictor {
	own := func(measure func(*substitute) *float64) func(*substitute, *transfer) *float64 {
		return func(sub *substitute, _ *transfer) *float64 { return measure(sub) }
	}
	all := []predictor{{"Gen. Err.", "Gen. Err.", own((*substitute).GenErr)}}
	if s.Study.Bounds != nil {
		all = append(all, predictor{"(B+ε)²Φ/γ²", "log10 (B+ε)²Φ/γ²", own(s.complexity)})
	}
	if s.Study.Measures {
		all = append(all, predictor{"gradient norm", "log10 gradient norm", own(log10GradientNorm)},
			predictor{"curvature", "log10 curvature", own(log10Curvature)}, predictor{"gradient alignment", "Gradient alignment", alignment})
	}
	return all
}

func log10GradientNorm(sub *substitute) *float64    { return log10(sub.GradientNorm) }
func log10Curvature(sub *substitute) *float64       { return log10(sub.Curvature) }
func alignment(_ *substitute, t *transfer) *float64 { return t.Alignment }

func log10(value *float64) *float64 {
	if value == nil || *value <= 0 {
		return nil
	}
	return new(math.Log10(*value))
}

// meanOf averages a measure of a substitute and a target over the seeds.
func (t trial) meanOf(measure func(*substitute, *transfer) *float64) stats.Estimate {
	return t.mean(func(sub *substitute) *float64 { return measure(sub, sub.Transfers[t.index]) })
}

func (s *study) measureTable() table.Table {
	if !s.Study.Measures {
		return table.Table{}
	}
	own := func(m *model) table.Row {
		row := genErrCell(m)
		if s.Study.Bounds != nil {
			row = append(row, logCell("complexity", "(B+ε)²Φ/γ²", m.mean(s.complexity)))
		}
		return append(row, logCell("gradient_norm", "Gradient norm", m.mean(log10GradientNorm)), logCell("curvature", "Curvature", m.mean(log10Curvature)))
	}
	return s.byTarget("Measures of each substitute", s.models, own, func(t trial) table.Cell {
		return cell("alignment_"+t.target, "Alignment with "+t.target, t.meanOf(alignment))
	}, "The last measures are means over clean reporting images, of the cross-entropy in pixel units: its gradient's L2 norm, the size of its Hessian's "+
		"dominant eigenvalue, and the cosine between its gradient and the target's. Those that are not shares or cosines are averaged over seeds geometrically.")
}

// bySeed is Kendall's τ within each seed, averaged over some settings. Its interval is over the seeds, which alone are independent.
func (p predictor) bySeed(settings [][]trial) stats.Estimate {
	var means []float64
	for seed := range settings[0][0].seeds {
		var taus []float64
		for _, trials := range settings {
			var x, y []float64
			for _, t := range where(trials, func(t trial) bool { return !t.collapsed() }) {
				sub := t.seeds[seed]
				if measure, rate := p.measure(sub, sub.Transfers[t.index]), sub.Transfers[t.index].Rate.Value(); measure != nil && rate != nil {
					x, y = append(x, rounded(*measure)), append(y, rounded(*rate))
				}
			}
			if tau := stats.Tau(x, y); tau != nil && len(x) >= fewestToCorrelate {
				taus = append(taus, *tau)
			}
		}
		if len(taus) == len(settings) {
			means = append(means, *stats.Mean(taus).Value)
		}
	}
	tau := stats.Mean(means)
	if tau.Interval != nil {
		tau.Interval = &[2]float64{max(-1, tau.Interval[0]), min(1, tau.Interval[1])}
	}
	return tau
}

// A rank is a predictor's mean τ over the study's settings.
type rank struct {
	predictor
	tau stats.Estimate
}

// ranking lists the predictors that can be correlated, the best first, and the settings in which they are.
func (s *study) ranking() (ranks []rank, settings [][]trial) {
	if settings = where(alike(s.trials()), func(trials []trial) bool { return len(trials) >= fewestToCorrelate }); !s.Study.Measures || len(settings) == 0 {
		return nil, nil
	}
	ranks = where(each(s.predictors(), func(p predictor) rank { return rank{p, p.bySeed(settings)} }), func(r rank) bool { return r.tau.Value != nil })
	slices.SortStableFunc(ranks, func(a, b rank) int { return cmp.Compare(math.Abs(*b.tau.Value), math.Abs(*a.tau.Value)) })
	return ranks, settings
}

func (s *study) rankingTable() table.Table {
	ranks, settings := s.ranking()
	byTarget := groupBy(settings, func(trials []trial) string { return trials[0].target })
	return table.Table{
		Title: "The measures, ranked by how well they predict the transfer rate",
		Notes: []string{
			"Kendall's tau-b is taken over the substitutes of one seed, data set, attack and target, and then averaged. The 95% interval is Student's, over " +
				"the seeds, and one seed has none. It covers the chance in training these substitutes, and not the choice of them.",
			"Only the alignment needs the target, whose gradients a black-box attacker does not have.",
		},
		Rows: each(ranks, func(r rank) table.Row {
			row := table.Row{table.Plain("measure", "Measure", r.name), cell("tau_b", "τ", r.tau)}
			for _, shown := range byTarget {
				if target := shown[0][0].target; len(byTarget) > 1 {
					row = append(row, cell("tau_b_"+target, "On "+target, r.bySeed(shown)))
				}
			}
			return row
		}),
	}
}

func (s *study) rankingFinding() string {
	ranks, _ := s.ranking()
	if len(ranks) == 0 {
		return ""
	}
	return "By Kendall's τ with the transfer rate within each seed, the measures rank as " + names.Join(each(ranks, func(r rank) string {
		if i := r.tau.Interval; i != nil {
			return fmt.Sprintf("%s (%.2f, from %.2f to %.2f at 95%%)", r.name, *r.tau.Value, i[0], i[1])
		}
		return fmt.Sprintf("%s (%.2f)", r.name, *r.tau.Value)
	})) + "."
}
