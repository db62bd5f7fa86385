package bounds

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// A deep network's products overflow a float64, so quantities are held as
// natural logarithms, under names that start with "ln". NaN means undefined.

// lnSum is the logarithm of a sum, from the logarithms of its terms.
func lnSum(lns ...float64) float64 { return floats.LogSumExp(lns) }

// lnNorm is the logarithm of (Σ vᵖ)^(1/p), from the logarithms of the v.
func lnNorm(p float64, lns ...float64) float64 {
	return lnSum(floats.ScaleTo(make([]float64, len(lns)), p, lns)...) / p
}

func ln[N int | float64](n N) float64 { return math.Log(float64(n)) }

// finite returns v as a report holds it.
func finite(v float64) *float64 {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return nil
	}
	return &v
}

// log10 returns a natural logarithm as a report holds it.
func log10(ln float64) *float64 { return finite(ln / math.Ln10) }

var lnZero = math.Inf(-1)
