package graph

import (
	"slices"

	"github.com/advgap/advgap/torch"
)

// A Tap changes a node's value on its way to later nodes.
type Tap struct {
	Node   *Node
	Reader *Node // the one that gets the changed value; nil means all
	Change func(value *torch.Tensor) *torch.Tensor

	// Instead has Change stand in for the node's operator, so that it is given the node's one input.
	Instead bool
}

// A Compiled graph is a fast forward pass that can be tapped.
type Compiled struct {
	Graph  *Graph          // before anything is fused
	Frozen map[string]bool // by key; an operator whose weights are all among these is always in evaluation mode
	// Samples make the network with each of the other sets of weights that its training kept, for LGV.
	Samples []func() *Compiled

	weights  Weights
	target   target
	constant bool // whether [Graph.Freeze] made it
	taps     []Tap
	fused    *Graph
}

// Forward returns the output's value, given the input's.
func (c *Compiled) Forward(x *torch.Tensor, mode Mode) *torch.Tensor {
	return c.fused.Run(x, func(n *Node, in ...*torch.Tensor) *torch.Tensor {
		if mode == Training && c.isFrozen(n) {
			return n.Forward(c.weights, Evaluation, in...)
		}
		return n.Forward(c.weights, mode, in...)
	})
}

func (c *Compiled) isFrozen(n *Node) bool {
	return len(c.Frozen) > 0 && n.Params() != nil && !slices.ContainsFunc(n.Params(), func(p Param) bool { return !c.Frozen[p.Key] })
}

// Tapped calls f, during which each forward pass goes through the taps.
func (c *Compiled) Tapped(taps []Tap, f func()) {
	before := *c
	defer func() { *c = before }()
	c.taps = slices.Concat(c.taps, taps)
	c.fused = c.Graph.withTaps(c.taps).fuse(c.target, c.constant)
	f()
}

// Sampled calls f, during which each forward pass has the weights of one of the samples.
func (c *Compiled) Sampled(i int, f func()) {
	own := c.weights
	defer func() { c.weights = own }()
	c.weights = c.Samples[i]().weights
	f()
}

// withTaps returns a copy of g with a node for each tap, across which nothing fuses.
func (g *Graph) withTaps(taps []Tap) *Graph {
	tapped, copies := &Graph{}, map[*Node]*Node{}
	add := func(op Op, shape []int, inputs ...*Node) *Node {
		tapped.Nodes = append(tapped.Nodes, &Node{Op: op, Inputs: inputs, Shape: shape, place: len(tapped.Nodes)})
		return tapped.Output()
	}
	insert := func(value, node, reader *Node) *Node {
		for i, t := range taps {
			if t.Node == node && t.Reader == reader && !t.Instead {
				value = add(tapOp{&taps[i]}, node.Shape, value)
			}
		}
		return value
	}
	for _, n := range g.Nodes {
		var inputs []*Node
		for _, in := range n.Inputs {
			inputs = append(inputs, insert(copies[in], in, n))
		}
		op := n.Op
		if i := slices.IndexFunc(taps, func(t Tap) bool { return t.Node == n && t.Instead }); i >= 0 {
			op = tapOp{&taps[i]}
		}
		copies[n] = insert(add(op, n.Shape, inputs...), n, nil)
	}
	return tapped
}

type tapOp struct{ *Tap }

func (tapOp) Kind() string                                    { return "tap" }
func (tapOp) Output(in []int) ([]int, error)                  { return in, nil }
func (t tapOp) forward(_ pass, x *torch.Tensor) *torch.Tensor { return t.Change(x) }
