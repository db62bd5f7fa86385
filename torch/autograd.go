package torch

// #include "native.h"
import "C"

import "unsafe"

// Variable returns t's values as a new leaf that [Grad] can differentiate by.
func (t *Tensor) Variable() *Tensor {
	leaf := t.Detach()
	check("variable", C.advgap_require_grad(leaf.handle))
	return leaf
}

// Detach returns t's values without their history.
func (t *Tensor) Detach() *Tensor { return t.op("detach") }

// Grad returns the gradient of a scalar by each variable, zero where it does
// not depend on one. It uses up the scalar's history.
func Grad(scalar *Tensor, variables ...*Tensor) []*Tensor {
	return grad(scalar, false, false, variables)
}

// DifferentiableGrad is [Grad] that keeps the scalar's history and gives the gradients theirs, for second derivatives.
func DifferentiableGrad(scalar *Tensor, variables ...*Tensor) []*Tensor {
	return grad(scalar, true, true, variables)
}

// RetainedGrad is [Grad] that keeps the scalar's history, for further gradients of the same forward pass.
func RetainedGrad(scalar *Tensor, variables ...*Tensor) []*Tensor {
	return grad(scalar, true, false, variables)
}

// RequiresGrad reports whether t is computed from a [Tensor.Variable].
func (t *Tensor) RequiresGrad() bool { return C.advgap_requires_grad(t.live("requires grad")) != 0 }

func grad(scalar *Tensor, retain, differentiable bool, variables []*Tensor) []*Tensor {
	output := scalar.live("grad")
	inputs := make([]C.advgap_handle, len(variables))
	for i, v := range variables {
		inputs[i] = v.live("grad")
	}
	handles := make([]C.advgap_handle, len(variables))
	check("grad", C.advgap_grad(output, unsafe.SliceData(inputs), C.int64_t(len(inputs)),
		C.int(boolWord(retain)), C.int(boolWord(differentiable)), unsafe.SliceData(handles)))
	gradients := make([]*Tensor, len(handles))
	for i, handle := range handles {
		gradients[i] = scalar.session.adopt(handle)
	}
	return gradients
}
