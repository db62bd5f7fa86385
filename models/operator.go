package models

import "github.com/advgap/advgap/torch"

// An Operator is a conv or linear layer, less its bias, as a linear map on
// inputs of the size that the layer really sees.
type Operator struct {
	Name  string // the state_dict key less ".weight"
	Layer Layer  // a Conv or a Linear
	In    []int
}

// Operators lists the conv and linear layers in order.
func (a Architecture) Operators() (operators []Operator) {
	a.Walk(func(layer Layer, in []int) {
		if name, biased := withBias(layer); biased != nil {
			operators = append(operators, Operator{Name: name, Layer: layer, In: in})
		}
	})
	return operators
}

// Domain is the shape of one input.
func (o Operator) Domain() []int { return o.In }

// Apply maps a batch of inputs, with the given weight.
func (o Operator) Apply(weight, v *torch.Tensor) *torch.Tensor {
	if c, ok := o.Layer.(Conv); ok {
		return v.Conv2d(weight, nil, c.Stride, c.Padding, 1)
	}
	return v.Linear(weight, nil)
}

// Adjoint is the transpose of [Operator.Apply].
func (o Operator) Adjoint(weight, u *torch.Tensor) *torch.Tensor {
	if c, ok := o.Layer.(Conv); ok {
		leftOver := func(length int) int { return (length + 2*c.Padding - c.Kernel) % c.Stride }
		return u.ConvTranspose2d(weight, c.Stride, c.Padding, []int{leftOver(o.In[1]), leftOver(o.In[2])})
	}
	return u.MatMul(weight)
}
