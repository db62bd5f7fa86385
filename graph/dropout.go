package graph

import (
	"fmt"

	"github.com/advgap/advgap/torch"
)

func init() { declare(Dropout{P: 0.5}) }

// Dropout zeroes each value with probability P in training.
type Dropout struct {
	P float64 `json:"p" read:"short"`
}

// Kind implements [Op].
func (Dropout) Kind() string { return "dropout" }

// Output implements [Layer].
func (d Dropout) Output(in []int) ([]int, error) {
	if !(d.P >= 0 && d.P < 1) {
		return nil, fmt.Errorf("dropout %g is not at least 0 and below 1", d.P)
	}
	return in, nil
}

func (d Dropout) forward(p pass, x *torch.Tensor) *torch.Tensor {
	if p.mode != Training || d.P == 0 {
		return x
	}
	return x.Mul(x.Session().Rand(x.Shape()...).Ge(d.P)).Div(1 - d.P)
}

func (Dropout) traits(_, _ []int) Traits { return Traits{Role: Matrix} }

func (d Dropout) python(c call) string { return c.functional("dropout", ", %g, self.training", d.P) }
