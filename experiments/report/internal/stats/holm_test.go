package stats

import (
	"testing"

	"github.com/advgap/advgap/internal/testkit"
)

func TestHolmStepsDown(t *testing.T) {
	var family []Estimate
	for _, p := range []float64{0.01, 0.04, 0.03, 0.005, 0.6} {
		family = append(family, Estimate{P: &p})
	}
	// In order, with one test still to come: 6 × 0.005, 5 × 0.01, 4 × 0.03, 3 × 0.04, and 2 × 0.6 cut to 1.
	adjusted := Adjust(append(family, Estimate{}), 6)
	for i, want := range []float64{0.05, 0.12, 0.12, 0.03, 1} {
		testkit.Near(t, "p", *adjusted[i].P, want, 1e-12)
	}
	// A larger p never comes out below a smaller one.
	testkit.Near(t, "p", *Adjust([]Estimate{{P: new(0.03)}, {P: new(0.04)}}, 2)[1].P, 0.06, 1e-12)
	if adjusted[5].P != nil || *family[0].P != 0.01 {
		t.Errorf("an untested estimate got a p, or the family was changed")
	}
}

func TestIntervalsThatTouchAreApartAtFivePercent(t *testing.T) {
	a, b := Estimate{Value: new(0.2), Interval: &[2]float64{0.15, 0.3}}, Estimate{Value: new(0.5), Interval: &[2]float64{0.3, 0.6}}
	testkit.Near(t, "p", *Apart(a, b).P, 0.05, 1e-9)
	testkit.Near(t, "p, the other way round", *Apart(b, a).P, 0.05, 1e-9)
	testkit.Near(t, "the difference", *Apart(a, b).Value, -0.3, 1e-12)
}
