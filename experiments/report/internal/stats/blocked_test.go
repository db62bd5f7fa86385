package stats

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
)

// The figures are those of a regression on the rows and the columns, by NumPy, with the closed form of Student's t at 4 degrees.
func TestBlockedIsTheTwoWayRegression(t *testing.T) {
	e := Adjust(Blocked([][]float64{{0.10, 0.14, 0.09}, {0.15, 0.18, 0.16}, {0.11, 0.12, 0.10}}), 3)[0]
	testkit.Near(t, "the change", *e.Value, 0.0533333, 1e-6)
	testkit.Near(t, "p", *e.P, 0.0103452, 1e-6)
	testkit.Near(t, "half the interval", e.Interval[1]-*e.Value, 0.0340890, 1e-6)
}

func TestElevenVariantsThatDoNothingSeldomShowAChange(t *testing.T) {
	const studies = 2000
	random, wrong := rand.New(rand.NewPCG(0, 0)), 0
	for range studies {
		rows := make([][]float64, 12)
		for i := range rows {
			rows[i] = []float64{random.NormFloat64(), 5 + random.NormFloat64(), random.NormFloat64() - 3}
		}
		if slices.ContainsFunc(Adjust(Blocked(rows), 11), func(e Estimate) bool { return e.Sign() != 0 }) {
			wrong++
		}
	}
	if wrong > studies/20 || wrong < studies/100 {
		t.Errorf("%d of %d studies found one", wrong, studies)
	}
}
