package graph

import (
	"fmt"

	"github.com/advgap/advgap/torch"
)

func init() { declare(Linear{Bias: true}) }

// Linear is a fully connected layer.
type Linear struct {
	Name string `json:"name"`
	Out  int    `json:"out" read:"positive"`
	Bias bool   `json:"bias"`

	Constraint Constraint `json:"constraint,omitempty"`
}

// Kind implements [Op].
func (Linear) Kind() string { return "linear" }

// Output implements [Layer].
func (l Linear) Output(in []int) ([]int, error) {
	switch {
	case len(in) != 1:
		return nil, fmt.Errorf("linear %s needs a flatten before it", l.Name)
	case l.Out < 1:
		return nil, fmt.Errorf("linear %s needs out, its number of outputs", l.Name)
	}
	return []int{l.Out}, l.Constraint.check("linear " + l.Name)
}

func (l Linear) params(in []int) []Param {
	return affineParams(l.Name, l.Bias, l.Constraint, l.Out, in[0])
}

func (l Linear) forward(p pass, x *torch.Tensor) *torch.Tensor {
	return multiply(func(operands ...*torch.Tensor) *torch.Tensor {
		return operands[0].Linear(operands[1], operands[2])
	}, x, p.weights[l.Name+".weight"], p.weights[l.Name+".bias"])
}

func (l Linear) name() string     { return l.Name }
func (l Linear) withBias() Affine { l.Bias = true; return l }

// Apply implements [Affine].
func (Linear) Apply(weight, x *torch.Tensor) *torch.Tensor { return x.Linear(weight, nil) }

// Adjoint implements [Affine].
func (Linear) Adjoint(weight, y *torch.Tensor, _ []int) *torch.Tensor { return y.MatMul(weight) }

func (Linear) traits(_, _ []int) Traits { return Traits{Role: Matrix} }

func (l Linear) python(c call) string {
	return c.layer(c.in[0], "Linear(%d, %d, bias=%s)", c.channels(), l.Out, pythonBool(l.Bias))
}
