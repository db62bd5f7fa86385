package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/table"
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
	all := []predictor{{"Gen. Err.", gapLabel, own((*substitute).GenErr)}}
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
		return cell("alignment_"+t.target, "Alignment with "+t.target, t.meanOf(alignment), plain)
	}, "The last measures are means over clean reporting images, of the cross-entropy in pixel units: its gradient's L2 norm, the size of its Hessian's "+
		"dominant eigenvalue, and the cosine between its gradient and the target's. Those that are not shares or cosines are averaged over seeds geometrically.")
}

// bySeed is Kendall's τ within each seed, averaged over some settings. It is nil for a seed that lacks it in any.
func (p predictor) bySeed(settings [][]trial) []*float64 {
	means := make([]*float64, len(settings[0][0].seeds))
	for seed := range means {
		var taus []float64
		for _, trials := range settings {
			var x, y []float64
			for _, t := range lists.Where(trials, func(t trial) bool { return !t.collapsed() }) {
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
			means[seed] = stats.Mean(taus).Value
		}
	}
	return means
}

// meanTau has an interval over the seeds, unless a file is among the substitutes.
func (p predictor) meanTau(settings [][]trial) stats.Estimate {
	taus := lists.Where(p.bySeed(settings), func(tau *float64) bool { return tau != nil })
	mean := stats.Mean(lists.Each(taus, func(tau *float64) float64 { return *tau }))
	if mean.Interval != nil {
		mean.Interval = &[2]float64{max(-1, mean.Interval[0]), min(1, mean.Interval[1])}
	}
	return overSeeds(mean, hasFile(settings))
}

func hasFile(settings [][]trial) bool {
	return slices.ContainsFunc(slices.Concat(settings...), func(t trial) bool { return t.finished })
}

// A rank is a predictor's mean τ over the study's settings.
type rank struct {
	predictor
	tau   stats.Estimate
	above []string // the predictors whose τ is clearly smaller in size
}

// ranking lists the predictors that can be correlated, by the size of their τ, and the settings in which they are.
func (s *study) ranking() (ranks []rank, settings [][]trial) {
	if settings = s.correlated(); !s.Study.Measures || len(settings) == 0 {
		return nil, nil
	}
	ranks = lists.Each(s.predictors(), func(p predictor) rank { return rank{predictor: p, tau: p.meanTau(settings)} })
	ranks = lists.Where(ranks, func(r rank) bool { return r.tau.Value != nil })
	slices.SortStableFunc(ranks, func(a, b rank) int { return cmp.Compare(math.Abs(*b.tau.Value), math.Abs(*a.tau.Value)) })
	if !hasFile(settings) {
		testRanks(ranks, settings)
	}
	return ranks, settings
}

// testRanks compares every two predictors, paired by seed, as one family of tests.
func testRanks(ranks []rank, settings [][]trial) {
	sizes := lists.Each(ranks, func(r rank) []*float64 {
		taus := r.bySeed(settings)
		for _, tau := range taus {
			if tau != nil && *r.tau.Value < 0 {
				*tau = -*tau
			}
		}
		return taus
	})
	var pairs [][2]int
	var leads []change
	for i := range ranks {
		for j := i + 1; j < len(ranks); j++ {
			pairs, leads = append(pairs, [2]int{i, j}), append(leads, paired(sizes[j], sizes[i]))
		}
	}
	for k, lead := range adjust(leads) {
		if better := &ranks[pairs[k][0]]; lead.by.Sign() > 0 {
			better.above = append(better.above, ranks[pairs[k][1]].name)
		}
	}
}

func (s *study) rankingTable() table.Table {
	ranks, settings := s.ranking()
	byTarget := lists.GroupBy(settings, func(trials []trial) string { return trials[0].target })
	return table.Table{
		Title: "How well each measure predicts the transfer rate",
		Notes: []string{
			"Kendall's tau-b is taken over the substitutes of one seed, data set, attack and target, and then averaged. The 95% interval is Student's, over " +
				"the seeds, and there is none with one seed or with a model from a file. " +
				"It covers the randomness of training, and not the choice of substitutes.",
			"Only the alignment needs the target, whose gradients a black-box attacker does not have.",
		},
		Foot: []string{"The order of the rows is no test."},
		Rows: lists.Each(ranks, func(r rank) table.Row {
			row := table.Row{table.Plain("measure", "Measure", r.name), cell("tau_b", "τ", r.tau, plain)}
			for _, shown := range byTarget {
				if target := shown[0][0].target; len(byTarget) > 1 {
					row = append(row, cell("tau_b_"+target, "On "+target, r.meanTau(shown), plain))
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
	sentence := "Kendall's τ with the transfer rate within each seed is " + names.Join(lists.Each(ranks, func(r rank) string {
		return withInterval(r.tau, func(tau float64) string { return decimals(tau, 2) }) + " for " + r.name
	})) + "."
	leads := lists.Each(lists.Where(ranks, func(r rank) bool { return r.above != nil }), func(r rank) string {
		return r.name + " predicts clearly better than " + names.Join(r.above)
	})
	if leads == nil {
		return sentence + " No measure is shown to predict better than another."
	}
	return fmt.Sprintf("%s Paired by seed, and %s, %s.", sentence, holm(len(ranks)*(len(ranks)-1)/2, "pair"), strings.Join(leads, "; "))
}
