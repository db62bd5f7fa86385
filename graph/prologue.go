package graph

import (
	"slices"

	"github.com/advgap/advgap/torch"
)

// prologues lists the activations that a conv's kernel can apply to its input. It knows each by its place.
var prologues = []string{"", "relu", "relu6", "hardswish", "silu", "gelu"}

// A prologue is an activation, perhaps after a batch norm in evaluation mode, that is left to the conv that reads it.
// Only its input is kept for the gradient, which the conv's kernel takes as it writes its own.
type prologue struct {
	activation int
	norm       *BatchNorm
}

func (p prologue) isSet() bool { return p.activation > 0 }

// diagonal returns the batch norm's scale and shift, or nil without one.
func (p prologue) diagonal(w Weights) (scale, shift *torch.Tensor) {
	if p.norm == nil {
		return nil, nil
	}
	return p.norm.Diagonal(w)
}

// fusePrologues gives each conv the activation that it alone reads, and the batch norm before that.
func (g *Graph) fusePrologues(t target) *Graph {
	readers := g.Readers()
	for _, n := range g.Nodes[1:] {
		f, _ := opOf[fused](n)
		conv, isConv := f.fusible.(Conv)
		x := n.Inputs[0]
		// The padding must come after the activation, so it must be the kernel's own.
		if !isConv || conv.evenly().Pad != [4]int{} || !conv.suitsKernel(t, x.Shape[0]) || !t.suits(x.Shape[0]) {
			continue
		}
		normOf := func(x *Node, e ending) *BatchNorm {
			before, _ := opOf[fused](x)
			norm, isNorm := before.fusible.(BatchNorm)
			if isNorm && before.ending == e && len(x.Inputs) == 1 && readers[x] == 1 {
				return &norm
			}
			return nil
		}
		if activation := slices.Index(prologues, activationOf(x)); activation > 0 && readers[x] == 1 {
			x = x.Inputs[0]
			f.prologue = prologue{activation, normOf(x, linear)}
		} else if norm := normOf(x, rectified); norm != nil {
			f.prologue = prologue{slices.Index(prologues, "relu"), norm}
		}
		if f.prologue.norm != nil {
			x = x.Inputs[0]
		}
		n.Op, n.Inputs[0] = f, x
	}
	return endingAt(g.Output(), len(g.Nodes))
}

// activationOf names the activation that a node applies, or returns "".
func activationOf(n *Node) string {
	if foreign, ok := n.Op.(*Foreign); ok {
		return foreign.Activation
	}
	a, _ := n.Op.(Activation)
	return string(a)
}
