package graph

import (
	"slices"

	"github.com/advgap/advgap/torch"
)

// fuse returns the same function with fewer passes over memory.
func (g *Graph) fuse(t target, constant bool) *Graph {
	g = g.rewrite(poolFirst).rewrite(fuseEndings)
	if constant && t.precision == torch.Float32 {
		g = g.fusePrologues(t)
	}
	g.deferGates(t)
	return g
}

// poolFirst swaps a ReLU and the max pool after it. They commute, and the pool leaves fewer values.
func poolFirst(n *Node, own []*Node) *Node {
	if _, isPool := n.Op.(MaxPool); isPool && own[0] != nil && own[0].Op == Op(ReLU) {
		own[0].Op, own[0].Shape, n.Op = n.Op, n.Shape, ReLU
	}
	return n
}

// overwritable lists the operators whose output is their own, and is needed by no gradient.
// Autograd would not notice a write to the input that a conv's kernel hands on, so only such outputs may be written.
var overwritable = []string{"linear", "max_pool", "sum", "concat"}

// fuseEndings has a conv or a batch norm do the sum that it ends and the ReLU that follows. Any other ReLU works in place if it can.
func fuseEndings(n *Node, own []*Node) *Node {
	open := func(in *Node) bool { f, ok := opOf[fused](in); return ok && f.ending == linear }
	branch := slices.IndexFunc(own, func(in *Node) bool { return open(in) && len(in.Inputs) == 1 })
	switch layer, ok := n.Op.(fusible); {
	case ok:
		n.Op = fused{fusible: layer}
	case n.Op == Op(Add{}) && len(n.Inputs) == 2 && branch >= 0:
		n.Op, n.Inputs = own[branch].Op, []*Node{own[branch].Inputs[0], n.Inputs[1-branch]}
	case n.Op == Op(ReLU) && open(own[0]):
		own[0].end(rectified)
		return own[0]
	case n.Op == Op(ReLU) && own[0] != nil && slices.Contains(overwritable, own[0].Op.Kind()):
		n.Op = inPlaceReLU{ReLU}
	}
	return n
}

// deferGates leaves a ReLU's gradient to the conv that reads its result first. That conv's kernel collects
// the gradients of all later readers, and gates their sum as it writes it.
func (g *Graph) deferGates(t target) {
	read := map[*Node]bool{}
	for _, n := range g.Nodes[1:] {
		x := n.Inputs[0]
		f, _ := opOf[fused](n)
		before, _ := opOf[fused](x)
		conv, isConv := f.fusible.(Conv)
		_, afterConv := before.fusible.(Conv)
		// The kernel must get x itself, not a padded copy, nor its activation, nor a cast of a batch norm's.
		itself := conv.evenly().Pad == [4]int{} && !f.prologue.isSet() && (afterConv || t.precision == torch.Float32)
		first := !read[x] && !slices.Contains(n.Inputs[1:], x)
		if isConv && before.ending == rectified && itself && first && conv.suitsKernel(t, x.Shape[0]) {
			x.end(clamped)
			f.gates = true
			n.Op = f
		}
		for _, in := range n.Inputs {
			read[in] = true
		}
	}
}

func (n *Node) end(e ending) {
	f := n.Op.(fused)
	f.ending = e
	n.Op = f
}

type inPlaceReLU struct{ Activation }

func (inPlaceReLU) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	return x.Session().Call("relu_", x)[0]
}
