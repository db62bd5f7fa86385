package models

import (
	"golang.org/x/sys/cpu"

	"github.com/advgap/advgap/torch"
)

// fused returns the same function with fewer passes over memory.
func (seq Sequence) fused() Sequence {
	return seq.rewrite(func(seq Sequence) (out Sequence) {
		for i := 1; i < len(seq); i++ {
			if _, pool := seq[i].(MaxPool); pool && seq[i-1] == Layer(ReLU) { // they commute, and the pool leaves fewer values
				seq[i-1], seq[i] = seq[i], seq[i-1]
			}
		}
		for i := 0; i < len(seq); i++ {
			relu := i+1 < len(seq) && seq[i+1] == Layer(ReLU)
			switch layer := seq[i].(type) {
			case Conv:
				out = append(out, fusedConv{layer, relu})
			case Sum:
				out = append(out, fuseSum(layer, relu))
			case Linear, BatchNorm, Concat, MaxPool:
				out = append(out, rectified{layer, relu})
			default:
				out, relu = append(out, layer), false
			}
			if relu {
				i++
			}
		}
		return out
	})
}

// rectified is a layer whose output no gradient needs, so that a ReLU may overwrite it.
type rectified struct {
	Layer
	relu bool
}

func (r rectified) forward(p pass, x *torch.Tensor) *torch.Tensor {
	return rectify(r.Layer.forward(p, x), r.relu)
}

func rectify(y *torch.Tensor, relu bool) *torch.Tensor {
	if relu {
		y.Session().Call("relu_", y)
	}
	return y
}

// A fusedConv is a conv, the sum that it may end, and the ReLU that may follow.
type fusedConv struct {
	Conv
	relu bool
}

func (c fusedConv) forward(p pass, x *torch.Tensor) *torch.Tensor { return c.adding(p, x, nil) }

func (c fusedConv) adding(p pass, x, addend *torch.Tensor) *torch.Tensor {
	return multiply(func(operands ...*torch.Tensor) *torch.Tensor {
		return c.convolve(operands[0], operands[1], operands[2], operands[3])
	}, x, p.weights[c.Name+".weight"], p.weights[c.Name+".bias"], addend)
}

func (c fusedConv) convolve(x, weight, bias, addend *torch.Tensor) *torch.Tensor {
	s := x.Session()
	if c.suitsWinograd(s.Device(), x.DType(), x.Shape()[1:]) {
		return s.Call("advgap::winograd_conv", x, weight, bias, addend, c.relu)[0]
	}
	y := x.Conv2d(weight, bias, c.Stride, c.Padding, 1)
	if addend != nil {
		s.Call("add_.Tensor", y, addend)
	}
	return rectify(y, c.relu)
}

// suitsWinograd reports whether our own kernel can take the conv, and saves a
// third of its multiplications or more.
func (c Conv) suitsWinograd(device torch.Device, precision torch.DType, in []int) bool {
	if device != torch.CPU || precision != torch.Float32 || !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return false
	}
	if c.Kernel != 3 && c.Kernel != 5 || c.Stride != 1 || c.Padding != c.Kernel/2 || in[0]%8 != 0 || c.Out%8 != 0 {
		return false
	}
	step := 7 - c.Kernel // the outputs along a tile's side
	tiles := ((in[1] + step - 1) / step) * ((in[2] + step - 1) / step)
	return 3*36*tiles <= 2*in[1]*in[2]*c.Kernel*c.Kernel
}

// A residual is a sum of two branches, the first of which ends in a conv.
type residual struct {
	Sum            // for its shape
	body, shortcut Sequence
	last           fusedConv
}

func fuseSum(sum Sum, relu bool) Layer {
	if body := sum[0]; len(sum) == 2 && len(body) > 0 {
		if last, ok := body[len(body)-1].(fusedConv); ok && !last.relu {
			last.relu = relu
			return residual{sum, body[:len(body)-1], sum[1], last}
		}
	}
	return rectified{sum, relu}
}

func (r residual) forward(p pass, x *torch.Tensor) *torch.Tensor {
	return r.last.adding(p, r.body.forward(p, x), r.shortcut.forward(p, x))
}
