package attacks

import (
	"math/rand/v2"
	"slices"
)

var raysMember = member{name: "rays", steps: defaultQueries, passes: 1, need: needsLabels, norm: Linf,
	attack: walking(rays)}

func init() { Register(raysMember.definition(-93, "queries", "restarts")) }

// rays is Chen and Gu's "RayS: A Ray Searching Method for Hard-label Adversarial Attack". It keeps a direction of
// signs, and the least radius at which that is misclassified. It flips ever smaller blocks of the direction, and
// keeps a flip that is still misclassified at that radius.
func rays(ask oracle, clean []float32, _ [][]float32, eps float64, _ *rand.Rand) {
	tolerance := min(1e-3, eps/50)
	signs, radius := slices.Repeat([]float32{1}, len(clean)), 1.0
	isWrong := func(radius float64) bool { return ask(along(clean, signs, radius)) }
	improves := func() bool {
		// A flip must gain something. Otherwise a radius that has saturated every pixel lets any flip stay.
		if !isWrong(max(radius-tolerance, eps)) {
			return false
		}
		// No radius below eps is of more use than eps itself.
		if radius = bisect(eps, max(radius-tolerance, eps), tolerance, isWrong); radius <= eps+tolerance {
			isWrong(eps)
		}
		return true
	}
	flip := func(block []float32) {
		for i := range block {
			block[i] = -block[i]
		}
	}
	improves()
	for {
		for blocks := 1; blocks < 2*len(signs); blocks *= 2 {
			for block := range slices.Chunk(signs, (len(signs)+blocks-1)/blocks) {
				if flip(block); !improves() {
					flip(block)
				}
			}
		}
	}
}
