package models

import (
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/torch"
)

// An Operator is a conv or linear layer, less its bias, as a linear map on
// inputs of the size that the layer really sees.
type Operator struct {
	Name  string // the state_dict key less ".weight"
	Layer Layer  // a Conv or a Linear
	In    []int
}

// Operators lists the conv and linear layers in order, those inside a CPL too.
func (a Architecture) Operators() (operators []Operator) {
	for _, n := range a.Graph().Nodes {
		if layer := n.Matrix(); layer != nil {
			operators = append(operators, Operator{Name: n.Name(), Layer: layer, In: n.Inputs[0].Shape})
		}
	}
	return operators
}

// Domain is the shape of one input.
func (o Operator) Domain() []int { return o.In }

// Apply maps a batch of inputs, with the given weight.
func (o Operator) Apply(weight, v *torch.Tensor) *torch.Tensor {
	return o.Layer.(graph.Affine).Apply(weight, v)
}

// Adjoint is the transpose of [Operator.Apply].
func (o Operator) Adjoint(weight, u *torch.Tensor) *torch.Tensor {
	return o.Layer.(graph.Affine).Adjoint(weight, u, o.In)
}

// Constrained reports whether training keeps any layer's weight within a constraint.
func (a Architecture) Constrained() bool {
	return slices.ContainsFunc(a.Params(), func(p graph.Param) bool { return p.Constraint != "" })
}
