package pt2

import (
	"cmp"
	"slices"
	"strings"

	"github.com/advgap/advgap/models/internal/program"
)

// A with statement of torch.autocast or torch.no_grad is a node that holds a graph.
const (
	autocastBlock = "torch.ops.higher_order.wrap_with_autocast"
	gradientBlock = "torch.ops.higher_order.wrap_with_set_grad_enabled"
)

// A scope is the graph that is being read: the model's, or a block's.
type scope struct {
	graph
	variables        map[string]*variable // by their names in the archive
	outer            string               // the module that holds the block
	noGrad, autocast bool
}

// readBlock reads a block's graph in its node's place.
func (r *reader) readBlock(n node) {
	var block *graph
	var operands []argument
	var enabled *bool
	for _, input := range n.Inputs {
		switch {
		case block != nil:
			operands = append(operands, input.Arg)
		case input.Arg.Block != nil:
			block = &input.Arg.Block.Graph
		case enabled == nil:
			enabled = input.Arg.Bool
		}
	}
	if block == nil || enabled == nil || len(operands) != len(block.Inputs) {
		r.failf("its program is damaged: a block in %q lacks its inputs", r.module)
		return
	}
	around, inner := r.scope, scope{*block, map[string]*variable{}, r.module, r.noGrad, r.autocast}
	for i, operand := range operands {
		if formal := block.Inputs[i].Tensor; formal != nil && operand.Tensor != nil {
			inner.variables[formal.Name] = r.variable(operand.Tensor.Name)
		}
	}
	if n.Target == gradientBlock {
		inner.noGrad = !*enabled
	} else {
		inner.autocast = *enabled
	}
	r.scope = inner
	r.readNodes()
	for i := range min(len(block.Outputs), len(n.Outputs)) {
		if result, name := block.Outputs[i].Tensor, n.Outputs[i].Tensor; result != nil && name != nil {
			around.variables[name.Name] = r.variable(result.Name)
		}
	}
	r.scope = around
}

// narrowed lists the operators whose inputs autocast rounds to 16 bits.
var narrowed = strings.Fields(`conv1d conv2d conv3d convolution conv_transpose2d linear matmul mm mv bmm addmm baddbmm einsum tensordot
	prelu scaled_dot_product_attention`)

// autocasted casts a step's inputs as autocast did. The archive shows only the type of the result.
func (r *reader) autocasted(s program.Step) program.Step {
	if !slices.Contains(narrowed, s.Name()) && s.Type != program.Float32 || s.Name() == "to" || s.Name() == "type_as" {
		return s
	}
	casts := map[program.Ref]program.Ref{}
	for _, ref := range s.Refs() {
		if kind := r.typeOf(ref); kind.IsHalf() || kind == program.Float32 && s.Type.IsHalf() {
			casts[ref] = r.cast(ref, s.Type)
		}
	}
	return s.Rewired(func(ref program.Ref) program.Ref { return cmp.Or(casts[ref], ref) })
}
