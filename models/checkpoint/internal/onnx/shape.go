package onnx

import (
	"slices"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
)

// clamped counts a position from the front, and keeps it within limits.
func clamped(position, length, least, most int) int {
	if position < 0 {
		position += length
	}
	return max(min(position, most), least)
}

func shapeNode(n *node) *value {
	x := n.in(0)
	start := clamped(n.int("start", 0), x.rank(), 0, x.rank())
	end := clamped(n.int("end", x.rank()), x.rank(), start, x.rank())
	return intConstant(x.shape[start:end], end-start)
}

func size(n *node) *value { return intConstant([]int{n.in(0).size()}) }

func reshape(n *node) *value {
	x, shape, allowZero := n.in(0), elements[int](n.reader, n.in(1)), n.flag("allowzero", false)
	for i := range min(len(shape), x.rank()) {
		if shape[i] == 0 && !allowZero {
			shape[i] = x.shape[i]
		}
	}
	if open := slices.Index(shape, -1); open >= 0 {
		checkShape(with(shape, open, 1))
		shape[open] = x.size() / max(-number.Product(shape), 1)
	}
	return x.reshaped(shape...)
}

func flatten(n *node) *value {
	x, axis := n.in(0), n.int("axis", 1)
	if axis != x.rank() {
		axis = axisOf(axis, x.rank())
	}
	return x.reshaped(number.Product(x.shape[:axis]), number.Product(x.shape[axis:]))
}

func squeeze(n *node) *value {
	x := n.in(0)
	axes := axesOf(n.intsOrInput("axes", 1), x.rank())
	if len(axes) == 0 {
		axes = lists.Where(span(0, x.rank()), func(axis int) bool { return x.shape[axis] == 1 })
	}
	if _, order := x.parts(); slices.Equal(axes, []int{0}) && x.shape[0] == 1 && x.onlyPermutes() && order[0] != 0 {
		// The batch is on a later axis, as after unbind, and a reshape would leave open on which.
		return n.apply("select.int", x.shape[1:], args{"self": x, "dim": 0, "index": 0})
	}
	return x.without(axes)
}

func unsqueeze(n *node) *value {
	x, axes := n.in(0), n.intsOrInput("axes", 1)
	for _, axis := range slices.Sorted(slices.Values(axesOf(axes, x.rank()+len(axes)))) {
		shape := slices.Insert(slices.Clone(x.shape), axis, 1)
		if axis == 0 && x.rank() > 0 && x.shape[0] == 1 && !x.isConstant() {
			// A reshape would take the new axis for the batch.
			x = n.apply("unsqueeze", shape, args{"self": x, "dim": 0})
		} else {
			x = x.reshaped(shape...)
		}
	}
	return x
}

func transpose(n *node) *value {
	reversed := span(0, n.in(0).rank())
	slices.Reverse(reversed)
	return n.transposed(n.in(0), n.ints("perm", reversed)...)
}

func (r *reader) expanded(x *value, shape []int) *value {
	checkShape(shape)
	if shape = broadcast(x.shape, shape); slices.Equal(shape, x.shape) {
		return x
	}
	return r.apply("expand", shape, args{"self": x})
}

func expand(n *node) *value { return n.expanded(n.in(0), elements[int](n.reader, n.in(1))) }

func tile(n *node) *value {
	x, repeats := n.in(0), elements[int](n.reader, n.in(1))
	require(len(repeats) == x.rank(), "it has %d repeats for %v", len(repeats), x.shape)
	shape := lists.Each(span(0, x.rank()), func(i int) int {
		return int(min(float64(x.shape[i])*float64(repeats[i]), 2*maxValues))
	})
	return n.apply("repeat", shape, args{"self": x, "repeats": repeats})
}

// blocks returns the sizes of the images, and the side of a block.
func (n *node) blocks() (batch, channels, height, width, side int) {
	s, side := n.in(0).shape, n.int("blocksize", 0)
	require(len(s) == 4 && side > 0 && side <= maxWindow, "blocks of %d do not fit %v", side, s)
	return s[0], s[1], s[2], s[3], side
}

func depthToSpace(n *node) *value {
	batch, c, h, w, side := n.blocks()
	c /= side * side
	x, order := n.in(0).reshaped(batch, side, side, c, h, w), []int{0, 3, 4, 1, 5, 2}
	if n.text("mode", "DCR") == "CRD" {
		x, order = x.reshaped(batch, c, side, side, h, w), []int{0, 1, 4, 2, 5, 3}
	}
	return n.transposed(x, order...).reshaped(batch, c, h*side, w*side)
}

func spaceToDepth(n *node) *value {
	batch, c, h, w, side := n.blocks()
	x := n.in(0).reshaped(batch, c, h/side, side, w/side, side)
	return n.transposed(x, 0, 3, 5, 1, 2, 4).reshaped(batch, c*side*side, h/side, w/side)
}
