package graph

import (
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

// Weights is a state dict: tensors under their PyTorch names.
type Weights map[string]*torch.Tensor

// A Param is one entry of a state dict.
type Param struct {
	Key     string
	Shape   []int
	Trained bool // false for running statistics

	Exact    bool // whether it is a constant that may hold whole numbers or infinities
	Double   bool // whether it is held in float64
	Unlisted bool // whether PyTorch leaves it out of the state dict

	FanIn int     // of a conv or linear layer, whose entries start at random
	Start float64 // the value at which any other starts

	Constraint Constraint // of a weight
}

// A weighted layer has entries in the state dict.
type weighted interface {
	name() string
	params(in []int) []Param
}

// Name is the node's PyTorch module, or "" if it has no weights.
func (n *Node) Name() string {
	if w, ok := n.Op.(weighted); ok {
		return w.name()
	}
	return ""
}

// Params lists the node's entries in the state dict, without PyTorch's num_batches_tracked.
func (n *Node) Params() []Param {
	if w, ok := n.Op.(weighted); ok {
		return w.params(n.Inputs[0].Shape)
	}
	return nil
}

// An Affine layer is a linear map that its weight defines, and perhaps a bias: a [Conv] or a [Linear].
type Affine interface {
	Layer
	// Apply maps a batch by the linear part, with the given weight.
	Apply(weight, x *torch.Tensor) *torch.Tensor
	// Adjoint is the transpose of Apply on inputs of the shape in.
	Adjoint(weight, y *torch.Tensor, in []int) *torch.Tensor
	withBias() Affine
}

// Matrix returns the conv or linear layer whose weights the node has, or nil.
func (n *Node) Matrix() Affine {
	if c, ok := n.Op.(CPL); ok {
		return c.inner(n.Shape)
	}
	layer, _ := n.Op.(Affine)
	return layer
}

// multiply applies a conv or linear layer to its input and further operands, which
// may be nil. Hardware with bf16 sums their products in fp32 and then rounds.
// Without it libtorch is many times slower, so there the same is done by hand.
func multiply(layer func(...*torch.Tensor) *torch.Tensor, operands ...*torch.Tensor) *torch.Tensor {
	if weight := operands[1].DType(); weight == torch.BFloat16 && operands[0].DType() != weight { // A foreign operator came before.
		operands[0] = operands[0].To(weight)
	}
	if x := operands[0]; x.DType() != torch.BFloat16 || x.Session().Device().HasBFloat16() {
		return layer(operands...)
	}
	for i, operand := range operands {
		if operand != nil {
			operands[i] = operand.To(torch.Float32)
		}
	}
	return layer(operands...).To(torch.BFloat16)
}

func affineParams(name string, bias bool, c Constraint, shape ...int) []Param {
	fanIn := number.Product(shape[1:])
	params := []Param{{Key: name + ".weight", Shape: shape, Trained: true, FanIn: fanIn, Constraint: c}}
	if bias {
		params = append(params, Param{Key: name + ".bias", Shape: shape[:1], Trained: true, FanIn: fanIn})
	}
	return params
}
