package certify

import (
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// Check refuses, by its name, the first operator of a network that IBP and CROWN have no rule for. A last softmax needs none.
func Check(a models.Architecture) error {
	a, _ = a.WithoutSoftmax()
	return rules.Check("bound propagation", a.Graph())
}

// WorstLogits returns IBP's upper bound on z_j − z_y over the ball around each image, for each class j.
// It is the logits of certified training: differentiable by whichever weights are variables, and with
// no allowance for rounding. In training, batch norms take their statistics from the clean images.
// The model must pass [Check].
func WorstLogits(m *models.Model, x, y *torch.Tensor, ball attacks.Ball, mode graph.Mode) *torch.Tensor {
	return x.Session().Compute(func() *torch.Tensor {
		net := network{m.WithoutSoftmax().Architecture.Graph(), m.Weights, mode}
		return net.ibp(inputSet(m.Normalization, x, ball), y).Neg()
	})
}

// ibp returns a lower bound on z_y − z_j for each image and class.
func (net network) ibp(input interval, y *torch.Tensor) *torch.Tensor {
	if net.mode != graph.Training || !slices.ContainsFunc(net.Nodes, func(n *graph.Node) bool { return n.Op.Kind() == "batch_norm" }) {
		input.clean = nil
	}
	known := map[*graph.Node]interval{net.Nodes[0]: input}
	for _, n := range net.body() {
		net.enclose(n, known)
	}
	return net.differences(known, y)
}

// body lists the nodes that need an interval: all but the input and a last linear layer.
func (net network) body() []*graph.Node {
	if _, isLinear := net.Output().Op.(graph.Linear); isLinear {
		return net.Nodes[1 : len(net.Nodes)-1]
	}
	return net.Nodes[1:]
}

// differences bounds z_y − z_j from below. The difference is folded into a last linear layer, which is tighter than
// bounding each logit alone.
func (net network) differences(known map[*graph.Node]interval, y *torch.Tensor) *torch.Tensor {
	last := net.Output()
	if logits, enclosed := known[last]; enclosed {
		return torch.Where(isLabel(y, last.Shape[0]), 0, logits.low.Gather(1, y.Unsqueeze(1)).Sub(logits.high))
	}
	weight, x := net.weights[last.Name()+".weight"], known[last.Inputs[0]]
	rows := weight.IndexSelect(0, y).Unsqueeze(1).Sub(weight)
	at := func(point *torch.Tensor) *torch.Tensor {
		logits := last.Forward(net.weights, net.mode, point)
		return logits.Gather(1, y.Unsqueeze(1)).Sub(logits)
	}
	times := func(rows, v *torch.Tensor) *torch.Tensor { return rows.MatMul(v.Unsqueeze(2)).Flatten(1) }
	least := at(x.middle()).Sub(times(rows.Abs(), x.radius()))
	if x.centre != nil {
		least = least.Maximum(at(x.centre).Sub(root(times(rows.Square(), x.scale.Square()))))
	}
	return torch.Where(isLabel(y, last.Shape[0]), 0, least)
}

// isLabel marks each image's own class.
func isLabel(y *torch.Tensor, classes int) *torch.Tensor {
	return y.Session().Arange(classes).Eq(y.Unsqueeze(1))
}
