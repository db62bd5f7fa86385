package pt2

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/advgap/advgap/models/internal/program"
)

// A program changes nothing in place, and an export may. So a change gives the tensor's
// name a new value, and that of any tensor which it is a slice of. Any other name for the
// same memory is then out of date, and reading it is refused.

// A value is what a name in the archive stands for, as the nodes so far have left it.
type value struct {
	ref   program.Ref
	shape []int

	base   *value        // of which it is a view, if any
	slice  *program.Step // that took it from its base, if it is a slice
	same   bool          // whether it is all of its base
	memory *memory
	seen   int  // the changes to that memory which it includes
	unused bool // whether the program leaves it out
}

type memory struct{ changes int }

// views lists the operators whose result may share its input's memory.
var views = strings.Fields(`view _unsafe_view reshape unflatten view_as reshape_as flatten squeeze unsqueeze permute transpose t movedim moveaxis
	swapaxes swapdims mT matrix_H numpy_T expand expand_as slice select narrow unfold diagonal chunk split split_with_sizes tensor_split unbind
	contiguous alias detach to type_as dropout feature_dropout view_as_real view_as_complex`)

func (r *reader) bind(name string, ref program.Ref, shape []int) {
	r.values[name] = &value{ref: ref, shape: shape, memory: &memory{}}
}

// read returns the value that a name has now.
func (r *reader) read(name string) program.Ref {
	v := r.values[name]
	if v == nil || v.unused {
		r.failf("its program is damaged: it reads %.40q, which nothing gives", name)
		return program.Ref{}
	}
	r.refresh(v)
	return v.ref
}

// refresh takes a slice anew if its memory has changed since.
func (r *reader) refresh(v *value) {
	switch {
	case v.seen == v.memory.changes:
	case v.slice != nil:
		r.refresh(v.base)
		v.ref = r.step(v.slice.Op, v.shape, with(v.slice.Args, "self", v.base.ref))
	case v.base != nil && v.same:
		r.refresh(v.base)
		v.ref = v.base.ref
	default:
		r.failf("%q reads a tensor that was changed in place through another view of it; save the program's run_decompositions() instead", cmp.Or(r.module, "forward"))
	}
	v.seen = v.memory.changes
}

func with(a args, key string, ref program.Ref) args {
	a = maps.Clone(a)
	a[key] = program.Arg{Tensor: ref}
	return a
}

// record names a step's result. first names the step's first input.
func (r *reader) record(name string, ref program.Ref, s program.Step, first string, inPlace bool) {
	in := r.values[first]
	switch {
	case in != nil && inPlace:
		in.memory.changes++
		r.values[name] = in
		r.assign(in, ref)
	case in != nil && slices.Contains(views, s.Name()):
		v := &value{ref: ref, shape: s.Shape, base: in, same: ref == in.ref, memory: in.memory, seen: in.memory.changes}
		if taken := r.Program.Step(ref); !v.same && (taken.Name() == "slice" || taken.Name() == "select") {
			v.slice = &taken
		}
		r.values[name] = v
	default:
		r.bind(name, ref, s.Shape)
	}
}

// assign gives a value new contents, and writes them through to what it is a slice of.
func (r *reader) assign(v *value, ref program.Ref) {
	v.ref, v.seen = ref, v.memory.changes
	switch base := v.base; {
	case base == nil || base.seen < v.memory.changes-1:
	case v.same:
		r.assign(base, ref)
	case v.slice != nil:
		r.assign(base, r.step(v.slice.Name()+"_scatter", base.shape, with(with(v.slice.Args, "self", base.ref), "src", ref)))
	}
}
