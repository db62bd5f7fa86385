package certify

import (
	"math"
	"slices"

	"github.com/advgap/advgap/internal/lists"
)

// A Point is the share of the images that is certified at one budget.
type Point struct {
	Eps               float64 `json:"eps"`
	CertifiedAccuracy float64 `json:"certified_accuracy"`
}

// curveOf returns the certified accuracy at round budgets, from 0 until no image is left.
func curveOf(radii []float64) (curve []Point) {
	const mostSteps = 20
	largest, digit, power := slices.Max(radii), 1.0, 0
	if largest > 0 { // The step is 1, 2 or 5 times a power of ten.
		power = int(math.Floor(math.Log10(largest / mostSteps)))
		for _, digit = range []float64{1, 2, 5, 10} {
			if digit*math.Pow10(power)*mostSteps >= largest {
				break
			}
		}
	}
	for i := 0.0; curve == nil || curve[len(curve)-1].CertifiedAccuracy > 0; i++ {
		eps := i * digit / math.Pow10(-power)
		certified := lists.Where(radii, func(radius float64) bool { return radius > eps })
		curve = append(curve, Point{eps, float64(len(certified)) / float64(len(radii))})
	}
	return curve
}
