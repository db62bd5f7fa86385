package graph

import (
	"slices"

	"golang.org/x/sys/cpu"

	"github.com/advgap/advgap/torch"
)

// fuse returns the same function with fewer passes over memory.
func (g *Graph) fuse() *Graph { return g.rewrite(poolFirst).rewrite(fuseIntoConvs) }

// poolFirst swaps a ReLU and the max pool after it. They commute, and the pool leaves fewer values.
func poolFirst(n *Node, own []*Node) *Node {
	if _, isPool := n.Op.(MaxPool); isPool && own[0] != nil && own[0].Op == Op(ReLU) {
		own[0].Op, own[0].Shape, n.Op = n.Op, n.Shape, ReLU
	}
	return n
}

// overwritable lists the operators whose output is their own, and is needed by no gradient.
var overwritable = []string{"linear", "batch_norm", "max_pool", "sum", "concat"}

// fuseIntoConvs has a conv do the sum that it ends and the ReLU that follows. Any other ReLU works in place if it can.
func fuseIntoConvs(n *Node, own []*Node) *Node {
	if conv, ok := n.Op.(Conv); ok {
		n.Op = fusedConv{Conv: conv}
		return n
	}
	conv, afterConv := opOf[fusedConv](own[0])
	afterConv = afterConv && !conv.relu
	switch {
	case n.Op == Op(Add{}) && len(n.Inputs) == 2 && afterConv && len(own[0].Inputs) == 1:
		n.Op, n.Inputs[0] = conv, own[0].Inputs[0]
	case n.Op == Op(ReLU) && afterConv:
		conv.relu = true
		own[0].Op = conv
		return own[0]
	case n.Op == Op(ReLU) && own[0] != nil && slices.Contains(overwritable, own[0].Op.Kind()):
		n.Op = inPlaceReLU{ReLU}
	}
	return n
}

type inPlaceReLU struct{ Activation }

func (inPlaceReLU) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	return x.Session().Call("relu_", x)[0]
}

// A fusedConv is a conv, the sum with its second input if it has one, and the ReLU that may follow.
type fusedConv struct {
	Conv
	relu bool
}

func (c fusedConv) forward(p pass, x *torch.Tensor) *torch.Tensor {
	return c.join(p, []*torch.Tensor{x, nil})
}

func (c fusedConv) join(p pass, in []*torch.Tensor) *torch.Tensor {
	return multiply(func(operands ...*torch.Tensor) *torch.Tensor {
		return c.compute(operands[0], operands[1], operands[2], operands[3])
	}, in[0], p.weights[c.Name+".weight"], p.weights[c.Name+".bias"], in[1])
}

func (c fusedConv) compute(x, weight, bias, addend *torch.Tensor) *torch.Tensor {
	s := x.Session()
	if c.suitsWinograd(s.Device(), x.DType(), x.Shape()[1:]) {
		return s.Call("advgap::winograd_conv", x, weight, bias, addend, c.relu)[0]
	}
	y := c.convolve(x, weight, bias)
	if addend != nil {
		s.Call("add_.Tensor", y, addend)
	}
	if c.relu {
		s.Call("relu_", y)
	}
	return y
}

// suitsWinograd reports whether our own kernel can take the conv, and saves a
// third of its multiplications or more.
func (c Conv) suitsWinograd(device torch.Device, precision torch.DType, in []int) bool {
	if device != torch.CPU || precision != torch.Float32 || !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		return false
	}
	if c.groups() != 1 || c.dilation() != 1 || c.Pad != [4]int{} {
		return false
	}
	if c.Kernel != 3 && c.Kernel != 5 || c.Stride != 1 || c.Padding != c.Kernel/2 || in[0]%8 != 0 || c.Out%8 != 0 {
		return false
	}
	step := 7 - c.Kernel // the outputs along a tile's side
	tiles := ((in[1] + step - 1) / step) * ((in[2] + step - 1) / step)
	return 3*36*tiles <= 2*in[1]*in[2]*c.Kernel*c.Kernel
}
