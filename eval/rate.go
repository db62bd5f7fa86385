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
func (r Rate) Interval() *[2]float64 { return Wilson(float64(r.Count), r.Of) }

// Wilson is the 95% interval for k images out of some, or nil for none. k may be a mean over draws: an image's share of
// draws varies less than a count of 0 or 1 would, so the interval is then wider than it need be.
func Wilson(k float64, of int) *[2]float64 {
	const z = 1.959963984540054
	if of == 0 {
		return nil
	}
	n := float64(of)
	centre, half := (k+z*z/2)/(n+z*z), z*math.Sqrt(k*(n-k)/n+z*z/4)/(n+z*z)
	return &[2]float64{max(0, min(centre-half, k/n)), min(1, max(centre+half, k/n))}
}

// ErrorRate is the share of images that out has wrong, among those that every one of given classifies correctly.
// It is undefined if an outcome is nil. For random classifiers both counts are means over draws, to the nearest image.
func ErrorRate(out *Outcome, given ...*Outcome) Rate {
	if out == nil || slices.Contains(given, nil) {
		return Rate{}
	}
	count, of := 0.0, 0.0
	for i := range out.Labels {
		weight := 1.0
		for _, g := range given {
			weight *= g.Share(i)
		}
		count, of = count+weight*(1-out.Share(i)), of+weight
	}
	return Rate{int(math.Round(count)), int(math.Round(of))}
}
