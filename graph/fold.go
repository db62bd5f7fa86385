package graph

import (
	"maps"

	"github.com/advgap/advgap/torch"
)

// Fold returns the same function in evaluation mode, with its weights, in which each batch
// norm is merged into the conv or linear layer before it, if nothing else reads that layer.
func (g *Graph) Fold(weights Weights) (*Graph, Weights) {
	weights = maps.Clone(weights)
	return g.rewrite(func(n *Node, own []*Node) *Node {
		norm, isNorm := n.Op.(BatchNorm)
		layer, isAffine := opOf[Affine](own[0])
		if !isNorm || !isAffine {
			return n
		}
		own[0].Op = layer.withBias()
		fold(weights, own[0].Name(), norm)
		return own[0]
	}), weights
}

func fold(w Weights, name string, norm BatchNorm) {
	weight := w[name+".weight"]
	scale, shift := norm.Diagonal(w)
	if bias := w[name+".bias"]; bias != nil {
		shift = shift.Add(bias.Mul(scale))
	}
	w[name+".bias"] = shift
	w[name+".weight"] = weight.Session().Compute(func() *torch.Tensor {
		return weight.Flatten(1).Mul(scale.Unsqueeze(1)).Reshape(weight.Shape()...)
	})
	for _, p := range norm.params(weight.Shape()) {
		delete(w, p.Key)
	}
}
