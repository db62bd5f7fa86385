package graph

import (
	"slices"

	"golang.org/x/sys/cpu"

	"github.com/advgap/advgap/torch"
)

// An ending is what follows a fused layer and its sum. The kernels know it by its number.
type ending int

const (
	linear    ending = iota
	rectified        // a ReLU
	clamped          // a ReLU whose gradient is left to a conv that gates
)

// A fusible layer has a kernel of advgap's own, in torch/internal/kernels.
type fusible interface {
	Layer
	weighted
	// compute does all that f does, by that kernel where it suits. The addend may be nil.
	compute(p pass, f fused, x, addend *torch.Tensor) *torch.Tensor
}

// A fused layer also does the sum with its second input, if it has one, and the ReLU that may follow.
// A conv may have a prologue too.
type fused struct {
	fusible
	prologue prologue
	ending   ending
	gates    bool // whether its input is clamped
}

func (f fused) forward(p pass, x *torch.Tensor) *torch.Tensor { return f.compute(p, f, x, nil) }
func (f fused) join(p pass, in []*torch.Tensor) *torch.Tensor { return f.compute(p, f, in[0], in[1]) }

// finish ends a layer that libtorch has computed.
func (f fused) finish(y, addend *torch.Tensor) *torch.Tensor {
	if addend != nil {
		y.Session().Call("add_.Tensor", y, addend)
	}
	if f.ending != linear {
		y.Session().Call("relu_", y)
	}
	return y
}

// A target is where a graph runs, and in what precision.
type target struct {
	device    torch.Device
	precision torch.DType
}

func targetOf(x *torch.Tensor) target { return target{x.Session().Device(), x.DType()} }

// lanes is what the kernels need the channels to be a multiple of, or 0 if there are none. With AMX, libtorch's bf16 is far faster.
func (t target) lanes() int {
	switch {
	case t == target{torch.CPU, torch.Float32} && cpu.X86.HasAVX2 && cpu.X86.HasFMA:
		return 8
	case t == target{torch.CPU, torch.BFloat16} && cpu.X86.HasAVX512BF16 && !cpu.X86.HasAMXBF16 && t.device.HasBFloat16():
		return 16
	}
	return 0
}

func (t target) suits(channels int) bool { return t.lanes() > 0 && channels%t.lanes() == 0 }

func (c Conv) suitsKernel(t target, channels int) bool {
	if c = c.evenly(); c.groups() > 1 {
		depthwise := c.groups() == channels && c.Out == channels && t.precision == torch.Float32
		window := slices.Contains([]int{3, 5, 7}, c.Kernel) && c.Width == 0 && c.dilation() == 1
		return depthwise && t.suits(channels) && window && c.Stride <= 2 && c.Padding < c.Kernel
	}
	return c.Width == 0 && t.suits(c.Out) && (t.suits(channels) || channels <= 4 && t.precision == torch.Float32)
}

// evenly returns the same conv, with as much of its Pad in its Padding as can be.
func (c Conv) evenly() Conv {
	even := slices.Min(c.Pad[:])
	c.Padding += even
	for i := range c.Pad {
		c.Pad[i] -= even
	}
	return c
}

func (c Conv) compute(p pass, f fused, x, addend *torch.Tensor) *torch.Tensor {
	c = c.evenly()
	return multiply(func(operands ...*torch.Tensor) *torch.Tensor {
		x, weight, bias, addend := operands[0], operands[1], operands[2], operands[3]
		if !c.suitsKernel(targetOf(x), x.Shape()[1]) && !f.prologue.isSet() {
			return f.finish(c.convolve(x, weight, bias), addend)
		}
		x = c.pad(x)
		scale, shift := f.prologue.diagonal(p.weights)
		results := x.Session().Call("advgap::conv", x, weight, bias, like(x, addend), c.Stride, c.Padding, c.dilation(),
			c.groups(), int(f.ending), f.gates, f.prologue.activation, scale, shift)
		x.Set(results[1]) // It has the same values, and sends the gradients of later readers through this conv.
		return results[0]
	}, x, p.weights[c.Name+".weight"], p.weights[c.Name+".bias"], addend)
}

// like casts an addend, which is in fp32 under bf16 if a foreign operator made it.
func like(x, addend *torch.Tensor) *torch.Tensor {
	if addend == nil {
		return nil
	}
	return addend.To(x.DType())
}

func (b BatchNorm) compute(p pass, f fused, x, addend *torch.Tensor) *torch.Tensor {
	if shape := x.Shape(); !b.learns(p, x) || x.DType() != torch.Float32 || len(shape) != 4 || !targetOf(x).suits(shape[1]) {
		return f.finish(b.forward(p, x), addend)
	}
	w := func(part string) *torch.Tensor { return p.weights[b.Name+"."+part] }
	return x.Session().Call("advgap::batch_norm", x, w("weight"), w("bias"), like(x, addend), w("running_mean"), w("running_var"), normMomentum, b.eps(), int(f.ending))[0]
}
