package onnx

import (
	"slices"

	"github.com/advgap/advgap/internal/number"
)

// channels returns the first input, once it has checked that the next few have a value for each of its channels.
func (n *node) channels(weights int) *value {
	x := n.in(0)
	require(x.rank() >= 2, "its input of shape %v has no channels", x.shape)
	for i := 1; i <= weights; i++ {
		n.supports(slices.Equal(n.in(i).shape, x.shape[1:2]), "weights of shape %v for %v", n.in(i).shape, x.shape)
	}
	return x
}

func (n *node) epsilon() float64 {
	n.ignore("stash_type") // libtorch keeps the statistics in float32 or better.
	return n.float("epsilon", 1e-5)
}

func batchNorm(n *node) *value {
	n.ignore("spatial", "momentum") // The weights' shape shows the first.
	x, mean, variance := n.channels(4), n.in(3), n.in(4)
	training := n.flag("training_mode", false) || len(n.outputs) > 1
	if training { // NFNets standardise their weights in this way.
		require(x.isConstant(), "it is in training mode, so an image's logits depend on the rest of its batch; "+
			"export the model after model.eval()")
		mean, variance = nil, nil
	}
	return n.apply("batch_norm", x.shape, args{
		"input": x, "weight": n.in(1), "bias": n.in(2), "running_mean": mean, "running_var": variance,
		"training": training, "momentum": 0.1, "eps": n.epsilon(), "cudnn_enabled": false,
	})
}

func instanceNorm(n *node) *value { return n.inGroups(n.channels(0).shape[1]) }

func groupNorm(n *node) *value { return n.inGroups(n.int("num_groups", 0)) }

func (n *node) inGroups(groups int) *value {
	x := n.channels(2)
	require(groups > 0 && x.shape[1]%groups == 0, "%d groups do not divide its %d channels", groups, x.shape[1])
	a := args{"input": x, "num_groups": groups, "weight": n.in(1), "bias": n.in(2), "eps": n.epsilon()}
	return n.apply("group_norm", x.shape, a)
}

func layerNorm(n *node) *value {
	x, weight, bias := n.in(0), n.in(1), n.optional(2)
	shape := x.shape[axisOf(n.int("axis", -1), x.rank()):]
	a := args{"input": x, "normalized_shape": shape, "eps": n.epsilon()}
	if slices.Equal(weight.shape, shape) && (bias == nil || slices.Equal(bias.shape, shape)) {
		a["weight"], a["bias"] = weight, bias
		return n.apply("layer_norm", x.shape, a)
	}
	if x = n.binary(mul, n.apply("layer_norm", x.shape, a), weight); bias != nil {
		x = n.binary(add, x, bias)
	}
	return x
}

func rmsNorm(n *node) *value {
	x := n.in(0)
	a := args{"input": x, "normalized_shape": x.shape[axisOf(n.int("axis", -1), x.rank()):], "eps": n.epsilon()}
	return n.binary(mul, n.apply("rms_norm", x.shape, a), n.in(1))
}

func lpNorm(n *node) *value {
	x, p := n.in(0), n.int("p", 2)
	require(p == 1 || p == 2, "its p is %d, not 1 or 2", p)
	axis := axisOf(n.int("axis", -1), x.rank())
	norm := n.reduced(map[int]string{1: sum, 2: euclidean}[p], n.each("abs", x, nil), []int{axis})
	return n.binary(div, x, n.each("clamp", norm, args{"min": 1e-30})) // A vector of zeros stays as it is.
}

// lrn averages the squares over neighbouring channels, by a pool that has the channels for its rows.
func lrn(n *node) *value {
	x, size := n.channels(0), n.int("size", 0)
	require(size > 0 && size <= maxWindow, "its size is %d", size)
	shape := []int{x.shape[0], 1, x.shape[1], number.Product(x.shape[2:])}
	squares := n.padded(n.each("square", x, nil).reshaped(shape...), []int{(size - 1) / 2, 0}, []int{size / 2, 0}, 0)
	mean := n.apply("avg_pool2d", shape, args{"self": squares, "kernel_size": []int{size, 1}, "stride": ones(2)})
	energy := n.binary(add, n.scaled(mean, n.float("alpha", 1e-4)), n.scalar(n.float("bias", 1), x))
	divisor := n.each("pow.Tensor_Scalar", energy, args{"exponent": n.float("beta", 0.75)})
	return n.binary(div, x, divisor.reshaped(x.shape...))
}

// Before opset 13, a softmax is over all the axes from its own on.
func softmax(op string) translation {
	return func(n *node) *value {
		x, usual := n.in(0), -1
		if n.opset < 13 {
			usual = 1
		}
		axis, rows := axisOf(n.int("axis", usual), x.rank()), x
		if n.opset < 13 || number.Product(x.shape[axis+1:]) == 1 {
			rows = x.reshaped(append(slices.Clone(x.shape[:axis]), number.Product(x.shape[axis:]))...)
		}
		batch := n.Program.Steps[0].Shape[0]
		if x.shape[0] == batch && axis > 0 && rows.size() == batch*rows.shape[axis] {
			rows, axis = rows.reshaped(batch, rows.shape[axis]), 1 // Only in this form is a last softmax left out.
		}
		return n.apply(op, rows.shape, args{"self": rows, "dim": axis}).reshaped(x.shape...)
	}
}
