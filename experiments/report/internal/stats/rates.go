package stats

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// Changes is how two rates differ on each item that both count: by 1 if it succeeds in the first alone, by −1 if in
// the second alone, and otherwise by 0. An item that does not count is NaN.
type Changes []float64

func (c Changes) count() (gained, lost, n int) {
	is := func(by float64) int { return floats.Count(func(v float64) bool { return v == by }, c) }
	return is(1), is(-1), is(1) + is(-1) + is(0)
}

// PairedRates is the mean of several differences of rates, each on its own share of the same items, and the number
// of items in any share. One difference has McNemar's test, as in [Paired]. Several have Student's, on each item's
// contribution to the mean Δ:
//
//	zᵢ = Δ + (n/T) Σₜ (dₜᵢ − Δₜ)/nₜ, over those of the T rates that count item i.
//
// Rate t has nₜ items, whose changes dₜᵢ have the mean Δₜ. Subtracting Δₜ is the delta method for a ratio, since nₜ
// is random too. If only k items differ, no exact test could give a p below 2/2ᵏ, so neither does this one.
func PairedRates(rates []Changes) (_ Estimate, n int) {
	if gained, lost, n := rates[0].count(); len(rates) == 1 {
		return Paired(gained, lost, n), n
	}
	means, weights := make([]float64, len(rates)), make([]float64, len(rates))
	for t, changes := range rates {
		gained, lost, own := changes.count()
		if own == 0 {
			return Estimate{}, 0
		}
		means[t], weights[t] = float64(gained-lost)/float64(own), 1/float64(own*len(rates))
	}
	squares, leastP := 0.0, 2.0
	for i := range rates[0] {
		deviation, counted, differs := 0.0, false, false
		for t, changes := range rates {
			if !math.IsNaN(changes[i]) {
				deviation += weights[t] * (changes[i] - means[t])
				counted, differs = true, differs || changes[i] != 0
			}
		}
		if squares += deviation * deviation; counted {
			n++
		}
		if differs {
			leastP /= 2
		}
	}
	const rounding = 1e-12
	out := Estimate{Value: new(floats.Sum(means) / float64(len(rates))), P: new(0.0)}
	if math.Sqrt(squares) > rounding {
		out = student(*out.Value, squares*float64(n)/float64(n-1), float64(n-1))
	} else if math.Abs(*out.Value) < rounding {
		leastP = 1
	}
	*out.P = min(1, max(*out.P, leastP))
	return out, n
}
