package pt2

import "github.com/advgap/advgap/models/internal/program"

// A program changes nothing in place, and an export may. So the reader keeps PyTorch's own account of which
// tensors share memory. A change is written back through each view to the tensor that owns the memory,
// and any other view of that memory is taken anew when it is next read.

// A variable is one of PyTorch's tensor objects. It has several names where an operator returns its own input.
type variable struct {
	*value
	doubled bool // whether another variable stands for the same object: a dropout that is off returns its input, yet stays a step
}

// A value is a tensor's contents, as the nodes so far have left them.
type value struct {
	layout
	ref    program.Ref
	memory *memory
	seen   int // the changes to that memory which ref includes

	// These are set if it is a view.
	base *value
	take func(base program.Ref) program.Ref           // gives its contents, from those of its base
	put  func(base, contents program.Ref) program.Ref // gives its base's contents, once its own have changed
}

type memory struct{ changes int }

// A layout is how PyTorch held a tensor in the export.
type layout struct {
	shape, strides []int
	kind           program.Type
	device         string
}

func (r *reader) layoutOf(name string) layout {
	meta := r.TensorValues[name]
	kind, known := typeOf(meta.DType)
	if !known {
		r.refusef("makes %.40q in a type that advgap does not compute in, such as float8 (the schema's type %d); %s",
			name, meta.DType, program.Advice)
	}
	if len(meta.Sizes) != len(meta.Strides) {
		r.failf("its program is damaged: %.40q has an impossible shape", name)
		return layout{}
	}
	return layout{r.numbers(meta.Sizes), r.numbers(meta.Strides), kind, string(meta.Device)}
}

// bind names a tensor that has memory of its own.
func (r *reader) bind(name string, ref program.Ref, l layout) *value {
	r.variables[name] = &variable{value: &value{layout: l, ref: ref, memory: &memory{}}}
	return r.variables[name].value
}

func (r *reader) variable(name string) *variable {
	if r.variables[name] == nil {
		r.failf("its program is damaged: it reads %.40q, which nothing gives", name)
		return &variable{value: &value{memory: &memory{}}}
	}
	return r.variables[name]
}

// read returns the contents that a name has now.
func (r *reader) read(name string) program.Ref { return r.current(r.variable(name).value) }

func (r *reader) current(v *value) program.Ref {
	if v.seen != v.memory.changes {
		v.ref, v.seen = v.take(r.current(v.base)), v.memory.changes
	}
	return v.ref
}

// assign changes a tensor in place. Under no_grad it keeps the gradient that it had.
func (r *reader) assign(v *value, contents program.Ref) {
	if r.noGrad {
		contents = r.straightThrough(r.current(v), contents)
	}
	r.write(v, contents)
}

func (r *reader) write(v *value, contents program.Ref) {
	if v.base == nil {
		v.memory.changes++
	} else {
		r.write(v.base, v.put(r.current(v.base), contents))
	}
	v.ref, v.seen = contents, v.memory.changes
}

// detached is a view that shares its base's values, while each keeps its own gradient.
func (r *reader) detached(base *value) *value {
	v := base.view(base.layout, r.detach(r.current(base)))
	v.take = func(base program.Ref) program.Ref { return r.straightThrough(v.ref, base) }
	v.put = r.straightThrough
	return v
}

// view begins a view of v, whose contents are ref.
func (v *value) view(l layout, ref program.Ref) *value {
	return &value{layout: l, ref: ref, memory: v.memory, seen: v.memory.changes, base: v}
}

func (r *reader) detach(ref program.Ref) program.Ref {
	if r.lacksGradient(ref) {
		return ref
	}
	return r.step("detach", r.shapeOf(ref), args{"self": {Tensor: ref}})
}

// straightThrough has the gradient of history and the values of contents.
func (r *reader) straightThrough(history, contents program.Ref) program.Ref {
	if r.lacksGradient(history) {
		return r.detach(contents)
	}
	if s := r.Program.Step(history); s.Op == program.StraightThrough {
		history = s.Args["self"].Tensor
	}
	return r.step(program.StraightThrough, r.shapeOf(history), args{"self": {Tensor: history}, "other": {Tensor: contents}})
}

func (r *reader) lacksGradient(ref program.Ref) bool {
	kind := r.typeOf(ref)
	fixed := ref.Key != "" && r.stored[ref.Key].role != program.Parameter
	return fixed || !kind.IsReal() && kind != "complex" || r.Program.Step(ref).Op == "detach"
}
