package eval

import (
	"math"
	"slices"
)

// A Rate is Count images out of Of. It is undefined where Of is 0.
type Rate struct {
	Count int `json:"count"`
	Of    int `json:"of"`
}

// Value is the rate, or nil if it is undefined.
func (r Rate) Value() *float64 {
	if r.Of == 0 {
		return nil
	}
	return new(float64(r.Count) / float64(r.Of))
}

// Interval is Wilson's 95% interval, low then high, or nil if the rate is undefined.
func (r Rate) Interval() *[2]float64 {
	const z = 1.959963984540054
	if r.Of == 0 {
		return nil
	}
	k, n := float64(r.Count), float64(r.Of)
	centre, half := (k+z*z/2)/(n+z*z), z*math.Sqrt(k*(n-k)/n+z*z/4)/(n+z*z)
	return &[2]float64{max(0, min(centre-half, k/n)), min(1, max(centre+half, k/n))}
}

// ErrorRate is the share of images that out has wrong, among those that every
// one of given classifies correctly. It is undefined if an outcome is nil.
func ErrorRate(out *Outcome, given ...*Outcome) (r Rate) {
	if out == nil || slices.Contains(given, nil) {
		return r
	}
	for i := range out.Labels {
		if !slices.ContainsFunc(given, func(g *Outcome) bool { return !g.IsCorrect(i) }) {
			r.Of++
			if !out.IsCorrect(i) {
				r.Count++
			}
		}
	}
	return r
}
