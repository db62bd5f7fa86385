package attacks

import (
	"math"

	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/torch"
)

func apgdCE(r *search, t try) {
	of := logit.OddsAgainst // It rises with cross-entropy.
	if r.Draws > 0 {        // The draws' gradients are weighed against each other.
		of = crossEntropy
	}
	apgd(r, t, func(z *torch.Tensor) *torch.Tensor { return of(z, r.y) })
}

func apgdDLR(r *search, t try) {
	apgd(r, t, func(z *torch.Tensor) *torch.Tensor { return marginRatio(z, r.y) })
}

func apgdTargeted(r *search, t try) {
	apgd(r, t, func(z *torch.Tensor) *torch.Tensor { return logitRatio(z, r.y, t.target) })
}

// apgd is Auto-PGD (Croce and Hein 2020, algorithm 1): PGD with momentum, whose
// step starts at 2ε. At each checkpoint, an image that is not gaining halves its
// step and goes back to its best point.
func apgd(r *search, t try, l loss) {
	each := func(dtype torch.DType, value float64) *torch.Tensor {
		return r.carry(r.session.Full(dtype, value, r.y.Len()))
	}
	x := r.carry(t.Sample(r.clean))
	var (
		previous, lastLoss, rises    = r.carry(x), each(torch.Float32, math.Inf(1)), each(torch.Int64, 0)
		best, bestGradient, bestLoss = r.carry(x), r.carry(x.ZerosLike()), each(torch.Float32, math.Inf(-1))
		stepSize, halved, checked    = each(torch.Float32, 2*t.Eps), each(torch.Bool, 1), r.carry(bestLoss)
	)
	periods := checkpoints(t.steps)
	r.climb(x, t.steps, r.gradientOf(l), func(step int, gradient, logits *torch.Tensor) *torch.Tensor {
		r.see(x, logits)
		now := r.mean(l, logits)
		rises.Set(rises.Add(now.Gt(lastLoss)))
		lastLoss.Set(now)
		better := now.Gt(bestLoss)
		best.Set(choose(better, x, best))
		bestGradient.Set(choose(better, gradient, bestGradient))
		bestLoss.Set(bestLoss.Maximum(now))

		from := x
		if period, ok := periods[step]; ok {
			stalled := halved.Not().And(bestLoss.Le(checked))
			halved.Set(stalled.Or(rises.Le(0.75 * float64(period))))
			stepSize.Set(torch.Where(halved, stepSize.Div(2), stepSize))
			from, gradient = choose(halved, best, x), choose(halved, bestGradient, gradient)
			checked.Set(bestLoss)
			rises.Set(rises.ZerosLike())
		}
		next := t.Project(from.Add(t.Norm.Direction(gradient).Mul(perImage(stepSize))), r.clean)
		if step > 0 { // from + 0.75(next − from) + 0.25(from − previous)
			next = t.Project(from.Mul(0.5).AddScaled(next, 0.75).AddScaled(previous, -0.25), r.clean)
		}
		previous.Set(from)
		return next
	})
	r.finish(x)
}

// checkpoints maps each step at which APGD takes stock to the steps since the last.
func checkpoints(steps int) map[int]int {
	share := func(percent int) int { return max(steps*percent/100, 1) }
	periods := map[int]int{}
	for at, period := share(22), share(22); at < steps; at += period {
		periods[at] = period
		period = max(period-share(3), share(6))
	}
	return periods
}
