package cli

import (
	"math"
	"testing"
)

func TestUpperBoundsAreRoundedUp(t *testing.T) {
	for value, want := range map[float64]string{1.00444: "1.01", 1: "1", 0.012301: "0.0124", 999.1: "1e+03", 0: "0"} {
		if got := powerAtMost(new(math.Log10(value))); got != want {
			t.Errorf("%g is shown as %s, want %s", value, got, want)
		}
	}
}

func TestBoundsOnAShareAreRoundedOutward(t *testing.T) {
	for share, want := range map[float64]string{2.0 / 3: "66.66% 66.67%", 0.57: "57.00% 57.00%", 0: "0.00% 0.00%"} {
		if down, up := outward(share, share); percent(down)+" "+percent(up) != want {
			t.Errorf("%g is between %s and %s, want %s", share, percent(down), percent(up), want)
		}
	}
}
