package pt2

import (
	"cmp"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models/internal/program"
)

// A sharing is how an operator's result stands to its first input, in PyTorch.
type sharing int

const (
	copied sharing = iota // It has memory of its own.
	viewed                // It is another tensor on the same memory.
	itself                // It is the input.
)

// views lists the operators whose result always shares its input's memory.
var views = strings.Fields(`view _unsafe_view unflatten view_as squeeze unsqueeze permute transpose t movedim moveaxis swapaxes swapdims
	mT mH matrix_H numpy_T expand expand_as slice select narrow unfold diagonal chunk split split_with_sizes tensor_split unbind
	alias detach view_as_real view_as_complex meshgrid as_strided`)

// sharingOf tells a copy from a view by the layouts that the export recorded.
func sharingOf(s program.Step, in, out layout) sharing {
	switch name := s.Name(); name {
	case "dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout":
		if !s.IsRandom() {
			return itself
		}
	case "contiguous", "to", "type_as":
		forced := *cmp.Or(s.Args["copy"].Bool, new(false))
		if !forced && in.kind == out.kind && in.device == out.device && slices.Equal(in.strides, out.strides) {
			return itself
		}
	case "flatten", "reshape", "reshape_as":
		if name == "flatten" && len(in.shape) == len(out.shape) {
			return itself
		} else if in.allowsView(out.shape) {
			return viewed
		}
	case "einsum": // With one operand and nothing to sum, it permutes or takes a diagonal.
		inputs, result, explicit := strings.Cut(*cmp.Or(s.Args["equation"].Text, new("")), "->")
		sums := strings.ContainsFunc(inputs, func(c rune) bool { return c != ' ' && !strings.ContainsRune(result, c) })
		if len(s.Args["tensors"].Tensors) == 1 && (explicit && !sums || number.Product(in.shape) == number.Product(out.shape)) {
			return viewed
		}
	default:
		if slices.Contains(views, name) {
			return viewed
		}
	}
	return copied
}

// allowsView reports whether the same memory can be seen in another shape: wherever the
// old strides have a gap between two dimensions, the new shape must have a boundary too.
func (l layout) allowsView(shape []int) bool {
	boundaries := map[int]bool{}
	for dim := range shape {
		boundaries[number.Product(shape[dim:])] = true
	}
	inner, dense := 1, 0 // the elements of the later dimensions, and the stride that would carry on from them
	for dim, length := range slices.Backward(l.shape) {
		if length == 1 {
			continue
		}
		if inner > 1 && l.strides[dim] != dense && !boundaries[inner] {
			return false
		}
		inner, dense = inner*length, l.strides[dim]*length
	}
	return true
}

// viewOf returns the view that an operator takes of base. contents is what the operator gave.
func (r *reader) viewOf(base *value, l layout, contents program.Ref) *value {
	v, old, taken := base.view(l, contents), r.current(base), r.Program.Step(contents)
	if contents == old {
		v.take = func(base program.Ref) program.Ref { return base }
		v.put = func(_, contents program.Ref) program.Ref { return contents }
		return v
	}
	v.take = func(base program.Ref) program.Ref { return r.Program.Add(taken.Rewired(program.Replacing(old, base))) }
	v.put = func(whole, contents program.Ref) program.Ref { return r.undo(taken, base.layout, whole, contents) }
	return v
}

// undo returns the contents of a view's base, given what they were and what the view's now are. s took the view.
func (r *reader) undo(s program.Step, base layout, whole, contents program.Ref) program.Ref {
	name, viewShape := s.Name(), s.Shape
	s = s.With("self", contents)
	s.Shape, s.Type = base.shape, base.kind
	switch name {
	case "dropout", "feature_dropout":
		return contents
	case "slice", "select", "diagonal":
		s = s.With("self", whole).With("src", contents)
		s.Op = name + "_scatter"
	case "transpose", "t", "swapaxes", "swapdims", "mT", "mH", "matrix_H", "numpy_T": // Each undoes itself.
	case "movedim", "moveaxis":
		s.Args["source"], s.Args["destination"] = s.Args["destination"], s.Args["source"]
	case "permute":
		dims := s.Args["dims"].Ints
		inverse := make([]int, len(dims))
		for i, dim := range dims {
			inverse[(dim%len(dims)+len(dims))%len(dims)] = i
		}
		s.Args["dims"] = program.Arg{Ints: inverse}
	case "view_copy":
		s.Args["dtype"] = dtypeArg(base.kind)
		return r.straightThrough(whole, r.Program.Add(s))
	case "reshape", "flatten", "squeeze", "unsqueeze", "expand", "expand_as":
		if number.Product(viewShape) == number.Product(base.shape) {
			return r.reshape(contents, base.shape)
		}
		fallthrough
	default:
		r.refusef("changes a tensor in place through a view by the operator %q, which advgap cannot follow; "+
			"clone the view first, or %s", name, program.Advice)
	}
	return r.Program.Add(s)
}
