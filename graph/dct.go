package graph

import (
	"errors"
	"fmt"
	"math"

	"github.com/advgap/advgap/torch"
)

func init() { declare(DCT{}) }

// DCT keeps the lowest Frequencies of each channel's orthonormal cosine transform (DCT-II) along both axes, or all
// of a shorter axis. It has no weights, and as an orthogonal projection it stretches nothing.
type DCT struct {
	Frequencies int `json:"frequencies" read:"short"`
	Border      int `json:"border,omitempty" read:"natural"` // the pixels on each side that it leaves out
}

// Kind implements [Op].
func (DCT) Kind() string { return "dct" }

// Output implements [Layer].
func (d DCT) Output(in []int) ([]int, error) {
	switch {
	case len(in) != 3:
		return nil, errors.New("dct takes images, but comes after flatten")
	case d.Frequencies < 1:
		return nil, errors.New("dct needs the number of frequencies to keep along each axis, as in dct: 12")
	case d.Border < 0 || d.Border > (min(in[1], in[2])-1)/2:
		return nil, fmt.Errorf("dct has a border of %d, which leaves nothing of its input of %d×%d", d.Border, in[1], in[2])
	}
	return []int{in[0], min(d.Frequencies, in[1]-2*d.Border), min(d.Frequencies, in[2]-2*d.Border)}, nil
}

func (d DCT) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	along := func(x *torch.Tensor) *torch.Tensor { // the last axis, which then changes places with the one before
		return x.Linear(d.basis(x.Session(), x.Shape()[3]-2*d.Border).Pad(d.Border, d.Border).To(x.DType()), nil).Permute(0, 1, 3, 2)
	}
	return along(along(x))
}

// basis has the rows cos(π·k·(i + ½)/n), each scaled to length 1.
func (d DCT) basis(s *torch.Session, n int) *torch.Tensor {
	angles := s.Arange(n).To(torch.Float64).Add(0.5).Mul(s.Arange(min(d.Frequencies, n)).Unsqueeze(1)).Mul(math.Pi / float64(n))
	waves := s.Call("cos", angles)[0]
	return waves.Div(waves.Norm(2, 1).Unsqueeze(1))
}

func (DCT) traits(_, _ []int) Traits { return Traits{Role: Matrix} }

func (d DCT) python(c call) string {
	basis := func(axis int) string {
		return fmt.Sprintf("nn.functional.pad(nn.functional.normalize(torch.outer(torch.arange(%d).double(), torch.arange(%d).double() + 0.5)"+
			".mul(torch.pi / %[2]d).cos()), (%d, %[3]d)).to(%s)", c.node.Shape[axis], c.node.Inputs[0].Shape[axis]-2*d.Border, d.Border, c.in[0])
	}
	return fmt.Sprintf("%s @ %s @ %s.T", basis(1), c.in[0], basis(2))
}
