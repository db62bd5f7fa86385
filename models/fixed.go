package models

import (
	"errors"
	"fmt"

	"github.com/advgap/advgap/torch"
)

// MaxPool takes the largest value of each window.
type MaxPool struct {
	Kernel  int `json:"kernel" read:"short"`
	Stride  int `json:"stride,omitempty" read:"positive"` // 0 means Kernel
	Padding int `json:"padding,omitempty" read:"natural"`
}

// Output implements [Layer].
func (m MaxPool) Output(in []int) ([]int, error) {
	return pooled("max_pool", in, m.Kernel, m.Stride, m.Padding)
}

func (m MaxPool) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	return x.MaxPool2d(m.Kernel, poolStride(m.Kernel, m.Stride), m.Padding)
}

// AvgPool takes the mean of each window.
type AvgPool struct {
	Kernel       int  `json:"kernel" read:"short"`
	Stride       int  `json:"stride,omitempty" read:"positive"` // 0 means Kernel
	Padding      int  `json:"padding,omitempty" read:"natural"`
	CountPadding bool `json:"count_padding"`
}

// Output implements [Layer].
func (a AvgPool) Output(in []int) ([]int, error) {
	return pooled("avg_pool", in, a.Kernel, a.Stride, a.Padding)
}

func (a AvgPool) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	return x.AvgPool2d(a.Kernel, poolStride(a.Kernel, a.Stride), a.Padding, a.CountPadding)
}

func poolStride(kernel, stride int) int {
	if stride == 0 {
		return kernel
	}
	return stride
}

func pooled(what string, in []int, kernel, stride, padding int) ([]int, error) {
	if padding > max(kernel, 0)/2 {
		return nil, fmt.Errorf("%s pads by %d, more than half its kernel", what, padding)
	}
	return slide(what, in, in[0], kernel, poolStride(kernel, stride), padding)
}

// GlobalAvgPool takes the mean of each channel, leaving C×1×1.
type GlobalAvgPool struct{}

// Output implements [Layer].
func (GlobalAvgPool) Output(in []int) ([]int, error) {
	if len(in) != 3 {
		return nil, errors.New("global_avg_pool takes images, but comes after flatten")
	}
	return []int{in[0], 1, 1}, nil
}

func (GlobalAvgPool) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	return x.Session().Call("adaptive_avg_pool2d", x, []int{1, 1})[0]
}

// Subsample keeps every Stride-th pixel and adds PadChannels channels of zeros
// on each side: the shortcut of He et al.'s CIFAR ResNets.
type Subsample struct {
	Stride      int `json:"stride" read:"positive"`
	PadChannels int `json:"pad_channels" read:"natural"`
}

// Output implements [Layer].
func (s Subsample) Output(in []int) ([]int, error) {
	return slide("subsample", in, in[0]+2*s.PadChannels, 1, s.Stride, 0)
}

func (s Subsample) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	return x.Every(2, s.Stride).Every(3, s.Stride).Pad(0, 0, 0, 0, s.PadChannels, s.PadChannels).ChannelsLast()
}

// LRN is PyTorch's LocalResponseNorm: x / (K + Alpha·mean(x²))^Beta, with the
// mean over Size neighbouring channels.
type LRN struct {
	Size  int     `json:"size" read:"short"`
	Alpha float64 `json:"alpha" read:"natural"`
	Beta  float64 `json:"beta" read:"natural"`
	K     float64 `json:"k" read:"positive"`
}

// Output implements [Layer].
func (l LRN) Output(in []int) ([]int, error) {
	if len(in) != 3 || l.Size < 1 {
		return nil, errors.New("lrn takes images, and needs a size of 1 or more")
	}
	return in, nil
}

// The sum over channels is a 1×1 convolution with a band matrix, which is far
// faster than PyTorch's three-dimensional pool.
func (l LRN) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	s, c := x.Session(), x.Shape()[1]
	band := s.Call("triu", s.Call("tril", s.Full(x.DType(), l.Alpha/float64(l.Size), c, c), (l.Size-1)/2)[0], -(l.Size / 2))[0]
	energy := x.Mul(x).Conv2d(band.Reshape(c, c, 1, 1), s.Full(x.DType(), l.K, c), 1, 0, 1)
	return x.Mul(energy.Log().Mul(-l.Beta).Exp())
}

// Dropout zeroes each value with probability P in training.
type Dropout struct {
	P float64 `json:"p" read:"short"`
}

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

// Flatten makes a vector of an image, in C, H, W order.
type Flatten struct{}

// Output implements [Layer].
func (Flatten) Output(in []int) ([]int, error) { return []int{size(in)}, nil }

// Going by way of H, W, C order makes the gradient channels-last, as the layers before want it.
func (Flatten) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	if shape := x.Shape(); len(shape) == 4 {
		x = x.Permute(0, 2, 3, 1).Flatten(1).Reshape(shape[0], shape[2]*shape[3], shape[1]).Permute(0, 2, 1)
	}
	return x.Flatten(1)
}
