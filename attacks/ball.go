package attacks

import (
	"fmt"
	"math"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/torch"
)

// Norm is how the size of a perturbation is measured. The zero value is L2.
type Norm string

// The norms.
const (
	L2   Norm = "l2"
	Linf Norm = "linf"
)

// UnmarshalText reads a norm's name, in the usual spellings.
func (n *Norm) UnmarshalText(text []byte) error {
	switch names.Fold(string(text)) {
	case "l2", "2":
		*n = L2
	case "linf", "inf", ".inf", "l∞", "∞", "linfinity":
		*n = Linf
	default:
		return fault.Newf("unknown norm %q; the choices are l2 and linf", text)
	}
	return nil
}

// isLinf tells the two norms apart, and fails on any other, which must not pass for L2.
func (n Norm) isLinf() bool {
	if n != "" && n != L2 && n != Linf {
		panic(&torch.Error{Op: "norm", Message: fmt.Sprintf("%q is neither attacks.L2 nor attacks.Linf", string(n))})
	}
	return n == Linf
}

// Of returns the norm of each image of a batch.
func (n Norm) Of(v *torch.Tensor) *torch.Tensor {
	if n.isLinf() {
		return v.Flatten(1).Norm(math.Inf(1), 1)
	}
	return v.Flatten(1).Norm(2, 1)
}

// Direction returns, for each image, the step of norm 1 that goes furthest along
// its gradient. However small a gradient is, the step is full; a zero one gives none.
func (n Norm) Direction(gradient *torch.Tensor) *torch.Tensor {
	if n.isLinf() {
		return gradient.Sign()
	}
	return gradient.Session().Compute(func() *torch.Tensor {
		scaled := divide(gradient, Linf.Of(gradient)) // or the squares would underflow
		return divide(scaled, L2.Of(scaled))
	})
}

// perImage shapes a vector with one value an image to broadcast over images.
func perImage(v *torch.Tensor) *torch.Tensor { return v.Reshape(-1, 1, 1, 1) }

// choose takes each image from a where its condition holds, and from b elsewhere.
func choose(condition, a, b *torch.Tensor) *torch.Tensor {
	return torch.Where(perImage(condition), a, b)
}

// divide divides each image by its own size, and leaves one of size zero as it is.
func divide(images, sizes *torch.Tensor) *torch.Tensor {
	return images.Div(perImage(torch.Where(sizes.Gt(0), sizes, 1)))
}

// A Ball is the images within Eps of a clean one, and within [0,1].
type Ball struct {
	Norm Norm
	Eps  float64
}

// Budget returns b, so that an attack which embeds a Ball is [Bounded].
func (b Ball) Budget() Ball { return b }

// Project brings each image of x back into the ball around its clean image.
func (b Ball) Project(x, clean *torch.Tensor) *torch.Tensor {
	return x.Session().Compute(func() *torch.Tensor {
		delta := x.Sub(clean)
		if b.Norm.isLinf() {
			delta = delta.Clamp(-b.Eps, b.Eps)
		} else {
			length := L2.Of(delta)
			delta = delta.Mul(perImage(torch.Where(length.Gt(b.Eps), length.Pow(-1).Mul(b.Eps), 1)))
		}
		return clean.Add(delta).Clamp(0, 1)
	})
}

// Sample draws a point uniformly from the ball around each image, and clips it to [0,1].
func (b Ball) Sample(clean *torch.Tensor) *torch.Tensor {
	return clean.Session().Compute(func() *torch.Tensor { return clean.AddScaled(b.Norm.noise(clean), b.Eps).Clamp(0, 1) })
}

// noise draws a point uniformly from the unit ball for each image.
func (n Norm) noise(like *torch.Tensor) *torch.Tensor {
	s := like.Session()
	if n.isLinf() {
		return s.Rand(like.Shape()...).Mul(2).Sub(1)
	}
	radius := s.Rand(like.Len()).Pow(float64(like.Len()) / float64(like.Numel())) // U^(1/n)
	return L2.Direction(s.Randn(like.Shape()...)).Mul(perImage(radius))
}

// reach moves each clean image by Eps along delta, and clips it to [0,1].
func (b Ball) reach(clean, delta *torch.Tensor) *torch.Tensor {
	return clean.AddScaled(divide(delta, b.Norm.Of(delta)), b.Eps).Clamp(0, 1)
}
