package bounds

import (
	"math"
	"slices"
)

// Compare returns the bounds' values under one rule for γ: if any had to fall
// back on the median, all do.
func Compare(bounds ...Bound) []Value {
	median := slices.ContainsFunc(bounds, func(b Bound) bool { return b.GammaRule == MedianGamma })
	values := make([]Value, len(bounds))
	for i, b := range bounds {
		if values[i] = b.Value; median && b.AtMedian != nil {
			values[i] = *b.AtMedian
		}
	}
	return values
}

// Log10Phi is of the Φ that the value was made of, which Theorems 3 and 9 enlarge. It is nil if the value is.
func (v Value) Log10Phi() *float64 {
	if v.Log10PhiByGamma2 == nil {
		return nil
	}
	return new(*v.Log10PhiByGamma2 + 2*math.Log10(*v.Gamma))
}

// DepthShare is how much of the differences between the bounds' orders, from 0 to 1, comes of depth alone.
// An order grows as d·√Φ, so each further layer adds to its logarithm what a layer of those two models does on average.
func DepthShare(bounds ...Bound) float64 {
	var explained, total float64
	for i, a := range bounds {
		for _, b := range bounds[:i] {
			if a.Log10Order == nil || b.Log10Order == nil {
				continue
			}
			own, other := float64(a.Depth), float64(b.Depth)
			perLayer := (*a.Log10Phi()/own + *b.Log10Phi()/other) / 4
			byDepth, difference := (own-other)*perLayer+math.Log10(own/other), *a.Log10Order-*b.Log10Order
			if total += math.Abs(difference); byDepth*difference > 0 {
				explained += min(math.Abs(byDepth), math.Abs(difference))
			}
		}
	}
	if total == 0 {
		return 0
	}
	return explained / total
}
