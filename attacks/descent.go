package attacks

import (
	"math"

	"github.com/advgap/advgap/torch"
)

// A descent is PGD on the margin, or on the lead of a target class, with a step that fades to nothing. Neither loss
// depends on the scale of the logits.
type descent struct {
	start func(r *search, b Ball) *torch.Tensor
	step  float64 // the first, in units of ε

	// noise is the distance, in units of ε, at which the first gradient is taken. It smooths the dips that ReLUs make,
	// and reaches past flat regions. It fades before the step does.
	noise map[Norm]float64

	momentum float64 // It averages the noise away.
}

func atClean(r *search, _ Ball) *torch.Tensor  { return r.clean }
func atWorst(r *search, _ Ball) *torch.Tensor  { return r.worst }
func atRandom(r *search, b Ball) *torch.Tensor { return b.Sample(r.clean) }

// atStripes is Square's start, which lies far from where gradients lead.
func atStripes(r *search, b Ball) *torch.Tensor {
	return b.reach(r.clean, stripes(r.clean).Expand(r.clean.Shape()...))
}

// fading falls from 1 to 0 along half a cosine.
func fading(step, steps int) float64 { return (1 + math.Cos(math.Pi*float64(step)/float64(steps))) / 2 }

func (d descent) attack(r *search, t try) {
	const noisyShare = 0.8 // of the steps
	gradientAt := r.gradientOf(func(z *torch.Tensor) *torch.Tensor {
		if t.target == nil {
			return Margin(z, r.y).Neg()
		}
		return lead(z, r.y, t.target)
	})
	x, sum, noise := r.carry(d.start(r, t.Ball)), r.carry(r.clean.ZerosLike()), d.noise[t.Norm]*t.Eps
	noisy := func(f Classifier, x *torch.Tensor) (gradient, logits *torch.Tensor) {
		if noise <= 0 {
			return gradientAt(f, x)
		}
		gradient, _ = gradientAt(f, t.Norm.scatter(x, noise))
		return gradient, nil
	}
	r.climb(x, t.steps, noisy, func(step int, gradient, logits *torch.Tensor) *torch.Tensor {
		if logits != nil {
			r.see(x, logits)
		}
		if d.momentum > 0 {
			sum.Set(L2.Direction(gradient).AddScaled(sum, d.momentum))
			gradient = sum
		}
		noise = d.noise[t.Norm] * t.Eps * (1 - float64(step+1)/(noisyShare*float64(t.steps)))
		return t.Project(t.Norm.geometry().ascend(x, gradient, d.step*t.Eps*fading(step, t.steps)), r.clean)
	})
	if logits := r.finish(x); logits != nil {
		r.noteLeads(logits)
	}
}
