package logit

import (
	"math"

	"github.com/advgap/advgap/torch"
)

const (
	// Masked stands for a logit of −∞, with which a model rules a class out. Sums and differences of it stay finite.
	Masked = -1e9

	// leastProbability stands for 0. The gradient of its logarithm still fits in a float32.
	leastProbability = 1e-36
)

// IsMasked marks the classes that a model, or a member of an ensemble, rules out.
func IsMasked(logits *torch.Tensor) *torch.Tensor { return logits.Lt(Masked / 1000) }

// Unmask makes −∞ a finite logit that no class can be below. NaN and +∞ stay.
func Unmask(logits *torch.Tensor) *torch.Tensor {
	if logits.DType() != torch.Float64 {
		logits = logits.To(torch.Float32)
	}
	return logits.Session().Call("clamp_min", logits, Masked)[0]
}

// A Link says what a classifier's outputs are.
type Link int

// The outputs are logits, or else what one of these functions made of logits.
const (
	Identity Link = iota
	Softmax
	Sigmoid
	Tanh
)

// FindLink tells what a classifier's outputs are, from those for the images x. Outputs that lie in a sigmoid's or a tanh's
// range must stay there for images far outside [0,1], where small logits would grow. It draws no random numbers.
func FindLink(f func(*torch.Tensor) *torch.Tensor, x, outputs *torch.Tensor) (link Link) {
	const tolerance = 0.02 // for a softmax in bfloat16
	s := x.Session()
	within := func(v *torch.Tensor, low float64) bool { return v.Lt(low).Or(v.Gt(1)).Sum().Item() == 0 }
	s.Do(func() {
		all := outputs.Detach().To(torch.Float32)
		if len(all.Shape()) != 2 || !within(all, -1) {
			return
		}
		pattern := s.Call("frac", s.Arange(x.Numel()).To(torch.Float64).Square().Mul(math.Phi))[0].Sub(0.5).Reshape(x.Shape()...).To(x.DType())
		for _, scale := range []float64{10, -10, 1000, -1000} {
			_ = s.Scope(func() error { // A model that refuses such images is judged by the others.
				all.Set(torch.Cat(0, all, f(x.Detach().Add(0.01).Add(pattern).Mul(scale)).Detach().To(torch.Float32)))
				return nil
			})
		}
		numbers := s.Call("nan_to_num", all, 0.5)[0]
		spread, single := numbers.Max().Sub(numbers.Min()).Item(), all.Shape()[1] == 1
		switch {
		case within(all, 0) && !single && all.Sum(1).Sub(1).Abs().Gt(tolerance).Sum().Item() == 0:
			link = Softmax
		case within(all, 0) && (single || spread > 0.5):
			link = Sigmoid
		case within(all, -1) && spread > 1.9:
			link = Tanh
		}
	})
	return link
}

// Logits undoes the link, and gives finite logits in the order of the outputs. A single output z stands for the logits 0 and z.
func (l Link) Logits(outputs *torch.Tensor) *torch.Tensor {
	s := outputs.Session()
	return s.Compute(func() *torch.Tensor {
		ln := func(p *torch.Tensor, least float64) *torch.Tensor { return s.Call("clamp_min", p, least)[0].Log() }
		z := Unmask(outputs)
		switch l { // No float32 is nearer to 1 than 2⁻²⁴.
		case Softmax:
			z = ln(z, leastProbability)
		case Sigmoid:
			z = ln(z, leastProbability).Sub(ln(z.Neg().Add(1), 0x1p-25))
		case Tanh:
			z = ln(z.Add(1), 0x1p-25).Sub(ln(z.Neg().Add(1), 0x1p-25)).Div(2)
		}
		if shape := z.Shape(); len(shape) == 2 && shape[1] == 1 {
			return z.Pad(1, 0)
		}
		return z
	})
}
