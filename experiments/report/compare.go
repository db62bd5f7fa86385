package report

import (
	"math"
	"slices"

	"github.com/advgap/advgap/experiments/report/internal/stats"
)

// A change is a measure of a twin and of its regularised model, over the seeds in which both have it.
type change struct {
	from, to *float64
	by       stats.Estimate
}

func (m *model) change(measure func(*substitute) *float64) change {
	var from, to, by []float64
	for _, sub := range m.seeds {
		if before, after := measure(sub.Twin), measure(sub); before != nil && after != nil {
			from, to, by = append(from, *before), append(to, *after), append(by, *after-*before)
		}
	}
	c := change{stats.Mean(from).Value, stats.Mean(to).Value, stats.Mean(by)}
	if by != nil {
		*c.by.Value = rounded(*c.by.Value)
	}
	return c
}

// rounded makes ties of values such as 0.9 − 0.6 and 0.8 − 0.5, which differ as floats.
func rounded(value float64) float64 { return math.Round(value*1e12) / 1e12 }

// rateChange pairs by image in a study of one seed. With more it pairs by seed,
// since seeds share their images, and training varies more than images do. A variant's is adjusted.
func (t trial) rateChange() change {
	c := t.change(func(sub *substitute) *float64 { return sub.Transfers[t.index].Rate.Value() })
	if adjusted, ok := t.adjusted[t.index]; ok {
		c.by = adjusted
	} else if len(t.seeds) == 1 {
		c.by = pairedByImage(t.Transfers[t.index])
	}
	return c
}

func pairedByImage(t *transfer) stats.Estimate {
	return stats.Paired(t.Gained.Count, t.Lost.Count, t.Gained.Of)
}

// twinned lists the trials of regularised models.
func (s *study) twinned() []trial {
	return where(s.trials(), func(t trial) bool { return t.twin != nil })
}

// collapsed reports whether any seed learnt nothing. Such a model has no gap, and yet does not generalize.
func (m *model) collapsed() bool {
	return slices.ContainsFunc(m.seeds, func(sub *substitute) bool { return sub.Collapsed })
}

// comparable reports whether a model and its twin can test a regulariser.
func (m *model) comparable() bool { return m.twin != nil && !m.collapsed() && !m.twin.collapsed() }

// alike groups trials that differ only in network and regulariser. Rates of
// different data, attacks or targets are never ranked together.
func alike(trials []trial) [][]trial {
	return groupBy(trials, func(t trial) [4]string { return [4]string{t.Dataset, t.attack, t.evalAttack, t.target} })
}

// A correlation is Kendall's tau-b over n models, each the mean of its seeds.
type correlation struct {
	stats.Estimate
	n int
}

func (p predictor) correlate(trials []trial) correlation {
	var x, y []float64
	for _, t := range trials {
		if measure, rate := t.meanOf(p.measure).Value, t.rate().Value; measure != nil && rate != nil && !t.collapsed() {
			x, y = append(x, rounded(*measure)), append(y, rounded(*rate))
		}
	}
	if len(x) < fewestToCorrelate {
		return correlation{n: len(x)}
	}
	return correlation{stats.Kendall(x, y), len(x)}
}

const fewestToCorrelate = 3
