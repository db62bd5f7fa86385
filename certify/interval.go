package certify

import (
	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// An interval holds every value that a node takes over the input set of each image.
type interval struct {
	low, high *torch.Tensor

	// Until the first layer, an L2 budget also keeps the values at centre + scale⊙u for some ‖u‖₂ ≤ 1.
	centre, scale *torch.Tensor

	clean *torch.Tensor // the value at the clean image, if batch norms are to take their statistics from it
}

func (v interval) middle() *torch.Tensor { return v.high.Add(v.low).Div(2) }
func (v interval) radius() *torch.Tensor { return v.high.Sub(v.low).Div(2) }

func around(middle, radius *torch.Tensor) interval {
	return interval{low: middle.Sub(radius), high: middle.Add(radius)}
}

// inputSet is the ball around each image, within [0,1], after the model's normalisation.
func inputSet(n models.Normalization, x *torch.Tensor, ball attacks.Ball) interval {
	mean, std := moments(n, x)
	normal := func(x *torch.Tensor) *torch.Tensor { return x.Sub(mean).Div(std).ChannelsLast() }
	v := interval{low: normal(x.Sub(ball.Eps).Clamp(0, 1)), high: normal(x.Add(ball.Eps).Clamp(0, 1)), clean: normal(x)}
	if ball.Norm != attacks.Linf { // An L1 ball lies within the L2 ball of its radius.
		v.centre, v.scale = v.clean, std.Pow(-1).Mul(ball.Eps).Expand(x.Shape()...)
	}
	return v
}

// moments returns a normalisation's mean and standard deviation, in x's precision.
func moments(n models.Normalization, x *torch.Tensor) (mean, std *torch.Tensor) {
	if len(n.Mean) == 0 {
		return x.Session().Full(x.DType(), 0, 1), x.Session().Full(x.DType(), 1, 1)
	}
	return channels(x, n.Mean), channels(x, n.Std)
}

// channels makes a value for each channel of x, without a copy to the device, which a replayed step could not make.
func channels(x *torch.Tensor, values []float64) *torch.Tensor {
	each := lists.Each(values, func(v float64) *torch.Tensor { return x.Session().Full(x.DType(), v, 1, 1, 1) })
	return torch.Cat(0, each...)
}

// A network is a graph with its weights.
type network struct {
	*graph.Graph
	weights graph.Weights
	mode    graph.Mode
}

// enclose adds a node's interval to those of the nodes before it.
func (net network) enclose(n *graph.Node, known map[*graph.Node]interval) {
	var in []interval
	var clean []*torch.Tensor
	for _, input := range n.Inputs {
		in, clean = append(in, known[input]), append(clean, known[input].clean)
	}
	v := rules[n.Op.Kind()].interval(net, n, in)
	if v.clean == nil && clean[0] != nil {
		v.clean = n.Forward(net.weights, net.mode, clean...)
	}
	known[n] = v
}

// monotone is the rule of an operator that never decreases as an input increases.
func monotone(net network, n *graph.Node, in []interval) interval {
	var lows, highs []*torch.Tensor
	for _, v := range in {
		lows, highs = append(lows, v.low), append(highs, v.high)
	}
	return interval{low: n.Forward(net.weights, net.mode, lows...), high: n.Forward(net.weights, net.mode, highs...)}
}

func flatInterval(net network, n *graph.Node, in []interval) interval {
	v := monotone(net, n, in)
	if in[0].centre != nil {
		v.centre, v.scale = in[0].centre.Flatten(1), in[0].scale.Flatten(1)
	}
	return v
}

func dropoutInterval(net network, n *graph.Node, in []interval) interval {
	if net.mode != graph.Training {
		return in[0]
	}
	mask := n.Forward(net.weights, net.mode, in[0].low.ZerosLike().Add(1))
	v := interval{low: in[0].low.Mul(mask), high: in[0].high.Mul(mask)}
	if in[0].clean != nil {
		v.clean = in[0].clean.Mul(mask)
	}
	return v
}

// affineInterval maps the middle by W and the radius by |W|. Over an L2 ball, a row a moves by ‖a⊙scale‖₂.
func affineInterval(net network, n *graph.Node, in []interval) interval {
	layer, weight, x := n.Op.(graph.Affine), net.weights[n.Name()+".weight"], in[0]
	v := around(n.Forward(net.weights, net.mode, x.middle()), layer.Apply(weight.Abs(), x.radius()))
	if x.centre != nil {
		round := around(n.Forward(net.weights, net.mode, x.centre), root(layer.Apply(weight.Square(), x.scale.Slice(0, 0, 1).Square())))
		v.low, v.high = v.low.Maximum(round.low), v.high.Minimum(round.high)
	}
	return v
}

// root is a little above √x, so that it has a gradient at 0.
func root(x *torch.Tensor) *torch.Tensor { return x.Add(1e-30).Sqrt() }

func normInterval(net network, n *graph.Node, in []interval) interval {
	weights, x := net.weights, in[0]
	if net.mode == graph.Training && x.clean.Numel() > n.Shape[0] { // One value a channel has no variance.
		values := planar(x.clean).Permute(1, 0, 2, 3).Flatten(1)
		mean := values.Mean(1)
		weights = graph.Weights{
			n.Name() + ".weight": weights[n.Name()+".weight"], n.Name() + ".running_mean": mean,
			n.Name() + ".bias": weights[n.Name()+".bias"], n.Name() + ".running_var": values.Sub(mean.Unsqueeze(1)).Square().Mean(1),
		}
	}
	scale, shift := n.Op.(graph.BatchNorm).Diagonal(weights)
	shape := []int{-1, 1, 1}[:len(n.Shape)]
	scale, shift = scale.Reshape(shape...), shift.Reshape(shape...)
	return around(x.middle().Mul(scale).Add(shift), x.radius().Mul(scale.Abs()))
}

// planar gives a batch of vectors the shape of images of one pixel.
func planar(x *torch.Tensor) *torch.Tensor {
	if shape := x.Shape(); len(shape) == 2 {
		return x.Reshape(shape[0], shape[1], 1, 1)
	}
	return x
}
