package graph

import (
	"cmp"
	"fmt"

	"github.com/advgap/advgap/torch"
)

func init() { declare(CPL{Kernel: 3}) }

// CPL is the convex potential layer x − 2·Wᵀrelu(Wx + b) of Meunier et al., "A Dynamical System Perspective for
// Lipschitz Neural Networks". W is a convolution on images and a matrix on vectors. Training keeps ‖W‖₂ ≤ 1.
type CPL struct {
	Name   string `json:"name"`
	Hidden int    `json:"hidden" read:"positive"` // the outputs of W
	Kernel int    `json:"kernel" read:"positive"` // on images

	Constraint Constraint `json:"constraint,omitempty"` // "" means Contraction. An orthogonal W makes the layer a reflection.
}

// Kind implements [Op].
func (CPL) Kind() string { return "cpl" }

// Output implements [Layer].
func (c CPL) Output(in []int) ([]int, error) {
	switch {
	case c.Hidden < 1:
		return nil, fmt.Errorf("cpl %s needs hidden, its number of inner channels", c.Name)
	case c.Kernel%2 != 1:
		return nil, fmt.Errorf("cpl %s needs an odd kernel", c.Name)
	}
	inner, err := c.inner(in).Output(in)
	if err == nil && !fits(inner) {
		err = fmt.Errorf("cpl %s is over the limit of %d values an image", c.Name, maxValues)
	}
	return in, err
}

// inner is the layer Wx + b, on inputs of the given shape.
func (c CPL) inner(in []int) Affine {
	if len(in) == 1 {
		return Linear{Name: c.Name, Out: c.Hidden, Bias: true, Constraint: cmp.Or(c.Constraint, Contraction)}
	}
	return Conv{Name: c.Name, Out: c.Hidden, Kernel: c.Kernel, Stride: 1, Padding: c.Kernel / 2, Bias: true, Constraint: cmp.Or(c.Constraint, Contraction)}
}

func (c CPL) name() string            { return c.Name }
func (c CPL) params(in []int) []Param { return c.inner(in).(weighted).params(in) }

// lipschitz is the layer's constant if ‖W‖₂ ≤ norm. The Jacobian I − 2·WᵀDW, where D is a diagonal
// of zeros and ones, is symmetric, and its eigenvalues lie between 1 − 2‖W‖₂² and 1.
func (CPL) lipschitz(norm float64) float64 { return max(1, 2*norm*norm-1) }

func (c CPL) forward(p pass, x *torch.Tensor) *torch.Tensor {
	weight, inner := p.weights[c.Name+".weight"], c.inner(x.Shape()[1:])
	conv, isConv := inner.(Conv)
	if !isConv {
		return x.AddScaled(inner.Adjoint(weight, inner.forward(p, x).ReLU(), nil), -2)
	}
	// The adjoint is a convolution too, with the kernel flipped and the channels swapped, and so has the fast kernel.
	x = x.Ref() // The kernel puts another handle in its input's place.
	hidden := conv.compute(p, fused{ending: rectified}, x, nil)
	conv.Out, weight = x.Shape()[1], x.Session().Call("flip", weight.Permute(1, 0, 2, 3), []int{2, 3})[0].Mul(-2)
	return conv.compute(pass{weights: Weights{c.Name + ".weight": weight}}, fused{}, hidden, x)
}

func (CPL) traits(_, _ []int) Traits { return Traits{Role: Join, Name: "CPLs", Kinked: true} }

func (c CPL) python(p call) string {
	hidden, weight := c.inner(p.node.Shape).python(p)+".relu()", fmt.Sprintf("layer(self, %+q).weight", c.Name)
	if len(p.node.Shape) == 1 {
		return fmt.Sprintf("%s - 2 * %s @ %s", p.in[0], hidden, weight)
	}
	return fmt.Sprintf("%s - 2 * nn.functional.conv_transpose2d(%s, %s, padding=%d)", p.in[0], hidden, weight, c.Kernel/2)
}
