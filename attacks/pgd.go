package attacks

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/torch"
)

const pgdSteps = 15

// fgmKeys lists the settings that fgm takes.
func fgmKeys() []string {
	return []string{"eps", "restarts", "steps", "step_size", "random_start", "loss", "target_class"}
}

// pgdKeys lists the settings that pgd takes, and any more.
func pgdKeys(more ...string) []string { return append(append(fgmKeys(), "gradients"), more...) }

// oneEachStep counts the gradients of an attack that takes one at each step.
func oneEachStep(c Settings) int { return c.Steps * max(c.Restarts, 1) }

func init() {
	Register(Definition{
		Name: "fgm", rank: -99, Takes: fgmKeys(), Defaults: Settings{Steps: 1}, Gradients: oneEachStep, l1: true,
		Check: func(c Settings) error {
			if c.Steps != 1 {
				return fmt.Errorf("fgm cannot take %d steps; it takes one, and pgd one or more", c.Steps)
			}
			return nil
		},
		New: func(s Setup) (Attack, error) {
			if s.Settings.StepSize == nil {
				s.Step = s.Ball.Eps
			}
			return newPGD(s)
		},
	})
	Register(Definition{
		Name: "pgd", rank: -98, Takes: pgdKeys(), Defaults: Settings{Steps: pgdSteps}, Gradients: oneEachStep, l1: true,
		New: func(s Setup) (Attack, error) { return newPGD(s) },
	})
}

func newPGD(s Setup, parts ...Definition) (Attack, error) {
	if class, err := strconv.Atoi(s.Settings.TargetClass); err == nil && s.Units.Classes > 0 && class >= s.Units.Classes {
		return nil, fault.Newf("the target %d is not one of the model's classes, 0 to %d", class, s.Units.Classes-1)
	}
	return pgd{Ball: s.Ball, settings: s.Settings, stepSize: s.Step, parts: parts}, nil
}

// pgd climbs a loss by x ← Project(x + stepSize·Direction(g)), and returns the
// last iterate. One step of size ε is FGM, and parts that change g make the
// transfer attacks. Only bsr, ops and lgv read anything back from the device.
type pgd struct {
	Ball
	aims     *torch.Tensor // that [Aim] has given it
	settings Settings
	stepSize float64
	parts    []Definition      // the nearest to the model first
	sites    map[string][]site // of each part that works inside the network

	reference *torch.Tensor // in a run, the clean images, changed as the copy that is being probed is
}

func (a pgd) Perturb(f Classifier, clean, y *torch.Tensor) Result {
	return a.perturb(newSearch(f, clean, y))
}

func (a pgd) perturb(r *search) Result {
	r.meter.expect((a.settings.Steps+1)*max(a.settings.Restarts, 1) - 1)
	targets := a.targets(r)
	l := a.loss(r, targets)
	images := a.ascend(r, l)
	if a.settings.Restarts > 1 {
		// Of several runs, the one that ends furthest past the boundary counts.
		success := func(x *torch.Tensor) *torch.Tensor {
			logits := r.logitsOf(x)
			if margin := r.see(x, logits); targets == nil {
				return margin.Neg()
			}
			return r.mean(func(z *torch.Tensor) *torch.Tensor { return Margin(z, targets) }, logits)
		}
		best := success(images)
		for range r.steps(a.settings.Restarts - 1) {
			x := a.ascend(r, l)
			reached := success(x)
			images.Set(choose(reached.Gt(best), x, images))
			best.Set(best.Maximum(reached))
		}
	}
	return Result{Images: images, LeastMargin: r.least, ZeroGradient: r.guided.Not(), NaNGradient: r.metNaN, Targets: targets}
}

// ascend makes one run.
func (a pgd) ascend(r *search, l loss) *torch.Tensor {
	x := r.clean.Ref()
	switch {
	case a.settings.RandomStart:
		x = a.Sample(r.clean)
	case a.settings.Loss == klLoss: // its gradient is zero at the clean image
		x = a.Project(x.AddScaled(r.session.Randn(x.Shape()...), 0.001), r.clean)
	}
	p := r.gradientOf(l)
	a.reference = r.clean.Ref()
	for _, d := range a.parts {
		p = d.part.wrap(p, a, r.clean)
	}
	r.climb(x, a.settings.Steps, p, func(_ int, gradient, logits *torch.Tensor) *torch.Tensor {
		if logits == nil && a.settings.Exhaustive {
			logits = r.logitsOf(x)
		}
		if logits != nil {
			r.least.Set(r.least.Minimum(r.margin(logits)))
		}
		return a.Project(a.Norm.geometry().ascend(x, gradient, a.stepSize), r.clean)
	})
	return x
}

// loss returns what to raise: the label's loss, or the negative of the target's.
func (a pgd) loss(r *search, targets *torch.Tensor) loss {
	of := logit.OddsAgainst
	if r.Draws > 0 || slices.ContainsFunc(a.parts, func(d Definition) bool { return d.part.calls != nil }) { // A step adds up several gradients.
		of = crossEntropy
	}
	switch a.settings.Loss {
	case klLoss:
		return divergenceFrom(r.averaged(r.f)(r.clean))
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
	logits := r.averaged(r.f)(r.clean)
	classes := logits.Shape()[1]
	switch a.settings.TargetClass {
	case DataTarget:
		return a.givenTargets()
	case randomTarget:
		// The draw counts along the wrong classes that are not masked.
		open := logit.IsMasked(logit.Without(logits, r.y)).Not().To(torch.Int64)
		draw := r.session.Call("remainder.Tensor", r.session.RandInt(classes-1, r.y.Len()), open.Sum(1).Maximum(1))[0]
		return r.session.Call("cumsum", open, 1)[0].Le(draw.Unsqueeze(1)).Sum(1).Minimum(classes - 1)
	case leastLikelyTarget:
		return logit.Without(torch.Where(logit.IsMasked(logits), logits, logits.Neg()), r.y).ArgMax(1)
	}
	class, err := strconv.Atoi(a.settings.TargetClass)
	if err != nil || class >= classes {
		panic(&torch.Error{Op: "attack", Message: fmt.Sprintf("the model has no class %s", a.settings.TargetClass)})
	}
	return r.session.Full(torch.Int64, float64(class), r.y.Len())
}
