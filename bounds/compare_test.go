package bounds

import (
	"math"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
)

func TestDepthShare(t *testing.T) {
	// chain has layers of one spectral norm, so its order is d·normᵈ.
	chain := func(d int, norm float64) Bound {
		product := float64(d) * math.Log10(norm)
		return Bound{Depth: d, Value: Value{Gamma: new(1.0), Log10PhiByGamma2: new(2 * product), Log10Order: new(product + math.Log10(float64(d)))}}
	}
	testkit.Near(t, "like layers", DepthShare(chain(3, 4), chain(9, 4), chain(5, 4), Bound{Depth: 7}), 1, 1e-12)
	testkit.Near(t, "one depth", DepthShare(chain(5, 2), chain(5, 4)), 0, 0)
	testkit.Near(t, "the deeper is smaller", DepthShare(chain(5, 10), chain(6, 2)), 0, 0)
	testkit.Near(t, "both", DepthShare(chain(1, 10), chain(10, 1000)), (9*2+1)/30.0, 1e-12)
	testkit.Near(t, "one model", DepthShare(chain(5, 2)), 0, 0)
}
