package certify

import (
	"github.com/advgap/advgap/certify/internal/bab"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/torch"
)

// A rule carries bounds through one kind of operator.
type rule struct {
	// interval is interval bound propagation (Gowal et al., "On the Effectiveness of Interval
	// Bound Propagation for Training Verifiably Robust Models").
	interval func(net network, n *graph.Node, in []interval) interval
	// relax is CROWN's relaxation of a node whose first input lies in an interval (Zhang et al.,
	// "Efficient Neural Network Robustness Certification with General Activation Functions").
	relax func(net network, n *graph.Node, in interval) relaxation
	// loose marks the inputs for which a narrower interval gives a better relaxation. It is nil for a linear operator.
	loose func(in interval) *torch.Tensor
	// unroll adds a node's neurons to the circuit that α-CROWN and branch and bound work on, and lists its values.
	unroll func(u unrolling, n *graph.Node, in []bab.Neuron) []bab.Neuron
}

var rules = graph.Rules[rule]{
	"conv":            {affineInterval, relaxConv, nil, unrolling.conv},
	"linear":          {affineInterval, relaxLinear, nil, unrolling.linear},
	"batch_norm":      {normInterval, relaxNorm, nil, unrolling.norm},
	"flatten":         {flatInterval, relaxFlatten, nil, unrolling.same},
	"dropout":         {dropoutInterval, relaxSum, nil, unrolling.same},
	"avg_pool":        {monotone, relaxAvgPool, nil, unrolling.avgPool},
	"global_avg_pool": {monotone, relaxGlobalPool, nil, unrolling.globalPool},
	"subsample":       {monotone, relaxSubsample, nil, unrolling.move},
	"pixel_unshuffle": {monotone, relaxUnshuffle, nil, unrolling.move},
	"shift":           {monotone, relaxShift, nil, unrolling.move},
	"sum":             {monotone, relaxSum, nil, unrolling.sum},
	"concat":          {monotone, relaxConcat, nil, unrolling.same},
	"relu":            {monotone, relaxReLU, unstable, unrolling.relu},
	"leaky_relu":      {leakyInterval, relaxLeaky, unstable, unrolling.leaky},
	"sigmoid":         {monotone, relaxSigmoid, varies, unrolling.sigmoid},
	"tanh":            {monotone, relaxTanh, varies, unrolling.tanh},
	"max_pool":        {monotone, relaxMaxPool, varies, unrolling.maxPool},
	"max_min":         {monotone, relaxMaxMin, varies, unrolling.maxMin},
}
