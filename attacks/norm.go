package attacks

import (
	"cmp"
	"fmt"
	"math"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/torch"
)

// Norm is how the size of a perturbation is measured. The zero value is L2.
type Norm string

// The norms. Only fgm and pgd take L1.
const (
	L1   Norm = "l1"
	L2   Norm = "l2"
	Linf Norm = "linf"
)

// UnmarshalText reads a norm's name, in the usual spellings.
func (n *Norm) UnmarshalText(text []byte) error {
	switch names.Fold(string(text)) {
	case "l1", "1":
		*n = L1
	case "l2", "2":
		*n = L2
	case "linf", "inf", ".inf", "l∞", "∞", "linfinity":
		*n = Linf
	default:
		return fault.Newf("unknown norm %q; the choices are l1, l2 and linf", text)
	}
	return nil
}

// A geometry is what attacks need of one norm. Each method takes a batch of images.
type geometry interface {
	of(rows *torch.Tensor) *torch.Tensor                          // the norm of each
	order() float64                                               // the p of ℓp
	direction(gradient *torch.Tensor) *torch.Tensor               // see [Norm.Direction]
	ascend(x, gradient *torch.Tensor, size float64) *torch.Tensor // x after a step of that size
	shrink(delta, clean *torch.Tensor, eps float64) *torch.Tensor // a perturbation, brought within eps
	noise(like *torch.Tensor) *torch.Tensor                       // a uniform draw from the unit ball
}

var geometries = map[Norm]geometry{L1: l1{}, L2: l2{}, Linf: linf{}}

// geometry fails on an unknown norm, which must not pass for L2.
func (n Norm) geometry() geometry {
	g, known := geometries[cmp.Or(n, L2)]
	if !known {
		panic(&torch.Error{Op: "norm", Message: fmt.Sprintf("%q is none of attacks.L1, attacks.L2 and attacks.Linf", string(n))})
	}
	return g
}

// Of returns the norm of each image of a batch.
func (n Norm) Of(v *torch.Tensor) *torch.Tensor {
	return n.geometry().of(v.Flatten(1))
}

// Direction returns, for each image, the step of norm 1 that goes furthest along
// its gradient. However small a gradient is, the step is full; a zero one gives none.
func (n Norm) Direction(gradient *torch.Tensor) *torch.Tensor {
	return gradient.Session().Compute(func() *torch.Tensor { return n.geometry().direction(gradient) })
}

// scatter moves each image by a distance in a random direction, and does not clip it.
func (n Norm) scatter(x *torch.Tensor, distance float64) *torch.Tensor {
	return x.AddScaled(n.Direction(x.Session().Randn(x.Shape()...)), distance)
}

func (n Norm) noise(like *torch.Tensor) *torch.Tensor { return n.geometry().noise(like) }

type linf struct{}

func (linf) order() float64 { return math.Inf(1) }

// libtorch's own norm takes five times as long.
func (linf) of(rows *torch.Tensor) *torch.Tensor { return rows.Abs().Max(1) }

func (linf) direction(gradient *torch.Tensor) *torch.Tensor { return gradient.Sign() }

func (linf) ascend(x, gradient *torch.Tensor, size float64) *torch.Tensor {
	return x.AddScaled(Linf.Direction(gradient), size)
}

func (linf) shrink(delta, _ *torch.Tensor, eps float64) *torch.Tensor { return delta.Clamp(-eps, eps) }

func (linf) noise(like *torch.Tensor) *torch.Tensor {
	return like.Session().Rand(like.Shape()...).Mul(2).Sub(1)
}

type l2 struct{}

func (l2) order() float64 { return 2 }

func (l2) of(rows *torch.Tensor) *torch.Tensor { return rows.Norm(2, 1) }

func (l2) direction(gradient *torch.Tensor) *torch.Tensor {
	scaled := divide(gradient, Linf.Of(gradient)) // or the squares would underflow
	return divide(scaled, L2.Of(scaled))
}

func (l2) ascend(x, gradient *torch.Tensor, size float64) *torch.Tensor {
	return x.AddScaled(L2.Direction(gradient), size)
}

func (l2) shrink(delta, _ *torch.Tensor, eps float64) *torch.Tensor {
	length := L2.Of(delta)
	return delta.Mul(perImage(torch.Where(length.Gt(eps), length.Pow(-1).Mul(eps), 1)))
}

func (l2) noise(like *torch.Tensor) *torch.Tensor {
	s := like.Session()
	radius := s.Rand(like.Len()).Pow(float64(like.Len()) / float64(like.Numel())) // U^(1/n)
	return L2.Direction(s.Randn(like.Shape()...)).Mul(perImage(radius))
}
