package certify

import (
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models"
)

// Cost estimates the multiply-adds with which IBP or CROWN certifies one image, if every ReLU is unstable.
// The network must pass [Check].
func (m Method) Cost(a models.Architecture) (cost float64) {
	a, _ = a.WithoutSoftmax()
	net := network{Graph: a.Graph()}
	for _, n := range net.Nodes[1:] {
		cost += 4 * work(n) // the middle, the radius, and the clean image in two precisions
		if m == CROWN {
			cost += net.narrowingCost(n)
		}
	}
	if m == CROWN {
		cost += net.marginCost()
	}
	return cost
}

// narrowingCost is CROWN's work on the bounds of a node's input, or 0 if it needs none.
func (net network) narrowingCost(n *graph.Node) float64 {
	if rules[n.Op.Kind()].loose == nil || isExact(n.Inputs[0]) {
		return 0
	}
	return 2 * number.Volume(n.Inputs[0].Shape) * rowCost(net.Graph, n.Inputs[0])
}

// marginCost is CROWN's work on the margins themselves.
func (net network) marginCost() float64 {
	return float64(net.Output().Shape[0]) * rowCost(net.Graph, net.Nodes[len(net.body())])
}

// work is a node's multiply-adds in a forward pass. Writing a value takes as long as many.
func work(n *graph.Node) float64 {
	each := 32
	if params := n.Params(); params != nil {
		each += params[0].FanIn
	}
	return float64(each) * number.Volume(n.Shape)
}

// rowCost is the work of one row's backward pass, whose window widens at each convolution and pool.
func rowCost(g *graph.Graph, from *graph.Node) (cost float64) {
	side := func(n *graph.Node) float64 { return float64(slices.Max(append([]int{1}, n.Shape[1:]...))) }
	shares := map[*graph.Node]float64{from: 1 / side(from)} // of each node's side
	for _, n := range slices.Backward(g.Nodes) {
		cost += work(n) * shares[n] * shares[n]
		c, _ := n.Op.(graph.Conv)
		for _, in := range n.Inputs {
			if shares[n] > 0 {
				shares[in] = max(shares[in], min(1, shares[n]+float64(max(c.Kernel-c.Stride, 0))/side(in)))
			}
		}
	}
	return cost
}
