package attacks

import (
	"errors"
	"math"

	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

func init() {
	Register(Definition{
		Name: "lambda", rank: -9, Takes: []string{"steps", "gradients"}, Defaults: Settings{Steps: 20},
		Options:   []option.Spec{{Key: "lambda", Default: 0.0, Rule: "positive", Usage: "the attack lambda's penalty `V`, in normalised units"}},
		budget:    func(c Settings) string { return number.Format(c.Lambda()) },
		Gradients: func(c Settings) int { return c.Steps + 1 },
		Check: func(c Settings) error {
			if !inRange(c.Lambda(), 1e-12, math.MaxFloat32) {
				return errors.New("the attack lambda needs a lambda above zero, such as 1; the smaller it is, the larger the perturbation")
			}
			return nil
		},
		New: func(s Setup) (Attack, error) {
			if len(s.Units.Std) == 0 {
				s.Units.Std = []float64{1}
			}
			return lambdaOptimal{lambda: s.Settings.Lambda(), steps: s.Settings.Steps, std: s.Units.Std}, nil
		},
	})
}

// Lambda is the penalty λ of resolved settings, or 0 for any attack but lambda.
func (c Settings) Lambda() float64 { return option.Get[float64](c.Options, "lambda") }

// lambdaOptimal is Wang and Farnia's Definition 2: the δ that maximises
// ℓ(x+δ) − λ‖δ‖²/2, in the units that the model normalises to. It iterates
// δ ← (δ + ∇ℓ(x+δ)/λ)/2 towards the fixed point, and then clips to [0,1].
//
// Where the clean loss is saturated, δ = 0 is a fixed point, though maybe not the maximum. There it iterates with the
// gradient that ℓ has past the boundary, and keeps the result if that is worth its penalty.
type lambdaOptimal struct {
	lambda float64
	steps  int
	std    []float64 // of each channel, or of all
}

func (a lambdaOptimal) Perturb(f Classifier, clean, y *torch.Tensor) Result {
	return a.perturb(newSearch(f, clean, y))
}

func (a lambdaOptimal) perturb(r *search) Result {
	r.meter.expect(a.steps + 1)
	std := torch.New(r.session, a.std, 1, len(a.std), 1, 1).To(torch.Float32)
	x, delta, residual := r.clean.Ref(), r.clean.ZerosLike(), r.session.Slot()
	flat, first := r.session.Slot(), true
	l := func(z *torch.Tensor) *torch.Tensor {
		t := logit.OddsAgainst(z, r.y)
		if first {
			flat.Set(t.Lt(saturated))
			first = false
		}
		return torch.Where(flat, t, crossEntropy(z, r.y))
	}
	// The gradient after the last step only measures the residual.
	r.climb(x, a.steps+1, r.gradientOf(l), func(step int, gradient, logits *torch.Tensor) *torch.Tensor {
		wanted := gradient.Mul(std).Div(a.lambda)
		if step == a.steps {
			stays := flat.And(r.mean(func(z *torch.Tensor) *torch.Tensor { return crossEntropy(z, r.y) }, logits).Lt(L2.Of(delta).Square().Mul(a.lambda / 2)))
			residual.Set(torch.Where(stays, 0, L2.Of(divide(wanted.Sub(delta), L2.Of(wanted).Maximum(L2.Of(delta))))))
			return choose(stays, r.clean, x.Clamp(0, 1))
		}
		delta.Set(delta.Add(wanted).Div(2))
		return r.clean.Add(delta.Mul(std))
	})
	return Result{Images: x, ZeroGradient: r.guided.Not(), NaNGradient: r.metNaN, Residual: residual}
}
