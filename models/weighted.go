package models

import (
	"cmp"
	"fmt"

	"github.com/advgap/advgap/torch"
)

// weighted is a layer with entries in the state dict.
type weighted interface {
	Layer
	params(in []int) []Param
}

// Conv is a square two-dimensional convolution with zero padding.
type Conv struct {
	Name    string `json:"name"`
	Out     int    `json:"out" read:"positive"`
	Kernel  int    `json:"kernel" read:"positive"`
	Stride  int    `json:"stride" read:"positive"`
	Padding int    `json:"padding" read:"natural"`
	Bias    bool   `json:"bias"`
}

// Output implements [Layer].
func (c Conv) Output(in []int) ([]int, error) {
	return slide("conv "+c.Name, in, c.Out, c.Kernel, c.Stride, c.Padding)
}

func (c Conv) params(in []int) []Param {
	return affineParams(c.Name, c.Bias, c.Out, in[0], c.Kernel, c.Kernel)
}

func (c Conv) forward(p pass, x *torch.Tensor) *torch.Tensor {
	return x.Conv2d(p.weights[c.Name+".weight"], p.weights[c.Name+".bias"], c.Stride, c.Padding, 1)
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
		return nil, fmt.Errorf("%s pads its input past the limit of %d values an image", what, maxActivations)
	case min(in[1], in[2])+2*padding < kernel:
		return nil, fmt.Errorf("%s has a window of %d, but its input has shrunk to %d×%d", what, kernel, in[1], in[2])
	}
	return []int{channels, (in[1]+2*padding-kernel)/stride + 1, (in[2]+2*padding-kernel)/stride + 1}, nil
}

// Linear is a fully connected layer.
type Linear struct {
	Name string `json:"name"`
	Out  int    `json:"out" read:"positive"`
	Bias bool   `json:"bias"`
}

// Output implements [Layer].
func (l Linear) Output(in []int) ([]int, error) {
	switch {
	case len(in) != 1:
		return nil, fmt.Errorf("linear %s needs a flatten before it", l.Name)
	case l.Out < 1:
		return nil, fmt.Errorf("linear %s needs out, its number of outputs", l.Name)
	}
	return []int{l.Out}, nil
}

func (l Linear) params(in []int) []Param { return affineParams(l.Name, l.Bias, l.Out, in[0]) }

func (l Linear) forward(p pass, x *torch.Tensor) *torch.Tensor {
	return multiply(func(operands ...*torch.Tensor) *torch.Tensor {
		return operands[0].Linear(operands[1], operands[2])
	}, x, p.weights[l.Name+".weight"], p.weights[l.Name+".bias"])
}

// multiply applies a conv or linear layer to its input and further operands, which
// may be nil. Hardware with bf16 sums their products in fp32 and then rounds.
// Without it libtorch is many times slower, so there the same is done by hand.
func multiply(layer func(...*torch.Tensor) *torch.Tensor, operands ...*torch.Tensor) *torch.Tensor {
	if x := operands[0]; x.DType() != torch.BFloat16 || x.Session().Device().HasBFloat16() {
		return layer(operands...)
	}
	for i, operand := range operands {
		if operand != nil {
			operands[i] = operand.To(torch.Float32)
		}
	}
	return layer(operands...).To(torch.BFloat16)
}

func affineParams(name string, bias bool, shape ...int) []Param {
	params := []Param{{Key: name + ".weight", Shape: shape, Trained: true, fanIn: size(shape[1:])}}
	if bias {
		params = append(params, Param{Key: name + ".bias", Shape: shape[:1], Trained: true, fanIn: size(shape[1:])})
	}
	return params
}

// BatchNorm is batch normalisation of images or of vectors.
type BatchNorm struct {
	Name string  `json:"name" read:"short"`
	Eps  float64 `json:"eps,omitempty" read:"positive"` // 0 means 1e-5
}

// Output implements [Layer].
func (BatchNorm) Output(in []int) ([]int, error) { return in, nil }

func (b BatchNorm) eps() float64 { return cmp.Or(b.Eps, 1e-5) }

func (b BatchNorm) params(in []int) []Param {
	return []Param{
		{Key: b.Name + ".weight", Shape: in[:1], Trained: true, start: 1},
		{Key: b.Name + ".bias", Shape: in[:1], Trained: true},
		{Key: b.Name + ".running_mean", Shape: in[:1]},
		{Key: b.Name + ".running_var", Shape: in[:1], start: 1},
	}
}

func (b BatchNorm) forward(p pass, x *torch.Tensor) *torch.Tensor {
	const momentum = 0.1
	w := func(part string) *torch.Tensor { return p.weights[b.Name+"."+part] }
	// One value a channel has no variance, so such a batch uses the running one.
	training := p.mode == Training && x.Numel() > x.Shape()[1]
	mean, variance := w("running_mean"), w("running_var")
	return x.BatchNorm(w("weight"), w("bias"), mean, variance, training, momentum, b.eps())
}

// Affine returns the scale and shift of each channel in evaluation mode.
func (b BatchNorm) Affine(w Weights) (scale, shift *torch.Tensor) {
	scale = w[b.Name+".weight"].Div(w[b.Name+".running_var"].Add(b.eps()).Sqrt())
	return scale, w[b.Name+".bias"].Sub(w[b.Name+".running_mean"].Mul(scale))
}
