// Package stats holds the intervals and tests that a report needs and gonum lacks.
package stats

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// An Estimate is a value, its 95% interval, and the two-sided p-value of the
// hypothesis that the value is zero. Each is nil where it is undefined.
type Estimate struct {
	Value    *float64
	Interval *[2]float64
	P        *float64
	TooFew   bool // whether no outcome of so few items could have given p < 0.05

	spread, freedom float64 // of Student's distribution, where the interval is from that
}

// Sign is the sign of the value if p is below 0.05, and otherwise 0.
func (e Estimate) Sign() int {
	if e.P == nil || *e.P >= 0.05 || e.TooFew {
		return 0
	}
	return int(math.Copysign(1, *e.Value))
}

// Mean is the mean with Student's interval and test, which need values that differ.
func Mean(values []float64) Estimate {
	if len(values) == 0 {
		return Estimate{}
	}
	mean, variance := stat.MeanVariance(values, nil)
	if slices.Max(values)-slices.Min(values) <= 1e-12*math.Abs(mean) {
		return Estimate{Value: &mean}
	}
	n := float64(len(values))
	return student(mean, variance/n, n-1)
}

// student takes the variance of the value itself.
func student(value, variance, freedom float64) Estimate {
	e := Estimate{Value: &value, spread: math.Sqrt(variance), freedom: freedom}
	e.Interval, e.P = e.within(0.05), new(2*distuv.StudentsT{Sigma: 1, Nu: freedom}.Survival(math.Abs(value)/e.spread))
	return e
}

// within is the interval that misses with the probability alpha.
func (e Estimate) within(alpha float64) *[2]float64 {
	half := distuv.StudentsT{Sigma: 1, Nu: e.freedom}.Quantile(1-alpha/2) * e.spread
	return &[2]float64{*e.Value - half, *e.Value + half}
}

// Paired is the difference of two rates on the same n items, of which gained count
// in the first alone and lost in the second alone. The interval is Student's on
// the items' differences, and the test is McNemar's exact one.
func Paired(gained, lost, n int) Estimate {
	if n == 0 {
		return Estimate{}
	}
	g, l, items := float64(gained), float64(lost), float64(n)
	out := Estimate{Value: new((g - l) / items)}
	if squares := g + l - (g-l)*(g-l)/items; squares > 0 {
		out = student(*out.Value, squares/(items-1)/items, items-1)
	}
	out.TooFew = n < 6 // The least p is 2/2ⁿ.
	if out.P = new(1.0); gained != lost {
		*out.P = min(1, 2*mathext.RegIncBeta(max(g, l), min(g, l)+1, 0.5)) // the binomial's tail
	}
	return out
}
