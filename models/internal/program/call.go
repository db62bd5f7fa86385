package program

import (
	"cmp"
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
}

// faster maps an operator to one of ours that takes the same arguments.
var faster = map[string]string{"linear": "advgap::linear"}

type operand struct {
	Ref
	recorded []int // its shape
	batched  bool
}

func (c *call) forward(w graph.Weights, mode graph.Mode, in ...*torch.Tensor) *torch.Tensor {
	change := c.batchChange(in)
	tensor := func(key string, r Ref) *torch.Tensor {
		i := slices.IndexFunc(c.operands, func(o operand) bool { return o.Ref == r })
		switch {
		case r == Ref{}:
			return nil
		case i >= 0 && (c.operands[i].batched || key == "weight" || key == "bias"):
			return in[i]
		case i >= 0:
			return change.spread(in[i])
		case key == "tensors":
			return change.spread(w[r.Key])
		}
		return w[r.Key]
	}
	args := map[string]any{}
	for key, a := range c.Args {
		args[key] = a.value(func(r Ref) *torch.Tensor { return tensor(key, r) })
	}
	c.adjust(args, change, mode)
	results := in[0].Session().CallNamed(cmp.Or(faster[c.Name()], c.Op), args)
	if c.Result >= len(results) || results[c.Result] == nil {
		panic(&torch.Error{Op: c.Op, Message: "it has no such result"})
	}
	return results[c.Result]
}

// adjust mends the arguments that hold the recorded batch or the recorded mode.
func (c *call) adjust(args map[string]any, change batchChange, mode graph.Mode) {
	switch c.Name() {
	case "reshape":
		args["shape"] = change.reshaped(c.Shape)
	case "expand":
		args["size"] = change.expanded(c.Shape)
	case "dropout", "feature_dropout":
		args["train"] = false // libtorch would draw from its own generator, which no seed here reaches.
	case "scaled_dot_product_attention":
		args["dropout_p"] = 0.0
	case "batch_norm":
		args["training"] = mode == graph.Training || !c.has("running_mean")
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
