package onnx

import (
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/number"
)

func gemm(n *node) *value {
	operand := func(i int, transposes string) *value {
		v := n.in(i)
		require(v.rank() == 2, "its input of shape %v is no matrix", v.shape)
		if n.flag(transposes, false) {
			return n.transposed(v, 1, 0)
		}
		return v
	}
	y, beta := n.scaled(n.multiply(operand(0, "transA"), operand(1, "transB")), n.float("alpha", 1)), n.float("beta", 1)
	if bias := n.optional(2); bias != nil && beta != 0 {
		return n.binary(add, y, n.scaled(bias, beta))
	}
	return y
}

func matMul(n *node) *value { return n.multiply(n.in(0), n.in(1)) }

// multiply is NumPy's matmul.
func (r *reader) multiply(x, y *value) *value {
	require(x.rank() > 0 && y.rank() > 0 && x.dtype == y.dtype && x.shape[x.rank()-1] == y.shape[max(y.rank()-2, 0)],
		"it cannot multiply %v of shape %v by %v of shape %v", x.dtype, x.shape, y.dtype, y.shape)
	if y.rank() == 2 && y.isConstant() && !x.isConstant() {
		return r.linear(x, r.transposed(y, 1, 0))
	}
	shape := broadcast(x.shape[:max(x.rank()-2, 0)], y.shape[:max(y.rank()-2, 0)])
	if x.rank() > 1 {
		shape = append(shape, x.shape[x.rank()-2])
	}
	if y.rank() > 1 {
		shape = append(shape, y.shape[y.rank()-1])
	}
	return r.apply("matmul", shape, args{"self": x, "other": y})
}

// linear applies a weight of PyTorch's shape. Where x flattens a permuted base, as it does after TensorFlow's
// convolutions, the weight's columns are permuted instead.
func (r *reader) linear(x, weight *value) *value {
	outputs, inputs := weight.shape[0], weight.shape[1]
	shape := with(x.shape, x.rank()-1, outputs)
	base, order := x.parts()
	if base.rank() < 2 || order[0] != 0 || base.shape[0]*inputs != x.size() || x.size() == 0 {
		return r.apply("linear", shape, args{"input": x, "weight": weight})
	}
	if !slices.IsSorted(order) {
		columns := weight.reshaped(with(number.At(base.shape, order), 0, outputs)...)
		weight = r.transposed(columns, inverse(order)...).reshaped(outputs, inputs)
	}
	a := args{"input": base.reshaped(base.shape[0], inputs), "weight": weight}
	return r.apply("linear", []int{base.shape[0], outputs}, a).reshaped(shape...)
}

func einsum(n *node) *value {
	equation, operands := strings.ReplaceAll(n.text("equation", ""), " ", ""), n.allInputs()
	inputs, output, explicit := strings.Cut(equation, "->")
	n.supports(explicit && !strings.Contains(equation, "."), "an equation with an ellipsis or with no output")
	terms, lengths := strings.Split(inputs, ","), map[byte]int{}
	require(len(terms) == len(operands), "its equation %.40q is not of %d tensors", equation, len(operands))
	for i, term := range terms {
		require(len(term) == operands[i].rank(), "its equation %.40q does not fit %v", equation, operands[i].shape)
		for axis, length := range operands[i].shape {
			lengths[term[axis]] = max(lengths[term[axis]], length)
		}
	}
	var shape []int
	for _, letter := range []byte(output) {
		shape = append(shape, lengths[letter])
	}
	return n.applyAs(operands[0].dtype, "einsum", shape, args{"equation": equation, "tensors": operands})
}
