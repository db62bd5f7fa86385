// Package landscape measures the shape of a classifier's cross-entropy around clean images, in pixel units.
// Each function returns one value an image.
package landscape

import (
	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/torch"
)

// iterations of the power method bring the mean curvature within about 1% of its limit.
const iterations = 20

// loss is the cross-entropy, in a form whose gradient keeps its direction where the label's probability rounds to 1.
func loss(logits, y *torch.Tensor) *torch.Tensor {
	return logits.Session().Call("softplus", logit.OddsAgainst(logit.Unmask(logits).To(torch.Float64), y))[0]
}

// Gradient is ∇ₓℓ = sigmoid(t)·∇t, for the log-odds t against the label. The product is in float64, with t taken
// as at least −300, so that it keeps its direction at any margin.
func Gradient(f attacks.Classifier, x, y *torch.Tensor) *torch.Tensor {
	odds := func(logits *torch.Tensor) *torch.Tensor {
		return logit.OddsAgainst(logit.Unmask(logits).To(torch.Float64), y)
	}
	gradient, logits := attacks.Gradient(f, x, odds)
	return gradient.To(torch.Float64).Mul(x.Session().Call("sigmoid", odds(logits).Maximum(-300))[0].Reshape(-1, 1, 1, 1))
}

// Norm is the L2 norm, in float64 so that the squares do not underflow.
func Norm(gradient *torch.Tensor) *torch.Tensor { return gradient.To(torch.Float64).Norm(2, 1, 2, 3) }

func unit(v *torch.Tensor) *torch.Tensor {
	return v.To(torch.Float64).Div(Norm(v).Maximum(1e-300).Reshape(-1, 1, 1, 1))
}

// Cosine is that of the angle between two gradients, and 0 if either is zero.
func Cosine(a, b *torch.Tensor) *torch.Tensor { return unit(a).Mul(unit(b)).Sum(1, 2, 3) }

// Curvature is the size of the dominant eigenvalue of ∇²ₓℓ, by power iteration from a random start.
func Curvature(f attacks.Classifier, x, y *torch.Tensor) *torch.Tensor {
	s := x.Session()
	return s.Compute(func() *torch.Tensor {
		x := x.Variable()
		gradient, v := torch.DifferentiableGrad(loss(f(x), y).Sum(), x)[0], s.Randn(x.Shape()...)
		for range iterations {
			s.Do(func() {
				v.Set(torch.DifferentiableGrad(gradient.Mul(unit(v).To(x.DType())).Sum(), x)[0].Detach())
			})
		}
		return Norm(v)
	})
}
