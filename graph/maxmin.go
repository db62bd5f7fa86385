package graph

import (
	"fmt"

	"github.com/advgap/advgap/torch"
)

func init() { declare(MaxMin{}) }

// MaxMin splits the channels into halves a and b, and returns max(a, b) and min(a, b). It only
// permutes values, so it keeps a gradient's norm (Anil et al., "Sorting Out Lipschitz Function Approximation").
type MaxMin struct{}

// Kind implements [Op].
func (MaxMin) Kind() string { return "max_min" }

// Output implements [Layer].
func (MaxMin) Output(in []int) ([]int, error) {
	if in[0]%2 != 0 {
		return nil, fmt.Errorf("max_min pairs the channels, but its input has an odd number, %d", in[0])
	}
	return in, nil
}

func (MaxMin) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	if rank := len(x.Shape()); targetOf(x) == (target{torch.CPU, torch.Float32}) && (rank == 2 || rank == 4) {
		return x.Session().Call("advgap::max_min", x)[0]
	}
	half := x.Shape()[1] / 2
	a, b := x.Slice(1, 0, half), x.Slice(1, half, 2*half)
	return torch.Cat(1, a.Maximum(b), a.Minimum(b))
}

func (MaxMin) traits(_, _ []int) Traits {
	return Traits{Role: Pointwise, Name: "MaxMin", Kinked: true, Homogeneous: true, KeepsZero: true}
}

func (MaxMin) python(c call) string {
	return fmt.Sprintf("torch.cat([torch.maximum(*%s.chunk(2, 1)), torch.minimum(*%[1]s.chunk(2, 1))], 1)", c.in[0])
}
