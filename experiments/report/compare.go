package report

import (
	"math"
	"slices"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/internal/stats"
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
// since seeds share their images, and training varies more than images do.
func (t trial) rateChange() change {
	c := t.change(func(sub *substitute) *float64 { return sub.Transfers[t.index].Rate.Value() })
	if len(t.seeds) == 1 {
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

// A predictor is a measure of substitutes that may go with their transfer rate.
type predictor struct {
	key, name, axis string
	measure         func(*substitute) *float64
}

func (s *study) predictors() []predictor {
	all := []predictor{{"gen_err", "Gen. Err.", "Gen. Err.", (*substitute).GenErr}}
	if s.Study.Bounds != nil {
		all = append(all, predictor{"phi_by_gamma2", "Φ/γ²", "log10 Φ/γ²", func(sub *substitute) *float64 { return s.value(sub, ownBound).Log10PhiByGamma2 }})
	}
	return all
}

// alike groups trials that differ only in network and regulariser. Rates of
// different data, attacks or targets are never ranked together.
func alike(trials []trial) [][]trial {
	return groupBy(trials, func(t trial) [4]string { return [4]string{t.Dataset, t.attack, t.shown, t.target} })
}

// A correlation is Kendall's tau-b over n models, each the mean of its seeds.
type correlation struct {
	stats.Estimate
	n int
}

func (p predictor) correlate(trials []trial) correlation {
	var x, y []float64
	for _, t := range trials {
		if measure, rate := t.mean(p.measure).Value, t.rate().Value; measure != nil && rate != nil && !t.collapsed() {
			x, y = append(x, rounded(*measure)), append(y, rounded(*rate))
		}
	}
	if len(x) < fewestToCorrelate {
		return correlation{n: len(x)}
	}
	return correlation{stats.Kendall(x, y), len(x)}
}

const fewestToCorrelate = 3

// A theorem picks one bound of a report, or nil.
type theorem func(*bounds.Report) *bounds.Bound

func standardBound(r *bounds.Report) *bounds.Bound { return &r.Bounds.Standard }
func robustBound(r *bounds.Report) *bounds.Bound   { return r.Bounds.Robust }
func fgmBound(r *bounds.Report) *bounds.Bound      { return r.Bounds.FGM }

// ownBound is the robust bound, where there is an attack.
func ownBound(r *bounds.Report) *bounds.Bound {
	if r.Bounds.Robust == nil {
		return standardBound(r)
	}
	return robustBound(r)
}

// compareBounds puts every bound of the report under one rule for γ.
func (s *study) compareBounds() {
	var all []*bounds.Bound
	for _, sub := range where(s.Substitutes, hasBounds) {
		all = append(all, standardBound(sub.Bounds), robustBound(sub.Bounds), fgmBound(sub.Bounds))
	}
	all = where(all, func(b *bounds.Bound) bool { return b != nil })
	s.boundValues = map[*bounds.Bound]bounds.Value{}
	for i, value := range bounds.Compare(each(all, func(b *bounds.Bound) bounds.Bound { return *b })...) {
		s.boundValues[all[i]] = value
	}
}

func hasBounds(sub *substitute) bool { return sub.Bounds != nil }

// value is all nil if the substitute has no such bound.
func (s *study) value(sub *substitute, of theorem) bounds.Value {
	if sub.Bounds == nil {
		return bounds.Value{}
	}
	return s.boundValues[of(sub.Bounds)]
}

// fromBounds makes a measure of something in a report of bounds.
func fromBounds(pick func(*bounds.Report) *float64) func(*substitute) *float64 {
	return func(sub *substitute) *float64 {
		if sub.Bounds == nil {
			return nil
		}
		return pick(sub.Bounds)
	}
}

var (
	log10Phi    = fromBounds(func(r *bounds.Report) *float64 { return r.Log10Phi })
	standardGap = fromBounds(func(r *bounds.Report) *float64 { return r.Clean.Gap })
	robustGap   = fromBounds(func(r *bounds.Report) *float64 {
		if r.Robust == nil {
			return nil
		}
		return r.Robust.Gap
	})
)
