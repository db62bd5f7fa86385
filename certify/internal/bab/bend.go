package bab

import "math"

// A bend is a neuron that is not linear over the region, with the interval of its sum.
type bend struct {
	activation Activation
	slot       int32
	low, high  float64

	chord, offset   float32
	from, to, alpha [2]float32
}

func (f Activation) of(z float64) float64 {
	switch f {
	case ReLU:
		return max(z, 0)
	case Sigmoid:
		return 1 / (1 + math.Exp(-z))
	}
	return z
}

// least is the least value of a·f(z) − b·z for z from low to high.
func (f Activation) least(a, b, low, high float64) float64 {
	at := func(z float64) float64 { return a*f.of(z) - b*z }
	least := min(at(low), at(high))
	switch ratio := b / a; {
	case f == ReLU && low < 0 && 0 < high:
		return min(least, 0)
	case f == Sigmoid && 0 < ratio && ratio <= 0.25: // The slope y(1 − y) is the ratio at ±z.
		y := 2 * ratio / (1 + math.Sqrt(1-4*ratio))
		if z := math.Copysign(math.Log(y/(1-y)), -a); low < z && z < high {
			return min(least, at(z))
		}
	}
	return least
}

// within returns the bend on another interval, with CROWN's lines as its α.
func (b bend) within(low, high float64) bend {
	b.low, b.high = low, high
	f := b.activation.of
	chord := (f(high) - f(low)) / max(high-low, 1e-30)
	b.chord, b.offset, b.alpha = float32(chord), float32(f(low)-chord*low), [2]float32{1, 1}
	if b.activation == ReLU && high <= -low {
		b.alpha[0] = 0
	}
	if b.activation == Sigmoid {
		const tail = 8 // Tangents further out are all alike.
		last, first := lastTangent(high), -lastTangent(-low)
		for side, ends := range [2][2]float64{{max(low, last-tail), last}, {first, min(high, first+tail)}} {
			b.from[side], b.to[side] = float32(ends[0]), float32(ends[1])
			b.alpha[side] = float32(min(max(((low+high)/2-ends[0])/max(ends[1]-ends[0], 1e-30), 0), 1))
		}
	}
	return b
}

// lastTangent is the last point whose tangent stays below the sigmoid up to high.
func lastTangent(high float64) float64 {
	if high <= 0 {
		return high
	}
	below, above, top := -min(high, 30), 0.0, Sigmoid.of(high)
	for range 16 {
		z := (below + above) / 2
		if y := Sigmoid.of(z); y+y*(1-y)*(high-z) <= top {
			below = z
		} else {
			above = z
		}
	}
	return below
}

// middle is where the interval is split, if a split would help.
func (b bend) middle() (at float64, splits bool) {
	const steep = 4 // A sigmoid is nearly flat beyond.
	if b.activation == Sigmoid {
		if at = (max(b.low, -steep) + min(b.high, steep)) / 2; b.high < 1-steep || b.low > steep-1 {
			at = (b.low + b.high) / 2
		}
	}
	return at, b.activation != maximum && b.low < at && at < b.high
}

// confine gives one lane the bend's interval.
func (s *state) confine(lane int, b bend) {
	s.low[lane], s.high[lane], s.chord[lane], s.offset[lane] = float32(b.low), float32(b.high), b.chord, b.offset
	if b.activation == Sigmoid {
		s.from[0][lane], s.from[1][lane], s.to[0][lane], s.to[1][lane] = b.from[0], b.from[1], b.to[0], b.to[1]
	}
}
