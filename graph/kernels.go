package graph

import (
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
type fused struct {
	fusible
	ending ending
	gates  bool // whether its input is clamped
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

func hasKernels(s *torch.Session, precision torch.DType) bool {
	return s.Device() == torch.CPU && precision == torch.Float32 && cpu.X86.HasAVX2 && cpu.X86.HasFMA
}

func (c Conv) suitsKernel(channels int) bool {
	return c.groups() == 1 && c.Pad == [4]int{} && c.Out%8 == 0 && (channels%8 == 0 || channels <= 4)
}

func (c Conv) compute(p pass, f fused, x, addend *torch.Tensor) *torch.Tensor {
	return multiply(func(operands ...*torch.Tensor) *torch.Tensor {
		x, weight, bias, addend := operands[0], operands[1], operands[2], operands[3]
		if !hasKernels(x.Session(), x.DType()) || !c.suitsKernel(x.Shape()[1]) {
			return f.finish(c.convolve(x, weight, bias), addend)
		}
		results := x.Session().Call("advgap::conv", x, weight, bias, addend, c.Stride, c.Padding, c.dilation(), int(f.ending), f.gates)
		x.Set(results[1]) // It has the same values, and sends the gradients of later readers through this conv.
		return results[0]
	}, x, p.weights[c.Name+".weight"], p.weights[c.Name+".bias"], addend)
}

func (b BatchNorm) compute(p pass, f fused, x, addend *torch.Tensor) *torch.Tensor {
	if shape := x.Shape(); !b.learns(p, x) || !hasKernels(x.Session(), x.DType()) || len(shape) != 4 || shape[1]%8 != 0 {
		return f.finish(b.forward(p, x), addend)
	}
	w := func(part string) *torch.Tensor { return p.weights[b.Name+"."+part] }
	return x.Session().Call("advgap::batch_norm", x, w("weight"), w("bias"), addend, w("running_mean"), w("running_var"), normMomentum, b.eps(), int(f.ending))[0]
}
