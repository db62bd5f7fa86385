package bounds

import (
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/lists"
)

// traits are the things in a network that a theorem may not allow.
type traits struct {
	unchained []string // what keeps it from being a chain of matrices and activations
	curved    []string // the activations that do not commute with scaling, as ReLU does
	kinks     []string // the layers that are not smooth
	shifted   []string // the activations that are not 0 at 0, and so act as biases
	lnPools   float64  // the product of the Lipschitz constants of pools, and of activations steeper than 1
	lnLeftOut float64  // the largest constant of a pool
}

const residualSums = "residual sums"

func traitsOf(net *network) (t traits) {
	if slices.ContainsFunc(net.matrices, func(m matrix) bool { return m.bias != nil && m.bias.Abs().Max().Item() > 0 }) {
		t.unchained = []string{"biases (a batch norm's shift is one)"}
	}
	for _, n := range net.graph.Nodes[1:] {
		own := n.Traits()
		switch own.Role {
		case graph.Join, graph.Normalizer:
			t.unchained = lists.AddNew(t.unchained, own.Name)
		case graph.Pool:
			t.lnPools, t.lnLeftOut = t.lnPools+own.LnLipschitz, max(t.lnLeftOut, own.LnLipschitz)
		case graph.Pointwise:
			if t.lnPools += max(0, own.LnLipschitz); !own.Homogeneous {
				t.curved = lists.AddNew(t.curved, own.Name)
			}
			if !own.KeepsZero {
				t.shifted = lists.AddNew(t.shifted, own.Name+" (not 0 at 0)")
			}
		}
		if own.Kinked {
			t.kinks = lists.AddNew(t.kinks, own.Name)
		}
	}
	return t
}

// outsideProof lists what Xiao, Sun and Luo's proof does not cover. It moves scale
// from layer to layer, so all that lies between two matrices must commute with scaling.
func (t traits) outsideProof() []string { return slices.Concat(t.unchained, t.curved) }
