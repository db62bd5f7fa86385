package attacks

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas/blas32"
)

var hsjaMember = member{name: "hsja", steps: defaultQueries, passes: 1, need: needsLabels, norm: L2,
	attack: walking(hopSkipJump)}

func init() { Register(hsjaMember.definition(-93, "queries", "restarts")) }

// hopSkipJump is Chen, Jordan and Wainwright's "HopSkipJumpAttack: A Query-Efficient Decision-Based Attack". From a
// point on the boundary it estimates the boundary's normal, steps along that, and bisects back towards the clean image.
func hopSkipJump(ask oracle, clean []float32, others [][]float32, _ float64, random *rand.Rand) {
	pixels := float64(len(clean))
	tolerance := max(math.Pow(pixels, -1.5), 1e-6) // of the way from the clean image; a float32 resolves no less
	toBoundary := func(wrong []float32) (point []float32, distance float64) {
		away := slices.Clone(wrong)
		blas32.Axpy(-1, vector(clean), vector(away))
		length := float64(blas32.Nrm2(vector(away)))
		share := bisect(0, 1, tolerance, func(share float64) bool { return ask(along(clean, away, share)) })
		return along(clean, away, share), share * length
	}
	point, distance := toBoundary(misclassified(ask, others, len(clean), random))
	for t := 1.0; ; t++ {
		probeRadius := max(math.Sqrt(pixels)*tolerance*distance, 1e-5)
		if t == 1 {
			probeRadius = 0.1
		}
		normal := estimateNormal(ask, point, probeRadius, int(100*math.Sqrt(t)), random)
		for step := distance / math.Sqrt(t); step > tolerance*distance; step /= 2 {
			if next := along(point, normal, step); ask(next) {
				point, distance = toBoundary(next)
				break
			}
		}
	}
}

func vector(values []float32) blas32.Vector {
	return blas32.Vector{N: len(values), Inc: 1, Data: values}
}

// misclassified finds a start: uniform noise, or an image of another class where noise gets the image's own label.
func misclassified(ask oracle, others [][]float32, pixels int, random *rand.Rand) []float32 {
	const noisesFirst = 10
	for try := 0; ; try++ {
		point := make([]float32, pixels)
		if other := try - noisesFirst; other >= 0 && other < len(others) {
			point = others[other]
		} else {
			for i := range point {
				point[i] = random.Float32()
			}
		}
		if ask(point) {
			return point
		}
	}
}

// estimateNormal returns the unit vector along Σ(φᵢ − φ̄)·uᵢ, for random probes uᵢ whose φᵢ is 1 if they are
// misclassified and −1 if not.
func estimateNormal(ask oracle, point []float32, radius float64, probes int, random *rand.Rand) []float32 {
	signed, plain, direction := make([]float32, len(point)), make([]float32, len(point)), make([]float32, len(point))
	balance := 0
	for range probes {
		for i := range direction {
			direction[i] = float32(random.NormFloat64())
		}
		probe, sign := along(point, direction, radius/float64(blas32.Nrm2(vector(direction)))), -1
		if ask(probe) {
			sign = 1
		}
		for i := range probe { // Clipping may have changed the direction.
			direction[i] = probe[i] - point[i]
		}
		balance += sign
		blas32.Axpy(float32(sign), vector(direction), vector(signed))
		blas32.Axpy(1, vector(direction), vector(plain))
	}
	if max(balance, -balance) < probes { // If all agree, there is no mean to take away.
		blas32.Axpy(-float32(balance)/float32(probes), vector(plain), vector(signed))
	}
	blas32.Scal(1/max(blas32.Nrm2(vector(signed)), 1e-20), vector(signed))
	return signed
}
