package graph

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/advgap/advgap/internal/lists"
)

// CheckLipschitz refuses, by its name, the first operator that has no proven Lipschitz constant.
func (g *Graph) CheckLipschitz(analysis string) error {
	return g.check(analysis, func(n *Node) bool {
		if op, foreign := n.Op.(*Foreign); foreign {
			return op.Lipschitz > 0
		}
		return n.Traits().LnLipschitz < math.Inf(1)
	})
}

// LnLipschitz returns a function that bounds the logarithm of the stretch in L2 from one node to any later one that
// depends on the images through it alone. norms bounds the spectral norm of each layer's weights, by its name.
func LnLipschitz(from *Node, norms map[string]float64) (to func(*Node) float64) {
	known := map[*Node]float64{from: 0}
	to = func(n *Node) float64 {
		if _, ok := known[n]; !ok {
			known[n] = n.lnLipschitz(lists.Each(n.Inputs, to), norms[n.Name()])
		}
		return known[n]
	}
	return to
}

// lnLipschitz extends the constants of a node's inputs through it.
func (n *Node) lnLipschitz(in []float64, norm float64) float64 {
	switch op := n.Op.(type) {
	case Add:
		return floats.LogSumExp(in)
	case Cat:
		floats.Scale(2, in)
		return floats.LogSumExp(in) / 2
	case *Foreign:
		return in[0] + math.Log(cmp.Or(op.Lipschitz, math.Inf(1)))
	case CPL:
		return in[0] + math.Log(op.lipschitz(norm))
	case weighted:
		return in[0] + n.Traits().LnLipschitz + math.Log(norm)
	}
	return in[0] + n.Traits().LnLipschitz
}
