package train

import (
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
)

// A projection takes a raw weight into its constraint's set. It is differentiable, or else a step takes a clipper's estimate.
type projection func(n *graph.Node, weight *torch.Tensor) *torch.Tensor

var projections = map[graph.Constraint]projection{
	graph.Orthogonal: func(_ *graph.Node, weight *torch.Tensor) *torch.Tensor { return reg.Orthogonalize(weight) },
	graph.UnitRows:   func(_ *graph.Node, weight *torch.Tensor) *torch.Tensor { return reg.UnitRows(weight) },
	graph.Contraction: func(n *graph.Node, weight *torch.Tensor) *torch.Tensor {
		return weight.Div(max(1, reg.UpperNorm(n.Matrix(), n.Inputs[0].Shape, weight)))
	},
}

// constraining trains each constrained layer through its projection. A proven norm is too slow for every step,
// so a contraction follows its norm by power iteration, whose vector is the hook's state.
func (t *trainer) constraining() Hook {
	nodes, step := map[string]*graph.Node{}, map[string]func(*torch.Tensor) *torch.Tensor{}
	h := Hook{Name: "constraints", State: map[string]*torch.Tensor{}}
	for _, n := range t.Model.Architecture.Graph().Nodes {
		key, c := n.Name()+".weight", n.Constraint()
		if c == "" || t.frozen[key] {
			continue
		}
		if nodes[key] = n; c == graph.Contraction {
			clipper := reg.NewClipper(models.Operator{Layer: n.Matrix(), In: n.Inputs[0].Shape}, t.Model.Weights[key], 1)
			step[key], h.State[key] = clipper.Step, clipper.Vector
		} else {
			step[key] = func(weight *torch.Tensor) *torch.Tensor { return projections[c](n, weight) }
		}
	}
	offsets := models.Weights{} // from the raw weights to their projections, in the step under way
	h.StepWeights = func(weights models.Weights) {
		for _, key := range t.keys {
			if project := step[key]; project != nil {
				raw := weights[key]
				if weights[key] = project(raw); t.Posterior == nil && t.DataFree == nil && offsets[key] == nil { // A second pass is at displaced weights.
					offsets[key] = weights[key].Detach().Sub(raw.Detach())
				}
			}
		}
	}
	// Raw weights would grow, which slows learning, and wander towards singular matrices, which fp32 cannot orthogonalise.
	h.AfterStep = func(weights models.Weights) {
		for key, offset := range offsets {
			t.session.Call("add_.Tensor", weights[key], offset)
		}
		clear(offsets)
	}
	h.FinalWeights = func(weights models.Weights) {
		for key, n := range nodes { // What a model stores is projected in float64.
			weights[key] = t.session.Compute(func() *torch.Tensor {
				return projections[n.Constraint()](n, weights[key].To(torch.Float64)).To(torch.Float32).Contiguous()
			})
		}
	}
	return h
}
