package graph

import "slices"

// rewrite returns a copy of g, of which f has seen each node in turn. f may change the node, and
// the inputs that only it reads: it gets those, with nil in place of any other. If it returns one
// of them, the node is gone and that input takes its place. A node that nothing reads is gone too.
func (g *Graph) rewrite(f func(n *Node, own []*Node) *Node) *Graph {
	readers, copies := g.Readers(), make([]*Node, len(g.Nodes))
	copies[0] = new(*g.Nodes[0])
	for _, old := range g.Nodes[1:] {
		n, own := new(*old), make([]*Node, len(old.Inputs))
		n.Inputs = make([]*Node, len(old.Inputs))
		for i, in := range old.Inputs {
			if n.Inputs[i] = copies[in.place]; readers[in] == 1 {
				own[i] = n.Inputs[i]
			}
		}
		copies[old.place] = f(n, own)
	}
	return endingAt(copies[len(copies)-1], len(copies))
}

// endingAt returns the graph of all that a node is computed from. Their places are below limit.
func endingAt(output *Node, limit int) *Graph {
	nodes := make([]*Node, limit)
	nodes[output.place] = output
	for _, n := range slices.Backward(nodes) {
		if n != nil {
			for _, in := range n.Inputs {
				nodes[in.place] = in
			}
		}
	}
	g := &Graph{Nodes: slices.DeleteFunc(nodes, func(n *Node) bool { return n == nil })}
	for i, n := range g.Nodes {
		n.place = i
	}
	return g
}

// opOf returns a node's operator if it is an O. The node may be nil.
func opOf[O any](n *Node) (op O, ok bool) {
	if n != nil {
		op, ok = n.Op.(O)
	}
	return op, ok
}
