package graph

import "github.com/advgap/advgap/internal/fault"

// Rules is one analysis of networks: a rule for each kind of operator that it allows.
// There is no default, as what holds for one operator may be false of the next.
type Rules[R any] map[string]R

// Check refuses, by its name, the first operator of a graph that the analysis has no rule for.
func (rules Rules[R]) Check(analysis string, g *Graph) error {
	return g.check(analysis, func(n *Node) bool { _, ok := rules[n.Op.Kind()]; return ok })
}

func (g *Graph) check(analysis string, hasRule func(*Node) bool) error {
	if n := g.Draw(); n != nil {
		return fault.Newf("%s has no rule for the operator %v, which draws random numbers at inference", analysis, n)
	}
	for _, n := range g.Nodes[1:] {
		if n.Op.Kind() == "aten.to" {
			return fault.Newf("%s has no rule for the operator %v, a cast: the model computes in another precision than float32, or in integers", analysis, n)
		} else if !hasRule(n) {
			return fault.Newf("%s has no rule for the operator %v", analysis, n)
		}
	}
	return nil
}
