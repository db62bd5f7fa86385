package attacks

import (
	"fmt"
	"strconv"

	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/torch"
)

// pgd climbs a loss by x ← Project(x + stepSize·Direction(g)), and returns the
// last iterate. One step of size ε is FGM, and parts that change g make the
// transfer attacks. It reads nothing back from the device.
type pgd struct {
	Ball
	settings Settings
	stepSize float64
}

func (a pgd) Perturb(f Classifier, clean, y *torch.Tensor) Result {
	r := newSearch(f, clean, y)
	targets := a.targets(r)
	l := a.loss(r, targets)
	images := a.descend(r, l)
	if a.settings.Restarts > 1 {
		// Of several runs, the one that ends furthest past the boundary counts.
		success := func(x *torch.Tensor) *torch.Tensor {
			logits := f(x)
			if margin := r.see(x, logits); targets == nil {
				return margin.Neg()
			}
			return Margin(logits, targets)
		}
		best := success(images)
		for range r.steps(a.settings.Restarts - 1) {
			x := a.descend(r, l)
			reached := success(x)
			images.Set(choose(reached.Gt(best), x, images))
			best.Set(best.Maximum(reached))
		}
	}
	return Result{Images: images, LeastMargin: r.least, ZeroGradient: r.guided.Not(), NaNGradient: r.metNaN, Targets: targets}
}

// descend makes one run.
func (a pgd) descend(r *search, l loss) *torch.Tensor {
	x := r.clean.Ref()
	switch {
	case a.settings.RandomStart:
		x = a.Sample(r.clean)
	case a.settings.Loss == klLoss: // its gradient is zero at the clean image
		x = a.Project(x.AddScaled(r.session.Randn(x.Shape()...), 0.001), r.clean)
	}
	r.climb(x, a.settings.Steps, a.withParts(r.gradientOf(l), r.clean), func(_ int, gradient, logits *torch.Tensor) *torch.Tensor {
		if logits == nil && a.settings.Exhaustive {
			logits = r.f(x)
		}
		if logits != nil {
			r.least.Set(r.least.Minimum(Margin(logits, r.y)))
		}
		return a.Project(x.AddScaled(a.Norm.Direction(gradient), a.stepSize), r.clean)
	})
	return x
}

// loss returns what to raise: the label's loss, or the negative of the target's.
func (a pgd) loss(r *search, targets *torch.Tensor) loss {
	of := crossEntropy
	switch a.settings.Loss {
	case klLoss:
		clean := r.f(r.clean)
		return func(z *torch.Tensor) *torch.Tensor { return logit.Divergence(clean, z) }
	case marginLoss:
		of = func(z, classes *torch.Tensor) *torch.Tensor { return Margin(z, classes).Neg() }
	}
	if targets != nil {
		return func(z *torch.Tensor) *torch.Tensor { return of(z, targets).Neg() }
	}
	return func(z *torch.Tensor) *torch.Tensor { return of(z, r.y) }
}

// targets returns the class to aim at for each image, or nil if any wrong one will do.
func (a pgd) targets(r *search) *torch.Tensor {
	if a.settings.TargetClass == "" {
		return nil
	}
	logits := r.f(r.clean)
	classes := logits.Shape()[1]
	switch a.settings.TargetClass {
	case randomTarget:
		other := r.session.RandInt(classes-1, r.y.Len())
		return other.Add(other.Ge(r.y))
	case leastLikelyTarget:
		return logit.Without(logits.Neg(), r.y).ArgMax(1)
	}
	class, err := strconv.Atoi(a.settings.TargetClass)
	if err != nil || class >= classes {
		panic(&torch.Error{Op: "attack", Message: fmt.Sprintf("the model has no class %s", a.settings.TargetClass)})
	}
	return r.session.Full(torch.Int64, float64(class), r.y.Len())
}
