package graph

import "github.com/advgap/advgap/torch"

// A Role is the part that an operator plays in the theorems on generalization.
type Role int

// The roles.
const (
	Matrix     Role = iota + 1 // multiplies by its weights, or only moves or drops values
	Pool                       // summarises windows
	Pointwise                  // is an activation
	Normalizer                 // divides each value by some function of the others
	Join                       // has several inputs, or a shortcut of its own
)

// Traits are the facts about an operator from which the bounds derive their rules.
type Traits struct {
	Role Role
	Name string // in a note on the theorems' assumptions

	// LnLipschitz is the logarithm of a proven Lipschitz constant in L2, or NaN. The norm of any weights is a further factor.
	LnLipschitz float64

	Kinked      bool // whether its derivative jumps
	Homogeneous bool // of an activation: whether f(cx) = c·f(x) for every c > 0
	KeepsZero   bool // of an activation: whether f(0) = 0
}

// A described operator states its traits and its expression in PyTorch. Every operator but a [Foreign] one is.
type described interface {
	traits(in, out []int) Traits
	python(c call) string
}

// Traits returns those of the node's operator. They are zero if it has none.
func (n *Node) Traits() Traits {
	if op, ok := n.Op.(described); ok {
		return op.traits(n.Inputs[0].Shape, n.Shape)
	}
	return Traits{}
}

// CheckDescribed refuses, by its name, the first operator that has no traits and no expression in PyTorch.
func (g *Graph) CheckDescribed(analysis string) error {
	return g.check(analysis, func(n *Node) bool { return n.Traits().Role != 0 })
}

// A Diagonal layer scales and shifts each channel or value by its weights.
type Diagonal interface {
	// Diagonal returns the shifts, and scales whose largest bounds how far the layer stretches.
	Diagonal(w Weights) (scale, shift *torch.Tensor)
}
