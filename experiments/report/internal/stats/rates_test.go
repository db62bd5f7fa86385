package stats

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/testkit"
)

func changesOf(rates ...string) []Changes {
	return lists.Each(rates, func(signs string) Changes {
		return lists.Each([]rune(signs), func(sign rune) float64 {
			return map[rune]float64{'+': 1, '-': -1, '.': math.NaN()}[sign]
		})
	})
}

// The figures are SciPy 1.17's: binomtest for one rate, and for three ttest_1samp on each item's influence,
// which was found by differentiating the mean of the ratios numerically.
func TestPairedRatesAgreeWithSciPy(t *testing.T) {
	rates := changesOf("+++++++0000--0+0+.....++0.", "+0+0+-+0+00-0..++000+-+...", "..++00+++000-0+00+0.0++0..")
	for _, want := range []struct {
		rates, n            int
		value, p, low, high float64
	}{
		{1, 20, 0.45, 0.0224609375, 0.12878639, 0.77121361},
		{3, 25, 0.37222222, 0.00195934, 0.15115517, 0.59328927},
	} {
		got, n := PairedRates(rates[:want.rates])
		testkit.Near(t, "n", float64(n), float64(want.n), 0)
		testkit.Near(t, "the change", *got.Value, want.value, 1e-7)
		testkit.Near(t, "p", *got.P, want.p, 1e-7)
		testkit.Near(t, "the low end", got.Interval[0], want.low, 1e-7)
		testkit.Near(t, "the high end", got.Interval[1], want.high, 1e-7)
	}
}

func TestFewItemsThatDifferShowNothing(t *testing.T) {
	for signs, want := range map[string]float64{"0000": 1, "++++": 0.125, "++++0": 0.125, "+": 1} {
		got, _ := PairedRates(changesOf(signs, signs))
		testkit.Near(t, signs, *got.P, want, 1e-12)
	}
	if got, _ := PairedRates(changesOf("++", "..")); got.Value != nil {
		t.Errorf("a rate with no items has the mean %v", *got.Value)
	}
}

// An item's changes mostly agree across four rates, as targets agree on an image. A test that took
// them for independent would reject far too often.
func TestPairedRatesKeepTheirLevel(t *testing.T) {
	const trials = 3000
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		items        int
		gained, lost float64
	}{{30, 0.1, 0.1}, {100, 0.03, 0.03}, {200, 0.15, 0.15}, {200, 0.3, 0.1}} {
		draw := func() float64 {
			if u := random.Float64(); u < c.gained {
				return 1
			} else if u < c.gained+c.lost {
				return -1
			}
			return 0
		}
		errors := 0
		for range trials {
			rates := make([]Changes, 4)
			for range c.items {
				shared := draw()
				for r := range rates {
					change := shared
					if random.Float64() > 0.9-0.1*float64(r) {
						change = math.NaN()
					} else if random.Float64() < 0.3 {
						change = draw()
					}
					rates[r] = append(rates[r], change)
				}
			}
			got, _ := PairedRates(rates)
			truth := c.gained - c.lost
			if truth == 0 && got.Sign() != 0 || truth != 0 && (truth < got.Interval[0] || truth > got.Interval[1]) {
				errors++
			}
		}
		share := float64(errors) / trials
		if t.Logf("%+v: %.3f", c, share); share > 0.062 || share < 0.03 { // The first is 5% and three standard errors.
			t.Errorf("%+v: %.1f%% of the trials err", c, 100*share)
		}
	}
}
