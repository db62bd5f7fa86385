package onnx

import (
	"slices"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
)

const sum, product, euclidean = "sum.dim_IntList", "prod.dim_int", "linalg_vector_norm"

// reduced applies a reduction along some axes, which stay with a length of 1.
func (r *reader) reduced(op string, x *value, axes []int) *value {
	if len(axes) == 0 {
		return x
	}
	base, order := r.asPermutation(x)
	dims, shape := slices.Sorted(slices.Values(number.At(order, axes))), base.shape
	for _, dim := range dims {
		if shape = with(shape, dim, 1); op == product { // It takes one axis at a time.
			base = r.apply(op, shape, args{"self": base, "dim": dim, "keepdim": true})
		}
	}
	if op != product {
		base = r.apply(op, shape, args{"self": base, "dim": dims, "keepdim": true})
	}
	return permuted(base, order)
}

func (n *node) reduce(op string, x *value) *value {
	axes, noop := axesOf(n.intsOrInput("axes", 1), x.rank()), n.flag("noop_with_empty_axes", false)
	if len(axes) == 0 && !noop {
		axes = span(0, x.rank())
	}
	if len(axes) == 0 && op == euclidean {
		x = n.each("abs", x, nil)
	}
	if x = n.reduced(op, x, axes); n.flag("keepdims", true) {
		return x
	}
	return x.without(axes)
}

// without drops some axes of length 1.
func (v *value) without(axes []int) *value {
	kept := lists.Where(span(0, v.rank()), func(axis int) bool { return !slices.Contains(axes, axis) })
	return v.reshaped(number.At(v.shape, kept)...)
}

func reduction(op string) translation { return func(n *node) *value { return n.reduce(op, n.in(0)) } }

func sumOf(op string) translation {
	return func(n *node) *value { return n.reduce(sum, n.each(op, n.in(0), nil)) }
}

func globalPool(op string) translation {
	return func(n *node) *value { return n.reduced(op, n.in(0), span(2, n.in(0).rank())) }
}

func cumSum(n *node) *value {
	x := n.in(0)
	n.supports(!n.flag("exclusive", false) && !n.flag("reverse", false), "an exclusive or reversed sum")
	return n.apply("cumsum", x.shape, args{"self": x, "dim": axisOf(item[int](n.reader, n.in(1)), x.rank())})
}
