package certify

import (
	"cmp"
	"math"
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/torch"
)

// A relaxation bounds a form over a node from below, by a form over each of its inputs and a constant, which may be nil.
type relaxation func(f form) (inputs []form, constant *torch.Tensor)

func relaxConv(net network, n *graph.Node, _ interval) relaxation {
	c, weight := n.Op.(graph.Conv), net.weights[n.Name()+".weight"]
	dilation := max(c.Dilation, 1)
	s := sliding{(c.Kernel-1)*dilation + 1, c.Stride, c.Padding + c.Pad[2], c.Padding + c.Pad[0], n.Inputs[0].Shape}
	return func(f form) ([]form, *torch.Tensor) {
		return []form{f.before(s, func(top, left, height, width int) *torch.Tensor {
			return weight.Session().Call("advgap::conv_adjoint", f.a, weight, c.Stride, dilation, max(c.Groups, 1), []int{top, left, height, width})[0]
		})}, f.dotChannels(net.weights[n.Name()+".bias"])
	}
}

func relaxLinear(net network, n *graph.Node, _ interval) relaxation {
	return func(f form) ([]form, *torch.Tensor) {
		return []form{f.with(planar(f.a.Flatten(1).MatMul(net.weights[n.Name()+".weight"])))}, f.dotChannels(net.weights[n.Name()+".bias"])
	}
}

func relaxNorm(net network, n *graph.Node, _ interval) relaxation {
	scale, shift := n.Op.(graph.BatchNorm).Diagonal(net.weights)
	return func(f form) ([]form, *torch.Tensor) {
		return []form{f.with(f.a.Mul(scale.Reshape(-1, 1, 1)))}, f.dotChannels(shift)
	}
}

func relaxFlatten(_ network, n *graph.Node, _ interval) relaxation {
	return func(f form) ([]form, *torch.Tensor) {
		return []form{f.with(planar(f.a.Reshape(append([]int{-1}, n.Inputs[0].Shape...)...)).ChannelsLast())}, nil
	}
}

func relaxSum(_ network, n *graph.Node, _ interval) relaxation {
	return func(f form) ([]form, *torch.Tensor) { return slices.Repeat([]form{f}, len(n.Inputs)), nil }
}

func relaxConcat(_ network, n *graph.Node, _ interval) relaxation {
	return func(f form) (inputs []form, _ *torch.Tensor) {
		start := 0
		for _, in := range n.Inputs {
			inputs, start = append(inputs, f.with(f.a.Slice(1, start, start+in.Shape[0]))), start+in.Shape[0]
		}
		return inputs, nil
	}
}

func relaxSubsample(_ network, n *graph.Node, _ interval) relaxation {
	s, in := n.Op.(graph.Subsample), n.Inputs[0].Shape
	return func(f form) ([]form, *torch.Tensor) {
		return []form{f.spread(f.a.Slice(1, s.PadChannels, s.PadChannels+in[0]).Unsqueeze(2), 1, s.Stride, 0, in)}, nil
	}
}

func relaxGlobalPool(_ network, n *graph.Node, _ interval) relaxation {
	in := n.Inputs[0].Shape
	return func(f form) ([]form, *torch.Tensor) {
		return []form{f.with(f.a.Div(in[1]*in[2]).Expand(-1, -1, in[1], in[2]))}, nil
	}
}

func relaxAvgPool(net network, n *graph.Node, in interval) relaxation {
	p, shape := n.Op.(graph.AvgPool), n.Inputs[0].Shape
	stride, ones := cmp.Or(p.Stride, p.Kernel), in.low.Session().Full(in.low.DType(), 1, 1, 1, shape[1], shape[2])
	pixels := ones.AvgPool2d(p.Kernel, stride, p.Padding, true).Mul(p.Kernel * p.Kernel)
	share := n.Forward(net.weights, net.mode, ones).Div(pixels) // of each pixel in its window's mean
	return func(f form) ([]form, *torch.Tensor) {
		columns := f.a.Mul(f.window(share)).Unsqueeze(2).Expand(-1, -1, p.Kernel*p.Kernel, -1, -1)
		return []form{f.spread(columns, p.Kernel, stride, p.Padding, shape)}, nil
	}
}

func unstable(in interval) *torch.Tensor { return in.low.Lt(0).And(in.high.Gt(0)) }

// relaxReLU bounds an unstable ReLU on [l, u] above by its chord, and below by x if u > −l, and otherwise by 0.
func relaxReLU(_ network, _ *graph.Node, in interval) relaxation {
	below := in.high.Gt(in.low.Neg()).To(in.low.DType())
	above := torch.Where(unstable(in), in.high.Div(in.high.Sub(in.low)), below)
	steeper, intercept := above.Sub(below), above.Mul(in.low.Neg().ReLU())
	return func(f form) ([]form, *torch.Tensor) {
		negative := f.negative()
		a := f.a.Session().Call("addcmul_", f.a.Mul(f.of(below)), negative.a, f.of(steeper))[0]
		return []form{f.with(a)}, negative.dot(f.of(intercept))
	}
}

// relaxMaxPool bounds a window's largest value below by its input of highest lower bound. That input is also
// the bound above if no other can pass it, and otherwise the largest upper bound is.
func relaxMaxPool(_ network, n *graph.Node, in interval) relaxation {
	p, s := n.Op.(graph.MaxPool), in.low.Session()
	stride := cmp.Or(p.Stride, p.Kernel)
	windows := func(x *torch.Tensor) *torch.Tensor { // images × channels × place in the window × height × width
		x = s.Call("constant_pad_nd", x, append(pair(p.Padding), pair(p.Padding)...), math.Inf(-1))[0]
		x = s.Call("unfold", s.Call("unfold", x, 2, p.Kernel, stride)[0], 3, p.Kernel, stride)[0]
		return x.Flatten(4).Permute(0, 1, 4, 2, 3)
	}
	low, high := windows(in.low), windows(in.high)
	chosen := low.ArgMax(2).Unsqueeze(2).Eq(s.Arange(p.Kernel*p.Kernel).Reshape(-1, 1, 1))
	certain := low.Max(2).Ge(torch.Where(chosen, math.Inf(-1), high).Max(2))
	ceiling := high.Max(2)
	return func(f form) ([]form, *torch.Tensor) {
		follows := f.a.Ge(0).Or(f.of(certain))
		columns := torch.Where(follows, f.a, 0).Unsqueeze(2).Mul(f.window(chosen).IndexSelect(0, f.images))
		return []form{f.spread(columns, p.Kernel, stride, p.Padding, n.Inputs[0].Shape)}, f.with(torch.Where(follows, 0, f.a)).dot(f.of(ceiling))
	}
}
