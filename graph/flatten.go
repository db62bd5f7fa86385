package graph

import (
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

func init() { declare(Flatten{}) }

// Flatten makes a vector of an image, in C, H, W order.
type Flatten struct{}

// Kind implements [Op].
func (Flatten) Kind() string { return "flatten" }

// Output implements [Layer].
func (Flatten) Output(in []int) ([]int, error) { return []int{number.Product(in)}, nil }

// Going by way of H, W, C order makes the gradient channels-last, as the layers before want it.
func (Flatten) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	if shape := x.Shape(); len(shape) == 4 {
		x = x.Permute(0, 2, 3, 1).Flatten(1).Reshape(shape[0], shape[2]*shape[3], shape[1]).Permute(0, 2, 1)
	}
	return x.Flatten(1)
}

func (Flatten) traits(_, _ []int) Traits { return Traits{Role: Matrix} }

func (Flatten) python(c call) string { return c.in[0] + ".flatten(1)" }
