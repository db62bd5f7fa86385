package attacks

import (
	"slices"
	"strings"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
)

// An outline is how the images flow through a graph. It leaves out what is computed from weights alone.
type outline struct {
	samples int // sets of weights that the network has besides its own
	nodes   []*graph.Node
	inputs  map[*graph.Node][]*graph.Node
	fork    map[*graph.Node]*graph.Node // the last node that every path to this one passes
	depth   map[*graph.Node]int         // the most conv and linear layers on any such path
}

// The mixing kinds are the operators that count towards a depth.
var (
	convKinds   = []string{"conv", "aten.conv1d", "aten.conv2d", "aten.convolution"}
	mixingKinds = slices.Concat(convKinds, []string{"linear", "aten.linear", "aten.addmm", "aten.matmul"})
)

func newOutline(network *graph.Compiled) outline {
	g := network.Graph
	o := outline{
		samples: len(network.Samples), nodes: g.Nodes[:1:1], inputs: map[*graph.Node][]*graph.Node{},
		fork: map[*graph.Node]*graph.Node{}, depth: map[*graph.Node]int{},
	}
	order := map[*graph.Node]int{g.Nodes[0]: 1}
	for _, n := range g.Nodes[1:] {
		inputs := slices.DeleteFunc(slices.Clone(n.Inputs), func(in *graph.Node) bool { return order[in] == 0 })
		if op, foreign := n.Op.(*graph.Foreign); len(inputs) == 0 || foreign && op.Constant {
			continue
		}
		fork := inputs[0]
		for _, in := range inputs {
			o.depth[n] = max(o.depth[n], o.depth[in])
			for in != fork {
				if order[in] > order[fork] {
					in = o.fork[in]
				} else {
					fork = o.fork[fork]
				}
			}
		}
		if slices.Contains(mixingKinds, n.Op.Kind()) {
			o.depth[n]++
		}
		o.nodes, o.inputs[n], o.fork[n] = append(o.nodes, n), inputs, fork
		order[n] = len(o.nodes)
	}
	return o
}

// trunk lists, in order, the nodes that every path from the images to the logits passes.
func (o outline) trunk() (nodes []*graph.Node) {
	for n := o.nodes[len(o.nodes)-1]; n != nil; n = o.fork[n] {
		nodes = append(nodes, n)
	}
	slices.Reverse(nodes)
	return nodes
}

// residuals lists the inputs of a sum that are deeper than its shallowest, which is the shortcut. On the trunk,
// a branch beside the identity is residual however shallow it is, as PoolFormer's are.
func (o outline) residuals(n *graph.Node) []*graph.Node {
	if _, isSum := n.Op.(graph.Add); !isSum {
		return nil
	}
	inputs := slices.Clone(o.inputs[n])
	if slices.Contains(inputs, o.fork[n]) && slices.Contains(o.trunk(), n) {
		return slices.DeleteFunc(inputs, func(in *graph.Node) bool { return in == o.fork[n] })
	}
	shortcut := slices.MinFunc(inputs, func(a, b *graph.Node) int { return o.depth[a] - o.depth[b] })
	return slices.DeleteFunc(inputs, func(in *graph.Node) bool { return o.depth[in] == o.depth[shortcut] })
}

// module lists, in order, the nodes that a PyTorch module is known to hold. key is the setting that named it.
func (o outline) module(key, name string) ([]*graph.Node, error) {
	var held []*graph.Node
	var nearby []string // the modules beside the deepest part of name that exists
	shared := 0
	for _, n := range o.nodes {
		own, wanted, common := strings.Split(n.Name(), "."), strings.Split(name, "."), 0
		for common < min(len(own), len(wanted)) && own[common] == wanted[common] {
			common++
		}
		switch {
		case n.Name() == "":
			continue
		case common == len(wanted):
			held = append(held, n)
		case common > shared:
			nearby, shared = nil, common
		}
		if other := strings.Join(own[:min(common+1, len(own))], "."); common == shared && !slices.Contains(nearby, other) {
			nearby = append(nearby, other)
		}
	}
	if held == nil {
		return nil, fault.Newf("`%s` names %q, which is no module with weights, or is a batch norm that is folded away; the model has %s",
			key, name, strings.Join(nearby, ", "))
	}
	return held, nil
}

// blocks lists the trunk's blocks, and gives the place of the second stage's last, or of the middle one where there are
// under three stages. A block is a residual sum or, in a network with none, a convolution or a concatenation. A stage's
// blocks have one size.
func (o outline) blocks() (blocks []*graph.Node, secondStage int) {
	blocks = slices.DeleteFunc(o.trunk(), func(n *graph.Node) bool { return len(o.residuals(n)) == 0 })
	size := func(n *graph.Node) int { return number.Product(n.Shape) } // A transformer's channels may come first or last.
	if len(blocks) == 0 {
		size = func(n *graph.Node) int { return number.Product(n.Shape[1:]) }
		blocks = lists.Where(o.trunk(), func(n *graph.Node) bool { return n.Op.Kind() == "conv" || n.Op.Kind() == "concat" })
	}
	var ends []int // of each stage but the last
	for i := 1; i < len(blocks); i++ {
		if size(blocks[i-1]) != size(blocks[i]) {
			ends = append(ends, i-1)
		}
	}
	if len(ends) < 2 {
		return blocks, (len(blocks) - 1) / 2
	}
	return blocks, ends[1]
}

// blockEnd returns the end of the block that a node lies in: the next node of the trunk, or an activation right after it.
func (o outline) blockEnd(n *graph.Node) *graph.Node {
	trunk, later := o.trunk(), o.nodes[slices.Index(o.nodes, n):]
	end := slices.IndexFunc(trunk, func(n *graph.Node) bool { return slices.Contains(later, n) })
	if end+1 < len(trunk) {
		if _, activates := trunk[end+1].Op.(graph.Activation); activates {
			end++
		}
	}
	return trunk[end]
}
