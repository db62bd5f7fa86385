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
