package bab

import (
	"context"
	"math"
	"math/rand/v2"
)

// scatter starts each lane at a random point of the box.
func (w *worker) scatter(random *rand.Rand) {
	for _, i := range w.inputs {
		in, x := w.region[i], &w.values[i]
		for lane := range x {
			x[lane] = in.low + random.Float32()*(in.high-in.low)
		}
	}
}

// attack lowers each lane's goal by PGD, from the inputs that the lanes hold. Its steps begin at a share of the
// region's width, and shrink. It keeps the best input at which a goal is not above zero.
func (w *worker) attack(ctx context.Context, steps int, share float64) {
	w.project()
	best := 0.0
	for step := 0; ; step++ {
		w.run(differentiate)
		for lane, g := range w.goals {
			value := g.Constant
			for i := range w.seeds {
				value += w.seeds[i].weights[lane] * float64(w.values[w.seeds[i].slot][lane])
			}
			if value <= best {
				best, w.suspect = value, w.point(lane)
			}
		}
		if step == steps || ctx.Err() != nil {
			return
		}
		w.descend(float32(share * math.Pow(0.02, float64(step)/float64(steps))))
		w.project()
	}
}

// point is a lane's input. Where no goal depends on it, it is the region's centre.
func (w *worker) point(lane int) []float64 {
	r := w.solver.Region
	x := append([]float64(nil), r.Centre...)
	for i := len(x); i < len(r.Low); i++ {
		x = append(x, (r.Low[i]+r.High[i])/2)
	}
	for _, i := range w.inputs {
		x[i] = float64(w.values[i][lane])
	}
	return x
}

// descend steps against the gradient, and stays in the box.
func (w *worker) descend(share float32) {
	var scales floats
	if w.round != 0 {
		scales = w.inverseNorms(func(i int32, lane int) float32 { return w.coefficients[i][lane] * w.region[i].scale })
	}
	for _, i := range w.inputs {
		in, x := w.region[i], &w.values[i]
		stride := math.Float32bits(share * (in.high - in.low))
		for lane, gradient := range &w.coefficients[i] {
			step := math.Float32frombits(stride | math.Float32bits(gradient)&(1<<31))
			if w.round != 0 {
				step = 2 * share * gradient * scales[lane] * in.scale * in.scale
			}
			x[lane] = min(max(x[lane]-step, in.low), in.high)
		}
	}
}

// project takes the inputs into the ball, if there is one. Its centre lies in the box.
func (w *worker) project() {
	if w.round == 0 {
		return
	}
	scales := w.inverseNorms(func(i int32, lane int) float32 {
		return (w.values[i][lane] - w.region[i].centre) / w.region[i].scale
	})
	for _, i := range w.inputs {
		in, x := w.region[i], &w.values[i]
		for lane := range x {
			x[lane] = min(max(in.centre+(x[lane]-in.centre)*min(scales[lane], 1), in.low), in.high)
		}
	}
}

func (w *worker) inverseNorms(of func(i int32, lane int) float32) (inverses floats) {
	var squares [lanes]float64
	for _, i := range w.inputs {
		for lane := range lanes {
			x := float64(of(i, lane))
			squares[lane] += x * x
		}
	}
	for lane, square := range squares {
		inverses[lane] = float32(1 / max(math.Sqrt(square), 1e-30))
	}
	return inverses
}
