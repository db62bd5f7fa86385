package graph

import (
	"fmt"
	"slices"

	"github.com/advgap/advgap/internal/names"
)

// A Constraint is a set in which training keeps a layer's weight. The forward pass and the
// analyses take the stored weight as it is, so no certificate rests on a constraint.
type Constraint string

// The constraints.
const (
	Orthogonal  Constraint = "orthogonal"  // orthonormal rows, or columns if those are fewer
	UnitRows    Constraint = "unit_rows"   // rows of length 1
	Contraction Constraint = "contraction" // a spectral norm of at most 1
)

// check refuses what is not a constraint.
func (c Constraint) check(layer string) error {
	known := []string{string(Orthogonal), string(UnitRows), string(Contraction)}
	if c == "" || slices.Contains(known, string(c)) {
		return nil
	}
	return fmt.Errorf("%s has the unknown constraint %q; the choices are %s", layer, string(c), names.Join(known))
}

// Constraint returns that of the node's weight, or "".
func (n *Node) Constraint() Constraint {
	if params := n.Params(); params != nil {
		return params[0].Constraint
	}
	return ""
}
