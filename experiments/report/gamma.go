package report

import (
	"cmp"
	"math"
	"slices"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/internal/lists"
)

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

func hasBounds(sub *substitute) bool { return sub.Bounds != nil }

// boundsOf lists one theorem's bounds, of every seed of some models.
func boundsOf(of theorem, models ...*model) (all []*bounds.Bound) {
	for _, m := range models {
		for _, sub := range lists.Where(m.seeds, hasBounds) {
			if b := of(sub.Bounds); b != nil {
				all = append(all, b)
			}
		}
	}
	return all
}

// comparisons lists the sets of bounds that the report averages or compares.
func (s *study) comparisons() (sets [][]*bounds.Bound) {
	for _, m := range s.models {
		for _, of := range []theorem{standardBound, robustBound, fgmBound} {
			if sets = append(sets, boundsOf(of, m)); m.comparable() {
				sets = append(sets, boundsOf(of, m, m.baseline))
			}
		}
	}
	for _, ranked := range alike(lists.Where(s.trials(), func(t trial) bool { return !t.collapsed() })) {
		sets = append(sets, boundsOf(ownBound, lists.Each(ranked, func(t trial) *model { return t.model })...))
	}
	for _, c := range lists.Where(s.contrasts(), contrast.comparable) {
		sets = append(sets, slices.Concat(boundsOf(standardBound, c.standard), boundsOf(robustBound, c.adversarial), boundsOf(fgmBound, c.adversarial)))
	}
	return sets
}

// compareBounds gives the bounds of each comparison one rule for γ. A bound has one value
// throughout the report, so the median spreads to each comparison that it is part of.
func (s *study) compareBounds() {
	sets := s.comparisons()
	s.boundValues = map[*bounds.Bound]bounds.Value{}
	for _, b := range slices.Concat(sets...) {
		s.boundValues[b] = b.Value
	}
	atMedian := func(b *bounds.Bound) bool {
		return s.boundValues[b].GammaRule == bounds.MedianGamma && b.AtMedian != nil
	}
	for spreading := true; spreading; {
		spreading = false
		for _, set := range lists.Where(sets, func(set []*bounds.Bound) bool { return slices.ContainsFunc(set, atMedian) }) {
			for _, b := range lists.Where(set, func(b *bounds.Bound) bool { return !atMedian(b) && b.AtMedian != nil }) {
				s.boundValues[b], spreading = *b.AtMedian, true
			}
		}
	}
}

// value is all nil if the substitute has no such bound.
func (s *study) value(sub *substitute, of theorem) bounds.Value {
	if sub.Bounds == nil {
		return bounds.Value{}
	}
	return s.boundValues[of(sub.Bounds)]
}

// rule names the rule for γ that a model's seeds share, or is nil if none has a γ.
func (s *study) rule(m *model, of theorem) any {
	if sub := m.firstSeed(func(sub *substitute) bool { return s.value(sub, of).Gamma != nil }); sub != nil {
		return string(s.value(sub, of).GammaRule)
	}
	return nil
}

// complexity is the logarithm of (B+ε)²Φ/γ². Φ/γ² alone changes with a model's normalisation, and B+ε makes up for that.
func (s *study) complexity(sub *substitute) *float64 {
	v := s.value(sub, ownBound)
	if v.Log10PhiByGamma2 == nil {
		return nil
	}
	b := ownBound(sub.Bounds)
	return new(*v.Log10PhiByGamma2 + 2*math.Log10(b.B+b.Eps))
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
	// boundsPhi is the logarithm of the Φ that the bounds are made of: Theorem 9's in a residual network.
	boundsPhi   = fromBounds(func(r *bounds.Report) *float64 { return cmp.Or(r.Log10PhiResidual, r.Log10Phi) })
	standardGap = fromBounds(func(r *bounds.Report) *float64 { return r.Clean.Gap })
	robustGap   = fromBounds(func(r *bounds.Report) *float64 {
		if r.Robust == nil {
			return nil
		}
		return r.Robust.Gap
	})
)
