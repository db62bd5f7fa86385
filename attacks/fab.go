package attacks

import (
	"math"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

// fab is the targeted Fast Adaptive Boundary attack (Croce and Hein 2020). It
// seeks the nearest point of the target class, and so roams outside the ball;
// only points inside it count.
func fab(r *search, t try) {
	if r.Draws > 0 {
		torch.Check("fab-t", fault.Newf("it searches for a fixed boundary, and the model is random; take auto"))
	}
	const mostBias, overshoot, pullBack = 0.1, 1.05, 0.9
	x := r.carry(r.clean)
	if t.restart > 0 {
		x.Set(Ball{t.Norm, t.Eps / 2}.Sample(r.clean))
	}
	l := func(z *torch.Tensor) *torch.Tensor { return lead(z, r.y, t.target) }
	r.climb(x, t.steps, r.gradientOf(l), func(_ int, normal, logits *torch.Tensor) *torch.Tensor {
		gap := l(logits).Neg()
		fromX := t.Norm.toPlane(x, normal, gap)
		fromClean := t.Norm.toPlane(r.clean, normal, gap.Add(dot(normal, x.Sub(r.clean))))
		near, far := t.Norm.Of(fromX).Maximum(1e-8), t.Norm.Of(fromClean).Maximum(1e-8)
		bias := perImage(near.Div(near.Add(far)).Minimum(mostBias))
		next := x.AddScaled(fromX, overshoot)
		next = next.Add(r.clean.AddScaled(fromClean, overshoot).Sub(next).Mul(bias)).Clamp(0, 1)

		logits, delta := r.f(next), next.Sub(r.clean)
		wrong, inside := logits.ArgMax(1).Ne(r.y), t.Norm.Of(delta).Le(t.Eps)
		r.record(next, torch.Where(inside, Margin(logits, r.y), math.Inf(1)), wrong.And(inside))
		return choose(wrong, r.clean.AddScaled(delta, pullBack), next)
	})
	// The iterates end at the boundary. The least margin that way is at the ball's edge.
	r.finish(t.reach(r.clean, x.Sub(r.clean)))
}

// dot returns the inner product of each pair of images.
func dot(a, b *torch.Tensor) *torch.Tensor { return a.Mul(b).Sum(1, 2, 3) }

// toPlane returns each image's shortest step d with ⟨normal, d⟩ = gap and x + d
// in [0,1], or the step that comes nearest if there is none.
//
// Pixel i moves by min(roomᵢ, t·paceᵢ), where the pace is 1 in L∞ and |normalᵢ|
// in L2. The gap closed is concave and piecewise linear in t, so Newton's method
// from 0 reaches the root in a few steps, and nothing needs sorting.
func (n Norm) toPlane(x, normal, gap *torch.Tensor) *torch.Tensor {
	const tolerance = 1e-4
	s, mostSteps := x.Session(), 50
	if onGPU(s) { // It takes them all, and never asks whether it is done. A step that falls short is made up for by FAB's next.
		mostSteps = 8
	}
	return s.Compute(func() *torch.Tensor {
		steepest := Linf.Of(normal)
		normal := divide(normal, steepest).Mul(perImage(gap.Sign())) // or its squares could underflow
		wanted := torch.Where(steepest.Gt(0), gap.Abs().Div(steepest), 0).Minimum(x.Numel() / x.Len())
		sign, weight := normal.Sign(), normal.Abs()
		room, pace := sign.ReLU().Sub(x).Abs(), weight
		if n == Linf {
			pace = sign.Abs()
		}
		rate := weight.Mul(pace)
		t, move, missing, slope := wanted.ZerosLike(), x.ZerosLike(), wanted.Ref(), rate.Sum(1, 2, 3)
		for step, open := 0, true; step < mostSteps && open; step++ {
			s.Do(func() {
				t.Set(t.Add(torch.Where(slope.Gt(0), missing.Div(slope), 0)).Clamp(0, math.MaxFloat32))
				move.Set(room.Minimum(pace.Mul(perImage(t))))
				missing.Set(wanted.Sub(dot(weight, move)))
				slope.Set(dot(rate, room.Sub(move).Sign()))
				open = onGPU(s) || missing.Gt(wanted.Mul(tolerance)).And(slope.Gt(0)).Sum().Item() > 0
			})
		}
		return move.Mul(sign)
	})
}
