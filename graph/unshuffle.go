package graph

import (
	"errors"
	"fmt"

	"github.com/advgap/advgap/torch"
)

func init() { declare(PixelUnshuffle{Factor: 2}) }

// PixelUnshuffle moves each square of Factor² pixels into the channels, as PyTorch's does.
// An image that Factor does not divide is first padded with zeros, on the right and below.
type PixelUnshuffle struct {
	Factor int `json:"factor" read:"short"`
}

// Kind implements [Op].
func (PixelUnshuffle) Kind() string { return "pixel_unshuffle" }

// Output implements [Layer].
func (u PixelUnshuffle) Output(in []int) ([]int, error) {
	switch f := u.Factor; {
	case len(in) != 3:
		return nil, errors.New("pixel_unshuffle takes images, but comes after flatten")
	case f < 1 || !fits([]int{in[0], f, f}):
		return nil, fmt.Errorf("pixel_unshuffle needs a factor of 1 or more, within the limit of %d values an image", maxValues)
	default:
		return []int{in[0] * f * f, (in[1] + f - 1) / f, (in[2] + f - 1) / f}, nil
	}
}

// padding is what an input needs, as PyTorch's pad takes it, or nil.
func (u PixelUnshuffle) padding(in []int) []int {
	if f := u.Factor; in[1]%f != 0 || in[2]%f != 0 {
		return []int{0, (f - in[2]%f) % f, 0, (f - in[1]%f) % f}
	}
	return nil
}

func (u PixelUnshuffle) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	if padding := u.padding(x.Shape()[1:]); padding != nil {
		x = x.Pad(padding...)
	}
	return rearrange(x, func(x *torch.Tensor) *torch.Tensor { return x.Session().Call("pixel_unshuffle", x, u.Factor)[0] })
}

func (PixelUnshuffle) traits(_, _ []int) Traits { return Traits{Role: Matrix} }

func (u PixelUnshuffle) python(c call) string {
	if padding := u.padding(c.node.Inputs[0].Shape); padding != nil {
		c.in = []string{c.functional("pad", ", %s", pythonList(padding))}
	}
	return c.functional("pixel_unshuffle", ", %d", u.Factor)
}
