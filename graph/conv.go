package graph

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/advgap/advgap/torch"
)

func init() { declare(Conv{Stride: 1, Bias: true}) }

// Conv is a two-dimensional convolution with zero padding.
type Conv struct {
	Name    string `json:"name"`
	Out     int    `json:"out" read:"positive"`
	Kernel  int    `json:"kernel" read:"positive"`
	Stride  int    `json:"stride" read:"positive"`
	Padding int    `json:"padding" read:"natural"` // on every side
	Bias    bool   `json:"bias"`

	Width    int    `json:"width,omitempty" read:"positive"`    // of a kernel that is not square, whose height is Kernel
	Groups   int    `json:"groups,omitempty" read:"positive"`   // 0 means 1
	Dilation int    `json:"dilation,omitempty" read:"positive"` // 0 means 1
	Pad      [4]int `json:"pad,omitzero" read:"natural"`        // more padding: left, right, top and bottom, as PyTorch's pad takes them

	Constraint Constraint `json:"constraint,omitempty"`
}

// Kind implements [Op].
func (Conv) Kind() string { return "conv" }

func (c Conv) name() string     { return c.Name }
func (c Conv) groups() int      { return max(c.Groups, 1) }
func (c Conv) dilation() int    { return max(c.Dilation, 1) }
func (c Conv) withBias() Affine { c.Bias = true; return c }

// Sides returns the kernel's height and width.
func (c Conv) Sides() (height, width int) { return c.Kernel, cmp.Or(c.Width, c.Kernel) }

// Squared returns the same function with a square kernel, which has zeros below or to the right.
func (c Conv) Squared(weight *torch.Tensor) (Conv, *torch.Tensor) {
	height, width := c.Sides()
	if c = c.squared(); height != width {
		weight = weight.Pad(0, c.Kernel-width, 0, c.Kernel-height)
	}
	return c, weight
}

func (c Conv) squared() Conv {
	height, width := c.Sides()
	c.Kernel, c.Width = max(height, width), 0
	c.Pad[1] += (c.Kernel - width) * c.dilation()
	c.Pad[3] += (c.Kernel - height) * c.dilation()
	return c
}

// reach is the longer side of the window that the dilated kernel covers.
func (c Conv) reach() int { return (max(c.Kernel, c.Width)-1)*c.dilation() + 1 }

// padded is the shape of an input once it has the uneven padding.
func (c Conv) padded(in []int) []int {
	if len(in) != 3 {
		return in
	}
	return []int{in[0], in[1] + c.Pad[2] + c.Pad[3], in[2] + c.Pad[0] + c.Pad[1]}
}

// Output implements [Layer].
func (c Conv) Output(in []int) ([]int, error) {
	if min(c.Width, c.Groups, c.Dilation, slices.Min(c.Pad[:])) < 0 {
		return nil, fmt.Errorf("conv %s has a negative width, groups, dilation or pad", c.Name)
	}
	if c.Width > 0 && c.Kernel < 1 {
		return nil, fmt.Errorf("conv %s has a width, and needs kernel for the height", c.Name)
	}
	if c.Constraint == Orthogonal && (c.Kernel > c.Stride || c.Width != 0 || c.groups() > 1 || c.dilation() > 1) {
		return nil, fmt.Errorf("conv %s is orthogonal, so it needs a kernel of 1 or of its stride, and no width, groups or dilation", c.Name)
	}
	out, err := slide("conv "+c.Name, c.squared().padded(in), c.Out, c.reach(), c.Stride, c.Padding)
	if err == nil && (in[0]%c.groups() != 0 || c.Out%c.groups() != 0) {
		return nil, fmt.Errorf("conv %s has %d groups, which must divide both its %d input channels and its %d outputs", c.Name, c.Groups, in[0], c.Out)
	}
	return out, cmp.Or(err, c.Constraint.check("conv "+c.Name))
}

func (c Conv) params(in []int) []Param {
	height, width := c.Sides()
	return affineParams(c.Name, c.Bias, c.Constraint, c.Out, in[0]/c.groups(), height, width)
}

func (c Conv) forward(p pass, x *torch.Tensor) *torch.Tensor {
	return c.convolve(x, p.weights[c.Name+".weight"], p.weights[c.Name+".bias"])
}

func (c Conv) pad(x *torch.Tensor) *torch.Tensor {
	if c.Pad == [4]int{} {
		return x
	}
	return x.Pad(c.Pad[:]...)
}

func (c Conv) convolve(x, weight, bias *torch.Tensor) *torch.Tensor {
	x = c.pad(x)
	if c.reach() == max(c.Kernel, c.Width) {
		return x.Conv2d(weight, bias, c.Stride, c.Padding, c.groups())
	}
	return x.Session().Call("conv2d", x, weight, bias, pair(c.Stride), pair(c.Padding), pair(c.Dilation), c.groups())[0]
}

func pair(n int) []int { return []int{n, n} }

// Apply implements [Affine].
func (c Conv) Apply(weight, x *torch.Tensor) *torch.Tensor { return c.convolve(x, weight, nil) }

// Adjoint implements [Affine].
func (c Conv) Adjoint(weight, y *torch.Tensor, in []int) *torch.Tensor {
	var leftOver []int // The stride may not reach the last rows and columns.
	for _, length := range c.squared().padded(in)[1:] {
		leftOver = append(leftOver, (length+2*c.Padding-c.reach())%c.Stride)
	}
	x := y.Session().Call("conv_transpose2d.input", y, weight, nil, pair(c.Stride), pair(c.Padding), leftOver, c.groups(), pair(c.dilation()))[0]
	if c.Pad != [4]int{} {
		x = x.Slice(2, c.Pad[2], c.Pad[2]+in[1]).Slice(3, c.Pad[0], c.Pad[0]+in[2])
	}
	return x
}

// slide is the shape that a window leaves as it moves over an image.
func slide(what string, in []int, channels, kernel, stride, padding int) ([]int, error) {
	switch {
	case len(in) != 3:
		return nil, fmt.Errorf("%s takes images, but comes after flatten", what)
	case min(kernel, stride) < 1 || padding < 0:
		return nil, fmt.Errorf("%s needs a kernel and a stride of 1 or more", what)
	case channels < 1:
		return nil, fmt.Errorf("%s needs out, its number of channels", what)
	case !fits([]int{in[0], in[1] + 2*padding, in[2] + 2*padding}):
		return nil, fmt.Errorf("%s pads its input past the limit of %d values an image", what, maxValues)
	case min(in[1], in[2])+2*padding < kernel:
		return nil, fmt.Errorf("%s has a window of %d, but its input has shrunk to %d×%d", what, kernel, in[1], in[2])
	}
	return []int{channels, (in[1]+2*padding-kernel)/stride + 1, (in[2]+2*padding-kernel)/stride + 1}, nil
}

func (Conv) traits(_, _ []int) Traits { return Traits{Role: Matrix} }

func (c Conv) python(p call) string {
	x := p.in[0]
	if c.Pad != [4]int{} {
		x = p.functional("pad", ", %s", pythonList(c.Pad[:]))
	}
	kernel := fmt.Sprint(c.Kernel)
	if c.Width != 0 {
		kernel = fmt.Sprintf("(%d, %d)", c.Kernel, c.Width)
	}
	return p.layer(x, "Conv2d(%d, %d, %s, stride=%d, padding=%d, dilation=%d, groups=%d, bias=%s)",
		p.channels(), c.Out, kernel, c.Stride, c.Padding, c.dilation(), c.groups(), pythonBool(c.Bias))
}
