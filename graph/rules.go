package graph

import "github.com/advgap/advgap/internal/fault"

// AnyActivation is the key of a rule for each activation that has none of its own.
const AnyActivation = "any activation"

// Rules is one analysis of networks: a rule for each kind of operator that it allows.
// There is no default, as what holds for one operator may be false of the next.
type Rules[R any] map[string]R

// For returns the rule for a node's operator, and whether there is one.
func (rules Rules[R]) For(n *Node) (rule R, ok bool) {
	if rule, ok = rules[n.Op.Kind()]; !ok {
		if _, isActivation := n.Op.(Activation); isActivation {
			rule, ok = rules[AnyActivation]
		}
	}
	return rule, ok
}

// Check refuses, by its name, the first operator of a graph that the analysis has no rule for.
func (rules Rules[R]) Check(analysis string, g *Graph) error {
	for _, n := range g.Nodes[1:] {
		if _, ok := rules.For(n); !ok {
			if n.Op.Kind() == "aten.to" {
				return fault.Newf("%s has no rule for the operator %v, a cast: the model computes in another precision than float32, or in integers", analysis, n)
			}
			return fault.Newf("%s has no rule for the operator %v", analysis, n)
		}
	}
	return nil
}
