package pngdir

import (
	"cmp"
	"math"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
)

// slack, in levels of 1/255, covers float32's rounding of a pixel.
const slack = 1e-4

// Round streams attacked images as bytes. Each pixel goes to its nearest level, unless
// that takes its image out of the ball around the clean one. A nil ball sets no limit.
func Round(clean, attacked *data.Images, ball *attacks.Ball) *data.Images {
	return data.Stream(attacked, false, func(i int) ([]uint8, []float32, error) {
		from, err := clean.At(i)
		to, unreadable := attacked.At(i)
		if err := cmp.Or(err, unreadable); err != nil {
			return nil, nil, err
		}
		pixels := make([]pixel, len(to))
		for j := range pixels {
			wanted := 255 * float64(to[j])
			pixels[j] = pixel{clean: exactLevel(from[j]), wanted: wanted, level: math.Round(wanted)}
		}
		if ball != nil && !fit(pixels, ball.Norm, 255*ball.Eps+slack) {
			return nil, nil, fault.Newf("image %d is not made of 8-bit levels, and no PNG near its example is within the budget; save to an .npz file", i)
		}
		levels := make([]uint8, len(pixels))
		for j, p := range pixels {
			levels[j] = uint8(p.level)
		}
		return levels, nil, nil
	})
}

// exactLevel undoes float32's rounding of a pixel that was a byte.
func exactLevel(v float32) float64 {
	level := 255 * float64(v)
	if whole := math.Round(level); math.Abs(level-whole) < slack {
		return whole
	}
	return level
}

// A pixel's values run from 0 to 255.
type pixel struct{ clean, wanted, level float64 }

// inward is the next level towards the clean value.
func (p pixel) inward() float64 { return p.level + math.Copysign(1, p.clean-p.level) }

// nearer is how much going inward cuts the distance to a value, raised to a power.
func (p pixel) nearer(to, power float64) float64 {
	return math.Pow(math.Abs(p.level-to), power) - math.Pow(math.Abs(p.inward()-to), power)
}

// fit moves levels inward until the image is within radius of the clean one, and reports whether it got there.
func fit(pixels []pixel, norm attacks.Norm, radius float64) bool {
	if norm == attacks.Linf {
		for i, p := range pixels {
			if math.Abs(p.level-p.clean) > radius {
				if pixels[i].level = p.inward(); math.Abs(p.inward()-p.clean) > radius {
					return false
				}
			}
		}
		return true
	}
	power := 2.0
	if norm == attacks.L1 {
		power = 1
	}
	excess := -math.Pow(radius, power)
	var movable []*pixel
	for i, p := range pixels {
		excess += math.Pow(math.Abs(p.level-p.clean), power)
		if p.nearer(p.clean, power) > 0 {
			movable = append(movable, &pixels[i])
		}
	}
	// First go those that give up least of the attack for the budget that they free.
	price := func(p *pixel) float64 { return -p.nearer(p.wanted, 2) / p.nearer(p.clean, power) }
	slices.SortStableFunc(movable, func(a, b *pixel) int { return cmp.Compare(price(a), price(b)) })
	for _, p := range movable {
		if excess <= 0 {
			break
		}
		excess -= p.nearer(p.clean, power)
		p.level = p.inward()
	}
	return excess <= 0
}
