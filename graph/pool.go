package graph

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/advgap/advgap/torch"
)

func init() { declare(MaxPool{}, AvgPool{CountPadding: true}, GlobalAvgPool{}, Subsample{Stride: 2}) }

// MaxPool takes the largest value of each window.
type MaxPool struct {
	Kernel  int  `json:"kernel" read:"short"`
	Stride  int  `json:"stride,omitempty" read:"positive"` // 0 means Kernel
	Padding int  `json:"padding,omitempty" read:"natural"`
	Ceil    bool `json:"ceil_mode,omitempty"`
}

// Kind implements [Op].
func (MaxPool) Kind() string { return "max_pool" }

// Output implements [Layer].
func (m MaxPool) Output(in []int) ([]int, error) {
	return pooled("max_pool", in, m.Kernel, m.Stride, m.Padding, m.Ceil)
}

func (m MaxPool) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	stride := cmp.Or(m.Stride, m.Kernel)
	return x.Session().Call("max_pool2d", x, pair(m.Kernel), pair(stride), pair(m.Padding), pair(1), m.Ceil)[0]
}

// The constant is the root of the number of windows that one pixel can be the largest of.
func (m MaxPool) traits(_, out []int) Traits {
	windows := (m.Kernel-1)/cmp.Or(m.Stride, m.Kernel) + 1
	return Traits{Role: Pool, Name: "max pools", Kinked: true, LnLipschitz: math.Log(float64(min(windows, out[1])*min(windows, out[2]))) / 2}
}

func (m MaxPool) python(c call) string {
	return c.functional("max_pool2d", ", %d, stride=%d, padding=%d%s",
		m.Kernel, cmp.Or(m.Stride, m.Kernel), m.Padding, pythonCeil(m.Ceil))
}

// AvgPool takes the mean of each window.
type AvgPool struct {
	Kernel       int  `json:"kernel" read:"short"`
	Stride       int  `json:"stride,omitempty" read:"positive"` // 0 means Kernel
	Padding      int  `json:"padding,omitempty" read:"natural"`
	CountPadding bool `json:"count_padding"`
	Ceil         bool `json:"ceil_mode,omitempty"`
}

// Kind implements [Op].
func (AvgPool) Kind() string { return "avg_pool" }

// Output implements [Layer].
func (a AvgPool) Output(in []int) ([]int, error) {
	return pooled("avg_pool", in, a.Kernel, a.Stride, a.Padding, a.Ceil)
}

func (a AvgPool) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	stride := cmp.Or(a.Stride, a.Kernel)
	return x.Session().Call("avg_pool2d", x, pair(a.Kernel), pair(stride), pair(a.Padding), a.Ceil, a.CountPadding)[0]
}

func (a AvgPool) traits(in, out []int) Traits {
	return Traits{Role: Pool, LnLipschitz: math.Log(a.norm(in[1], out[1]) * a.norm(in[2], out[2]))}
}

// norm bounds the norm of an average pool along one axis by Schur's test:
// the root of the largest column sum, as no row sums to more than 1. The pool is
// the Kronecker product of its two axes.
func (a AvgPool) norm(in, out int) float64 {
	columns := make([]float64, in)
	for i := range out {
		start := i*cmp.Or(a.Stride, a.Kernel) - a.Padding
		window := columns[max(start, 0):min(start+a.Kernel, in)]
		divisor := len(window)
		if a.CountPadding {
			divisor = min(a.Kernel, in+a.Padding-start)
		}
		for j := range window {
			window[j] += 1 / float64(divisor)
		}
	}
	return math.Sqrt(slices.Max(columns))
}

func (a AvgPool) python(c call) string {
	return c.functional("avg_pool2d", ", %d, stride=%d, padding=%d, count_include_pad=%s%s",
		a.Kernel, cmp.Or(a.Stride, a.Kernel), a.Padding, pythonBool(a.CountPadding), pythonCeil(a.Ceil))
}

func pythonCeil(ceil bool) string {
	if ceil {
		return ", ceil_mode=True"
	}
	return ""
}

// pooled is a pool's shape. With ceil, a last window may overhang, if it begins within the image.
func pooled(what string, in []int, kernel, stride, padding int, ceil bool) ([]int, error) {
	if padding > max(kernel, 0)/2 {
		return nil, fmt.Errorf("%s pads by %d, more than half its kernel", what, padding)
	}
	stride = cmp.Or(stride, kernel)
	out, err := slide(what, in, in[0], kernel, stride, padding)
	for dim := 1; ceil && dim < len(out); dim++ {
		if (in[dim]+2*padding-kernel)%stride != 0 && out[dim]*stride < in[dim]+padding {
			out[dim]++
		}
	}
	return out, err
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

// A sum's gradient is a view, where a mean's is written out in full, and not in channels-last.
func (GlobalAvgPool) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	shape := x.Shape()
	return x.Sum(2, 3).Div(shape[2]*shape[3]).Reshape(shape[0], shape[1], 1, 1)
}

func (GlobalAvgPool) traits(in, _ []int) Traits {
	return Traits{Role: Pool, LnLipschitz: -math.Log(float64(in[1]*in[2])) / 2}
}

func (GlobalAvgPool) python(c call) string { return c.functional("adaptive_avg_pool2d", ", 1") }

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

// With the channels as the last dimension, the gradients of the slices are in channels-last too.
func (s Subsample) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	pixels := x.Permute(0, 2, 3, 1).Every(1, s.Stride).Every(2, s.Stride)
	return pixels.Pad(s.PadChannels, s.PadChannels).Permute(0, 3, 1, 2).ChannelsLast()
}

func (Subsample) traits(_, _ []int) Traits { return Traits{Role: Matrix} }

func (s Subsample) python(c call) string {
	return fmt.Sprintf("nn.functional.pad(%s[:, :, ::%d, ::%[2]d], (0, 0, 0, 0, %d, %[3]d))", c.in[0], s.Stride, s.PadChannels)
}
