package graph

import (
	"fmt"

	"github.com/advgap/advgap/torch"
)

func init() { declare(PixelUnshuffle{Factor: 2}) }

// PixelUnshuffle moves each square of Factor² pixels into the channels, as PyTorch's does.
type PixelUnshuffle struct {
	Factor int `json:"factor" read:"short"`
}

// Kind implements [Op].
func (PixelUnshuffle) Kind() string { return "pixel_unshuffle" }

// Output implements [Layer].
func (u PixelUnshuffle) Output(in []int) ([]int, error) {
	out, err := slide(u.Kind(), in, in[0], u.Factor, u.Factor, 0)
	if err != nil {
		return nil, err
	} else if in[1]%u.Factor != 0 || in[2]%u.Factor != 0 {
		return nil, fmt.Errorf("pixel_unshuffle has the factor %d, which does not divide its input of %d×%d", u.Factor, in[1], in[2])
	}
	out[0] *= u.Factor * u.Factor
	return out, nil
}

// One copy leads from channels-last to channels-last, where libtorch's gradient takes two.
func (u PixelUnshuffle) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	shape, f := x.Shape(), u.Factor
	n, c, h, w := shape[0], shape[1], shape[2]/f, shape[3]/f
	return x.Permute(0, 2, 3, 1).Reshape(n, h, f, w, f, c).Permute(0, 1, 3, 5, 2, 4).Reshape(n, h, w, c*f*f).Permute(0, 3, 1, 2)
}

func (PixelUnshuffle) traits(_, _ []int) Traits { return Traits{Role: Matrix} }

func (u PixelUnshuffle) python(c call) string {
	return c.functional("pixel_unshuffle", ", %d", u.Factor)
}
