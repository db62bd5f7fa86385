package graph

import "github.com/advgap/advgap/torch"

// A Foreign operator is one of an imported program's that no [Layer] stands for.
// It can be run and differentiated, and analyses have no rule for it, unless they need only its Lipschitz constant.
type Foreign struct {
	Name   string  // libtorch's, such as "softmax"
	Module string  // the PyTorch module that called it
	Params []Param // the weights that it reads

	// Constant says that its result does not depend on the images, though it has inputs.
	Constant bool
	// Lipschitz is a proven constant in L2 of an operator with one input, or 0 if none is known.
	Lipschitz float64
	// Activation is "hardswish" or "relu6" if the operator applies that to its one input, in float32.
	Activation string
	// Random is the node that draws random numbers at inference, if this operator does: its own, or one inside it.
	Random *Node

	Forward func(w Weights, mode Mode, in ...*torch.Tensor) *torch.Tensor
	// Python returns its PyTorch expression, given the variables that hold its inputs and their shapes in a pass.
	// The expression serves any batch if that pass was on another number of images than the program was recorded on.
	Python func(in []string, shapes [][]int) (string, error)
}

// Kind implements [Op].
func (f *Foreign) Kind() string { return "aten." + f.Name }

func (f *Foreign) name() string         { return f.Module }
func (f *Foreign) params([]int) []Param { return f.Params }

// A foreign operator is handed fp32 in place of bf16, since its weights and constants stay in that.
func (f *Foreign) join(p pass, in []*torch.Tensor) *torch.Tensor {
	for i, x := range in {
		if x.DType() == torch.BFloat16 {
			in[i] = x.To(torch.Float32)
		}
	}
	return f.Forward(p.weights, p.mode, in...)
}

// Draw returns the first node that draws random numbers at inference, or nil.
func (g *Graph) Draw() *Node {
	for _, n := range g.Nodes {
		if op, foreign := n.Op.(*Foreign); foreign && op.Random != nil {
			return op.Random
		}
	}
	return nil
}

// Call adds a node that applies a foreign operator to one or more earlier ones.
func (g *Graph) Call(op *Foreign, shape []int, inputs ...*Node) (*Node, error) {
	return g.append(op, shape, inputs...)
}
