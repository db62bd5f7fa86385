package program

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

// A call is a step as libtorch runs it.
type call struct {
	Step
	batch    int       // the number of images that it was recorded on
	operands []operand // the results of other steps that it reads, in the order of its node's inputs

	noise     noise
	eachImage bool // whether it draws for each image, though no operand shows their number
}

// faster maps an operator to one of ours that takes the same arguments.
var faster = map[string]string{"linear": "advgap::linear"}

type operand struct {
	Ref
	recorded []int // its shape
	kind     Type
	batched  bool
	random   bool
}

// operand is the place of a step's result among the inputs, or −1 for a stored tensor.
func (c *call) operand(r Ref) int {
	return slices.IndexFunc(c.operands, func(o operand) bool { return o.Ref == r })
}

// mayRepeat reports whether an argument is a constant that the export may have repeated for each image.
func (c *call) mayRepeat(key string, r Ref) bool {
	if i := c.operand(r); i >= 0 {
		return !c.operands[i].batched && !c.operands[i].random && key != "weight" && key != "bias"
	}
	return key == "tensors"
}

func (c *call) forward(w graph.Weights, mode graph.Mode, in ...*torch.Tensor) *torch.Tensor {
	change := c.batchChange(func(i int) []int { return in[i].Shape() })
	for i, o := range c.operands {
		if o.kind == BFloat16 { // A foreign operator is handed these in float32, which holds them exactly.
			in[i] = in[i].To(torch.BFloat16)
		}
		if c.Type.IsHalf() && o.Ref == c.Args["input"].Tensor { // PyTorch's kernels round differently for each layout.
			in[i] = in[i].Session().Call("contiguous", in[i])[0]
		}
	}
	tensor := func(key string, r Ref) *torch.Tensor {
		if r == (Ref{}) {
			return nil
		}
		t := w[r.Key]
		if i := c.operand(r); i >= 0 {
			t = in[i]
		}
		if c.mayRepeat(key, r) {
			return change.spread(t)
		}
		return t
	}
	if c.Op == StraightThrough {
		return straightThrough(tensor("self", c.Args["self"].Tensor), tensor("other", c.Args["other"].Tensor))
	}
	op, args := c.Op, map[string]any{}
	for key, a := range c.Args {
		args[key] = a.value(func(r Ref) *torch.Tensor { return tensor(key, r) })
	}
	if c.IsRandom() {
		return c.draw(args, change, in)
	}
	c.adjust(args, change, mode)
	if c.Type == Float32 {
		op = cmp.Or(faster[c.Name()], op)
	}
	results := in[0].Session().CallNamed(op, args)
	if c.Result >= len(results) || results[c.Result] == nil {
		panic(&torch.Error{Op: c.Op, Message: "it has no such result"})
	}
	if got := results[c.Result].DType(); c.Type.IsHalf() && Type(got.String()) != c.Type {
		panic(&torch.Error{Op: c.Op, Message: fmt.Sprintf("it gives %v here, and gave %s in PyTorch", got, c.Type)})
	}
	if c.lacksDerivative() {
		return results[c.Result].Detach()
	}
	return results[c.Result]
}

// lacksDerivative reports whether libtorch has no derivative for the operator, not even 0.
func (s Step) lacksDerivative() bool { return s.Name() == "floor_divide" || s.Name() == "heaviside" }

// straightThrough copies values over a tensor's, out of autograd's sight.
func straightThrough(history, values *torch.Tensor) *torch.Tensor {
	s := history.Session()
	result := s.Call("clone", history)[0]
	s.Call("copy_", result.Detach(), values.Detach())
	return result
}

// adjust fixes the arguments that hold the recorded batch or the recorded mode.
func (c *call) adjust(args map[string]any, change batchChange, mode graph.Mode) {
	switch c.Name() {
	case "reshape":
		args["shape"] = change.reshaped(c.Shape)
	case "expand":
		args["size"] = change.expanded(c.Shape)
	case "batch_norm": // Training could not update statistics that a step has cast.
		args["training"] = mode == graph.Training && c.Args["running_mean"].Tensor.Key != "" || !c.has("running_mean")
	}
}

func (a Arg) value(tensor func(Ref) *torch.Tensor) any {
	switch {
	case a.Tensors != nil:
		list := make([]*torch.Tensor, len(a.Tensors))
		for i, r := range a.Tensors {
			list[i] = tensor(r)
		}
		return list
	case a.Floats != nil:
		return number.Convert[float64](a.Floats)
	case a.Ints != nil:
		return a.Ints
	case a.Int != nil:
		return *a.Int
	case a.Float != nil:
		return float64(*a.Float)
	case a.Bool != nil:
		return *a.Bool
	case a.Text != nil:
		return *a.Text
	}
	return tensor(a.Tensor)
}
