package pt2

// A with statement of torch.autocast or torch.no_grad is a node that holds a graph.
const (
	autocast     = "torch.ops.higher_order.wrap_with_autocast"
	gradientMode = "torch.ops.higher_order.wrap_with_set_grad_enabled"
)

// readBlock reads such a graph in its node's place. Precision is advgap's to choose, so autocast changes nothing.
func (r *reader) readBlock(n node) {
	var block *graph
	var operands []argument
	for _, input := range n.Inputs {
		if block != nil {
			operands = append(operands, input.Arg)
		} else if input.Arg.Block != nil {
			block = &input.Arg.Block.Graph
		}
	}
	if block == nil || len(operands) != len(block.Inputs) {
		r.failf("its program is damaged: a block in %q lacks its inputs", r.module)
		return
	}
	inner := map[string]*value{}
	for i, operand := range operands {
		if formal := block.Inputs[i].Tensor; formal != nil && operand.Tensor != nil {
			inner[formal.Name] = r.values[operand.Tensor.Name]
		}
	}
	values, outer, around := r.values, r.outer, r.GraphModule.Graph
	r.values, r.outer, r.GraphModule.Graph = inner, r.module, *block
	r.readNodes()
	results, names := tensorsOf(block.Outputs), tensorsOf(n.Outputs)
	stopsGradient := n.Target == gradientMode && n.Inputs[0].Arg.Bool != nil && !*n.Inputs[0].Arg.Bool
	for i := range min(len(results), len(names)) {
		v := inner[results[i].Name]
		if ref := r.read(results[i].Name); stopsGradient && r.err == nil {
			v = &value{ref: r.step("detach", v.shape, args{"self": {Tensor: ref}}), shape: v.shape, memory: &memory{}}
		}
		values[names[i].Name] = v
	}
	r.values, r.outer, r.GraphModule.Graph = values, outer, around
}

func tensorsOf(arguments []argument) (all []named) {
	for _, a := range arguments {
		all = append(all, a.tensors()...)
	}
	return all
}
