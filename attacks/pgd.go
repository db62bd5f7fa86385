package attacks

import (
	"math"

	"github.com/advgap/advgap/torch"
)

// pgd climbs the cross-entropy by x ← Project(x + stepSize·Direction(g)), and
// returns the last iterate. One step of size ε is FGM.
type pgd struct {
	Ball
	steps       int
	stepSize    float64
	randomStart bool
}

func (a pgd) Perturb(f Classifier, clean, y *torch.Tensor) Result {
	s := clean.Session()
	x := clean.Ref()
	if a.randomStart {
		x = a.Sample(clean)
	}
	least, steepest := s.Full(torch.Float32, math.Inf(1), y.Len()), s.Full(torch.Float32, 0, y.Len())
	for range a.steps {
		s.Do(func() {
			gradient, logits := Gradient(f, x, func(z *torch.Tensor) *torch.Tensor { return z.CrossEntropy(y) })
			least.Set(least.Minimum(Margin(logits, y)))
			steepest.Set(steepest.Maximum(Linf.Of(gradient)))
			x.Set(a.Project(x.AddScaled(a.Norm.Direction(gradient), a.stepSize), clean))
		})
	}
	return Result{Images: x, LeastMargin: least, ZeroGradient: steepest.Eq(0)}
}
