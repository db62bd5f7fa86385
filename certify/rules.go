package certify

import (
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
}

var rules = graph.Rules[rule]{
	"conv":            {affineInterval, relaxConv, nil},
	"linear":          {affineInterval, relaxLinear, nil},
	"batch_norm":      {normInterval, relaxNorm, nil},
	"flatten":         {flatInterval, relaxFlatten, nil},
	"dropout":         {dropoutInterval, relaxSum, nil},
	"avg_pool":        {monotone, relaxAvgPool, nil},
	"global_avg_pool": {monotone, relaxGlobalPool, nil},
	"subsample":       {monotone, relaxSubsample, nil},
	"sum":             {monotone, relaxSum, nil},
	"concat":          {monotone, relaxConcat, nil},
	"relu":            {monotone, relaxReLU, unstable},
	"max_pool":        {monotone, relaxMaxPool, func(in interval) *torch.Tensor { return in.low.Ne(in.high) }},
}
