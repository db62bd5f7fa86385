package stats

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// Adjust makes some estimates hold together, as part of a family of tests of the given size; the others count as p = 1.
// Each p is Holm's: the largest of (size − j)·p₍ⱼ₎ up to its own rank j, from 0. Holm's method has no informative
// intervals, so Student's are widened by Bonferroni's rule.
func Adjust(estimates []Estimate, size int) []Estimate {
	adjusted := slices.Clone(estimates)
	var tests []*Estimate
	for i := range adjusted {
		e := &adjusted[i]
		if e.freedom > 0 {
			e.Interval = e.within(0.05 / float64(size))
		}
		if e.P != nil {
			tests = append(tests, e)
		}
	}
	slices.SortStableFunc(tests, func(a, b *Estimate) int { return cmp.Compare(*a.P, *b.P) })
	largest := 0.0
	for rank, e := range tests {
		largest = max(largest, min(1, float64(max(size-rank, 1))**e.P))
		e.P = new(largest)
	}
	return adjusted
}

// Apart tests a − b from their 95% intervals alone. It holds however the two are correlated, since
// the standard deviation of a difference is at most the sum of its terms'.
func Apart(a, b Estimate) Estimate {
	high, low := a, b
	if *a.Value < *b.Value {
		high, low = b, a
	}
	difference := *a.Value - *b.Value
	spread := (*high.Value - high.Interval[0] + low.Interval[1] - *low.Value) / distuv.UnitNormal.Quantile(0.975)
	if difference == 0 {
		return Estimate{Value: &difference, P: new(1.0)}
	}
	return Estimate{Value: &difference, P: new(2 * distuv.UnitNormal.Survival(math.Abs(difference)/spread))}
}
