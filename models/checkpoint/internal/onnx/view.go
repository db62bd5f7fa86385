package onnx

import (
	"slices"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/torchfile"
)

// A reshape or a transposition adds no step until something needs its result. Most operators can work on the view's
// base instead. So TensorFlow's changes between channels-last and channels-first cancel, and leave plain layers.

// span lists the integers from start to before end.
func span(start, end int) []int {
	all := []int{}
	for i := start; i < end; i++ {
		all = append(all, i)
	}
	return all
}

func ones(n int) []int { return slices.Repeat([]int{1}, n) }

// with returns a shape that has another length along one axis.
func with(shape []int, axis, length int) []int {
	shape = slices.Clone(shape)
	shape[axis] = length
	return shape
}

// parts returns a view's base and order. Any other value is its own base.
func (v *value) parts() (base *value, order []int) {
	if v.base == nil {
		return v, span(0, v.rank())
	}
	return v.base, v.order
}

// over takes the same view of another base of the same shape.
func (v *value) over(base *value) *value {
	if v.base == nil {
		return base
	}
	return &value{shape: v.shape, dtype: base.dtype, base: base, order: v.order}
}

func permuted(base *value, order []int) *value {
	return &value{shape: number.At(base.shape, order), dtype: base.dtype, base: base, order: order}
}

func (v *value) reshaped(shape ...int) *value {
	checkShape(shape)
	require(number.Product(shape) == v.size(), "it cannot give a tensor of shape %v the shape %v", v.shape, shape)
	view := permuted(v.parts())
	view.shape = shape
	return view
}

// withRank puts axes of length 1 before a value's own, as broadcasting does.
func (v *value) withRank(rank int) *value {
	return v.reshaped(append(ones(rank-v.rank()), v.shape...)...)
}

// onlyPermutes reports whether each of a value's axes is one of its base's.
func (v *value) onlyPermutes() bool { return slices.Equal(permuted(v.parts()).shape, v.shape) }

// asPermutation returns a base and an order that make a value with no reshape.
func (r *reader) asPermutation(v *value) (base *value, order []int) {
	if !v.onlyPermutes() {
		v = r.computed(v)
	}
	return v.parts()
}

func (r *reader) transposed(v *value, order ...int) *value {
	require(slices.Equal(slices.Sorted(slices.Values(order)), span(0, v.rank())),
		"%v is no order of the axes of %v", order[:min(len(order), maxDims)], v.shape)
	if !v.onlyPermutes() && keepsElements(v.shape, order) {
		return v.reshaped(number.At(v.shape, order)...)
	}
	base, earlier := r.asPermutation(v)
	return permuted(base, number.At(earlier, order))
}

// keepsElements reports whether an order moves only axes of length 1, and not the first, which may be a batch of one.
func keepsElements(shape, order []int) bool {
	return slices.IsSorted(lists.Where(order, func(axis int) bool { return shape[axis] != 1 })) &&
		(len(order) == 0 || order[0] == 0)
}

// inverse is the order that undoes another.
func inverse(order []int) []int {
	return lists.Each(span(0, len(order)), func(axis int) int { return slices.Index(order, axis) })
}

// baseAxis returns the axis of the base that one of a value's is, or −1 if it is only a part of one, or several.
func (v *value) baseAxis(axis int) int {
	base, order := v.parts()
	before := 1
	for _, own := range order {
		if base.shape[own] == v.shape[axis] && before == number.Product(v.shape[:axis]) {
			return own
		}
		before *= base.shape[own]
	}
	return -1
}

// computed returns a value as one that is no view.
func (r *reader) computed(v *value) *value {
	if v.base == nil {
		return v
	}
	if v.made != nil {
		return v.made
	}
	x := v.base
	if !slices.IsSorted(v.order) && (v.onlyPermutes() || !keepsElements(x.shape, v.order)) {
		x = r.permute(x, v.order)
	}
	switch {
	case slices.Equal(x.shape, v.shape):
	case x.isConstant():
		raw := x.tensor.Raw()
		raw.Shape = v.shape
		x = constant(x.tensor.Key, raw)
	default:
		x = r.apply("reshape", v.shape, args{"self": x})
	}
	v.made = x
	return x
}

// permute gives a constant new strides, so that describing a model reads no weights.
func (r *reader) permute(x *value, order []int) *value {
	shape := number.At(x.shape, order)
	if !x.isConstant() {
		return r.apply("permute", shape, args{"self": x, "dims": order})
	}
	r.charge(shape, x.dtype)
	strides := lists.Each(order, func(axis int) int { return number.Product(x.shape[axis+1:]) })
	t := torchfile.Tensor{Key: x.tensor.Key, DType: x.dtype, Shape: shape}
	t, _ = t.Over(x.tensor.Raw().Bytes, 0, strides) // They reach the same elements.
	return &value{shape: shape, dtype: x.dtype, tensor: &t}
}

// aligned returns the bases of some values with a common order, which a result computed from them has too.
func (r *reader) aligned(rank int, values []*value) (bases []*value, order []int) {
	for _, v := range values {
		_, own := v.parts()
		if v.isConstant() {
			continue
		}
		if !v.onlyPermutes() || v.rank() != rank || order != nil && !slices.Equal(order, own) {
			return values, span(0, rank)
		}
		order = own
	}
	if slices.IsSorted(order) {
		return values, span(0, rank)
	}
	return lists.Each(values, func(v *value) *value { return r.transposed(v.withRank(rank), inverse(order)...) }), order
}
