package graph

import (
	"errors"
	"fmt"

	"github.com/advgap/advgap/torch"
)

func init() { declare(MaxPool{}, AvgPool{CountPadding: true}, GlobalAvgPool{}, Subsample{Stride: 2}) }

// MaxPool takes the largest value of each window.
type MaxPool struct {
	Kernel  int `json:"kernel" read:"short"`
	Stride  int `json:"stride,omitempty" read:"positive"` // 0 means Kernel
	Padding int `json:"padding,omitempty" read:"natural"`
}

// Kind implements [Op].
func (MaxPool) Kind() string { return "max_pool" }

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

// Kind implements [Op].
func (AvgPool) Kind() string { return "avg_pool" }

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

// Kind implements [Op].
func (GlobalAvgPool) Kind() string { return "global_avg_pool" }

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

// Kind implements [Op].
func (Subsample) Kind() string { return "subsample" }

// Output implements [Layer].
func (s Subsample) Output(in []int) ([]int, error) {
	return slide("subsample", in, in[0]+2*s.PadChannels, 1, s.Stride, 0)
}

func (s Subsample) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	return x.Every(2, s.Stride).Every(3, s.Stride).Pad(0, 0, 0, 0, s.PadChannels, s.PadChannels).ChannelsLast()
}
