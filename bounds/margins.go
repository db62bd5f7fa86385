package bounds

import (
	"math"
	"slices"
	"sort"
)

// sample holds one value an image, in rising order.
type sample []float64

func sorted(values []float64) sample { return slices.Sorted(slices.Values(values)) }

// percentile interpolates linearly, as NumPy does by default and gonum does not.
func (s sample) percentile(p int) float64 {
	if len(s) == 0 {
		return math.NaN()
	}
	below, part := p*(len(s)-1)/100, float64(p*(len(s)-1)%100)/100
	return s[below] + part*(s[min(below+1, len(s)-1)]-s[below])
}

// above returns the values that are greater than limit.
func (s sample) above(limit float64) sample {
	return s[sort.Search(len(s), func(i int) bool { return s[i] > limit }):]
}

func (s sample) shareAbove(limit float64) float64 {
	return float64(len(s.above(limit))) / float64(len(s))
}

// gamma chooses γ from the margins, unless it is given. It is NaN if none is positive.
func (s sample) gamma(given float64) (float64, GammaRule) {
	if given > 0 {
		return given, GivenGamma
	}
	if fifth := s.percentile(5); fifth > 0 {
		return fifth, PercentileGamma
	}
	return s.medianGamma(), MedianGamma
}

func (s sample) medianGamma() float64 { return s.above(0).percentile(50) }

func (s sample) distribution() Distribution {
	d := Distribution{N: len(s), Accuracy: s.shareAbove(0)}
	for p := range 101 {
		d.Percentiles = append(d.Percentiles, s.percentile(p))
	}
	return d
}

// splits holds each image's margin, in file order. test may be nil.
type splits struct {
	train, test []float64
	warnings    []string // about the attack on the training images
}

func (s splits) margins() Margins {
	m := Margins{Train: sorted(s.train).distribution()}
	if s.test != nil {
		m.Test = new(sorted(s.test).distribution())
		m.Gap = new(m.Train.Accuracy - m.Test.Accuracy)
	}
	return m
}
