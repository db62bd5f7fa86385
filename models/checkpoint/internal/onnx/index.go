package onnx

import (
	"slices"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/torch"
)

func concat(n *node) *value {
	all := n.allInputs()
	first := all[0]
	axis, length := axisOf(n.int("axis", 0), first.rank()), 0
	for _, x := range all {
		fits := x.dtype == first.dtype && x.rank() == first.rank() &&
			slices.Equal(with(x.shape, axis, 0), with(first.shape, axis, 0))
		require(fits, "it cannot join %v of shape %v and %v of shape %v", first.dtype, first.shape, x.dtype, x.shape)
		length += x.shape[axis]
	}
	if all = lists.Where(all, func(x *value) bool { return x.shape[axis] > 0 }); len(all) < 2 {
		return lastOr(all, first)
	}
	bases, order := n.aligned(first.rank(), all)
	shape := with(bases[0].shape, order[axis], length)
	return permuted(n.applyAs(first.dtype, "cat", shape, args{"tensors": bases, "dim": order[axis]}), order)
}

// sliced takes every step-th element from start to before end, which lie within the axis.
func (r *reader) sliced(x *value, axis, start, end, step int) *value {
	length := (max(end-start, 0) + step - 1) / step
	if length == x.shape[axis] { // A slice of everything may name the batch.
		return x
	}
	base, order := r.asPermutation(x)
	a := args{"self": base, "dim": order[axis], "start": start, "end": end, "step": step}
	return permuted(r.apply("slice.Tensor", with(base.shape, order[axis], length), a), order)
}

func slice(n *node) *value {
	x, starts, ends := n.in(0), n.intsOrInput("starts", 1), n.intsOrInput("ends", 2)
	axes, steps := n.intsOrInput("axes", 3), n.intsOrInput("steps", 4)
	if axes == nil {
		axes = span(0, len(starts))
	}
	if steps == nil {
		steps = ones(len(starts))
	}
	require(len(ends) == len(starts) && len(axes) == len(starts) && len(steps) == len(starts) &&
		!slices.Contains(steps, 0), "its starts, ends, axes and steps do not fit each other")
	for i, axis := range axesOf(axes, x.rank()) {
		length := x.shape[axis]
		step := max(min(steps[i], length+1), -length-1)
		start, end := clamped(starts[i], length, 0, length), clamped(ends[i], length, 0, length)
		if step < 0 {
			x, step = n.apply("flip", x.shape, args{"self": x, "dims": []int{axis}}), -step
			start, end = length-1-min(start, length-1), length-1-clamped(ends[i], length, -1, length-1)
		}
		x = n.sliced(x, axis, start, end, step)
	}
	return x
}

func split(n *node) *value {
	n.ignore("num_outputs")
	x, lengths, parts := n.in(0), n.intsOrInput("split", 1), len(n.outputs)
	axis := axisOf(n.int("axis", 0), x.rank())
	whole, start := x.shape[axis], 0
	if len(lengths) == 0 {
		each := (whole + parts - 1) / parts
		lengths = append(slices.Repeat([]int{each}, parts-1), whole-each*(parts-1))
	}
	require(len(lengths) == parts && slices.Min(lengths) >= 0 && slices.Max(lengths) <= whole,
		"its %d parts do not fit %v", parts, x.shape)
	for _, length := range lengths[:n.output] {
		start += length
	}
	require(start+lengths[n.output] <= whole, "its %d parts do not fit %v", parts, x.shape)
	return n.sliced(x, axis, start, start+lengths[n.output], 1)
}

// padded pads the last axes with a number. A negative amount crops.
func (r *reader) padded(x *value, begin, end []int, fill float64) *value {
	base, order := r.asPermutation(x)
	shape, amounts := slices.Clone(base.shape), make([]int, 2*x.rank())
	for i := range begin {
		axis := order[x.rank()-len(begin)+i]
		shape[axis] += begin[i] + end[i]
		copy(amounts[2*(x.rank()-1-axis):], []int{begin[i], end[i]})
	}
	if !slices.ContainsFunc(amounts, func(amount int) bool { return amount != 0 }) {
		return x
	}
	for len(amounts) > 4 && slices.Equal(amounts[len(amounts)-2:], []int{0, 0}) { // Lowering knows the short forms.
		amounts = amounts[:len(amounts)-2]
	}
	return permuted(r.apply("constant_pad_nd", shape, args{"self": base, "pad": amounts, "value": fill}), order)
}

// borders maps a mode of padding to the element that stands at a position outside an axis.
var borders = map[string]func(position, length int) int{
	"edge": func(position, length int) int { return max(min(position, length-1), 0) },
	"wrap": wrapped,
	"reflect": func(position, length int) int {
		period := max(2*length-2, 1)
		position = wrapped(position, period)
		return min(position, period-position)
	},
}

func wrapped(position, length int) int { return (position%length + length) % length }

func pad(n *node) *value {
	x, amounts, axes := n.in(0), n.intsOrInput("pads", 1), n.intsOrInput("axes", 3)
	if axes == nil {
		axes = span(0, x.rank())
	}
	tooLarge := func(amount int) bool { return amount < -maxWindow || amount > maxWindow }
	require(len(amounts) == 2*len(axes) && !slices.ContainsFunc(amounts, tooLarge), "its pads do not fit %v", x.shape)
	begin, end := make([]int, x.rank()), make([]int, x.rank())
	for i, axis := range axesOf(axes, x.rank()) {
		begin[axis], end[axis] = amounts[i], amounts[len(axes)+i]
	}
	mode, fill := n.text("mode", "constant"), n.floatOrInput("value", 2, 0)
	if mode == "constant" {
		return n.padded(x, begin, end, fill)
	}
	border := borders[mode]
	n.supports(border != nil && x.size() > 0 && slices.Min(append(amounts, 0)) == 0, "this padding by %.20q", mode)
	for axis, length := range x.shape {
		n.charge([]int{begin[axis] + length + end[axis]}, torch.Int64)
		positions := span(-begin[axis], length+end[axis])
		x = n.selected(x, axis, lists.Each(positions, func(position int) int { return border(position, length) }))
	}
	return x
}

// selected takes the elements at some positions of an axis.
func (r *reader) selected(x *value, axis int, positions []int) *value {
	if len(positions) == x.shape[axis] && slices.Equal(positions, span(0, len(positions))) {
		return x
	}
	a := args{"self": x, "dim": axis, "index": intConstant(positions, len(positions))}
	return r.apply("index_select", with(x.shape, axis, len(positions)), a)
}

func gather(n *node) *value {
	x, indices := n.in(0), n.cast(n.in(1), torch.Int64)
	axis := axisOf(n.int("axis", 0), x.rank())
	shape := slices.Concat(x.shape[:axis], indices.shape, x.shape[axis+1:])
	if indices.rank() == 0 && indices.isConstant() {
		return n.apply("select.int", shape, args{"self": x, "dim": axis, "index": item[int](n.reader, indices)})
	}
	if indices.isConstant() && indices.size() == x.shape[axis] &&
		slices.Equal(elements[int](n.reader, indices), span(0, indices.size())) {
		return x.reshaped(shape...) // PyTorch writes as_strided in this way, with the batch size in the indices.
	}
	return n.apply("index.Tensor", shape, args{"self": x, "indices": append(make([]*value, axis), indices)})
}

// coordinates returns the indices of GatherND or ScatterND as a tensor for each axis, and the shape that they select.
func (n *node) coordinates() (all []*value, selected []int) {
	x, indices := n.in(0), n.cast(n.in(1), torch.Int64)
	axes, last := lastOr(indices.shape, 0), indices.rank()-1
	require(axes > 0 && axes <= x.rank(), "its indices of shape %v do not fit %v", indices.shape, x.shape)
	for axis := range axes {
		a := args{"self": indices, "dim": last, "index": axis}
		all = append(all, n.apply("select.int", indices.shape[:last], a))
	}
	return all, slices.Concat(indices.shape[:last], x.shape[axes:])
}

func gatherND(n *node) *value {
	n.supports(!n.flag("batch_dims", false), "batch_dims")
	indices, shape := n.coordinates()
	return n.apply("index.Tensor", shape, args{"self": n.in(0), "indices": indices})
}

func scatterND(n *node) *value {
	n.supports(n.text("reduction", "none") == "none", "a reduction")
	indices, shape := n.coordinates()
	a := args{"self": n.in(0), "indices": indices, "values": n.in(2).reshaped(shape...)}
	return n.apply("index_put", n.in(0).shape, a)
}
