package certify

import (
	"cmp"
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/torch"
)

// A relaxation bounds a form over a node from below, by a form over each of its inputs and a constant, which may be nil.
type relaxation func(f form) (inputs []form, constant *torch.Tensor)

func relaxConv(net network, n *graph.Node, _ interval) relaxation {
	c, weight := n.Op.(graph.Conv).Squared(net.weights[n.Name()+".weight"])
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

// shares returns, for each window of an average pool, the share of a pixel in its mean.
func (net network) shares(s *torch.Session, n *graph.Node) *torch.Tensor {
	p, shape := n.Op.(graph.AvgPool), n.Inputs[0].Shape
	ones := s.Full(torch.Float64, 1, 1, 1, shape[1], shape[2])
	const divisor = 1
	stride := cmp.Or(p.Stride, p.Kernel)
	pixels := s.Call("avg_pool2d", ones, pair(p.Kernel), pair(stride), pair(p.Padding), p.Ceil, true, divisor)[0]
	return n.Forward(net.weights, net.mode, ones).Div(pixels)
}

func relaxAvgPool(net network, n *graph.Node, in interval) relaxation {
	p, shape := n.Op.(graph.AvgPool), n.Inputs[0].Shape
	stride, share := cmp.Or(p.Stride, p.Kernel), net.shares(in.low.Session(), n)
	return func(f form) ([]form, *torch.Tensor) {
		columns := f.a.Mul(f.window(share)).Unsqueeze(2).Expand(-1, -1, p.Kernel*p.Kernel, -1, -1)
		return []form{f.spread(columns, p.Kernel, stride, p.Padding, shape)}, nil
	}
}

func relaxUnshuffle(_ network, n *graph.Node, _ interval) relaxation {
	factor := n.Op.(graph.PixelUnshuffle).Factor
	return func(f form) ([]form, *torch.Tensor) {
		return []form{f.before(sliding{factor, factor, 0, 0, n.Inputs[0].Shape}, func(_, _, height, width int) *torch.Tensor {
			return f.a.Session().Call("pixel_shuffle", f.a, factor)[0].Slice(2, 0, height).Slice(3, 0, width)
		})}, nil
	}
}

// A shift wraps around, so its form takes the whole image. Between two half turns, a shift is its own inverse.
func relaxShift(net network, n *graph.Node, _ interval) relaxation {
	return func(f form) ([]form, *torch.Tensor) {
		rotate := func(a *torch.Tensor) *torch.Tensor { return a.Session().Call("flip", a, []int{2, 3})[0] }
		whole := f.a.Pad(f.left, n.Shape[2]-f.right(), f.top, n.Shape[1]-f.bottom())
		return []form{{a: rotate(n.Forward(net.weights, net.mode, rotate(whole))).ChannelsLast(), images: f.images}}, nil
	}
}
