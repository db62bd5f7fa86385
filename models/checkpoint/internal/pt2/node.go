package pt2

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/models/internal/program"
)

// maxSteps limits the steps that are made of an archive, before those that are not needed are dropped.
const maxSteps = 1 << 20

var (
	// sizesOnly matches what computes or checks sizes, whose formulas the archive also holds.
	sizesOnly = regexp.MustCompile(`^(_operator\.|torch\.sym_|math\.|torch\.ops\.aten\.(sym_|_assert_))`)
	aten      = regexp.MustCompile(`^torch\.ops\.aten\.((\w+)\.\w+)$`)
	// inPlace matches an operator that changes its first input, and gives the parts of the name of the one that does not.
	inPlace = regexp.MustCompile(`^(?:(\w*[^_])_|(__)i(\w+__))(\.\w+)$`)
	// placement matches the arguments that say only where and how a result is laid out.
	placement = regexp.MustCompile(`^(device|layout|pin_memory|memory_format|physical_layout|non_blocking|implicit)$`)
)

// functional has the operators that stand for others, where that is not the same name and overload less the underscore.
var functional = map[string]string{
	"pow_.Scalar": "pow.Tensor_Scalar", "pow_.Tensor": "pow.Tensor_Tensor", "floor_divide_.Tensor": "floor_divide",
	"transpose_.default": "transpose.int", "zero_.default": "zeros_like", "zero.default": "zeros_like",
	"rrelu_with_noise_functional.default": "rrelu",
	// Zeros are as good as whatever memory held.
	"empty.memory_format": "zeros", "new_empty.default": "new_zeros", "empty_like.default": "zeros_like",
	"empty_permuted.default": "zeros",
}

func (r *reader) readNodes() {
	for _, n := range r.Nodes {
		if len(r.Program.Steps) > maxSteps {
			r.failf("it is over the limit of %d operators", maxSteps)
		}
		switch r.module = cmp.Or(n.module(), r.outer); {
		case r.err != nil:
			return
		case n.Target == autocastBlock || n.Target == gradientBlock:
			r.readBlock(n)
		case n.Target == "torch.ops.aten._assert_scalar.default":
			r.checkAssertion(n)
		case n.Target == "torch.ops.aten.item.default" || n.Target == "torch.ops.aten._local_scalar_dense.default":
			r.readItem(n)
		case !sizesOnly.MatchString(n.Target):
			r.readNode(n)
		}
	}
}

func (r *reader) readNode(n node) {
	match := aten.FindStringSubmatch(n.Target)
	if match == nil {
		r.err = program.Refusal(strings.TrimPrefix(n.Target, "torch.ops."), r.module)
		return
	}
	op, changes := match[1], inPlace.MatchString(match[1])
	op = cmp.Or(functional[op], inPlace.ReplaceAllString(op, "$1$2$3$4"))
	s := program.Step{Op: strings.TrimSuffix(op, ".default"), Module: r.module}
	if translations[s.Name()] == nil && !program.Allowed(s.Name()) {
		r.err = program.Refusal(match[2], r.module)
		return
	}
	s.Args = r.arguments(n)
	if _, writes := s.Args["out"]; writes {
		r.refusef("calls %s with out=, as spectral norm does in training mode; call model.eval() before exporting", s.Name())
	}
	if changes && strings.Contains(s.Op, "dropout") { // Only the forms that work in place call it self.
		s.Args["input"] = s.Args["self"]
		delete(s.Args, "self")
	}
	if s.IsRandom() && s.ReadsOnlyShape() && r.isStored(s.Args["self"].Tensor) { // As in self.noise.normal_().
		delete(s.Args, "self")
	}
	var shapes [][]int
	var inputs []named
	for _, input := range n.Inputs {
		inputs = append(inputs, input.Arg.tensors()...)
	}
	for _, result := range n.Outputs {
		for _, output := range result.tensors() {
			r.countSelected(s, output.Name)
			l := r.layoutOf(output.Name)
			if s.Result, s.Shape, s.Type = len(shapes), l.shape, l.kind; r.err != nil {
				return
			}
			switch {
			case inputs == nil:
				r.bind(output.Name, r.translate(s, shapes), l)
			case s.Name() == "meshgrid" && s.Result < len(inputs):
				r.record(output.Name, s, l, r.variable(inputs[s.Result].Name), shapes)
			case changes:
				r.change(output.Name, s, l, r.variable(inputs[0].Name))
			default:
				r.record(output.Name, s, l, r.variable(inputs[0].Name), shapes)
			}
			shapes = append(shapes, l.shape)
		}
	}
}

// isStored reports whether a result is a stored tensor as a call begins.
func (r *reader) isStored(ref program.Ref) bool {
	return ref.Key != "" || ref.Step > 0 && r.stored[r.Program.Step(ref).Args["self"].Tensor.Key].first == ref
}

// record adds a step, and names its result. in is its first input.
func (r *reader) record(name string, s program.Step, l layout, in *variable, earlier [][]int) {
	shares := sharingOf(s, in.layout, l)
	if r.autocast && shares == copied {
		s = r.autocasted(s)
	}
	if s.Name() == "as_strided" && !sameElements(s, in.layout, l) {
		r.err = cmp.Or(r.err, program.Refusal(s.Name(), r.module))
	}
	switch ref := r.translate(s, earlier); {
	case shares == copied && r.noGrad:
		r.bind(name, r.detach(ref), l)
	case shares == copied:
		r.bind(name, ref, l)
	case shares == itself && ref == in.ref:
		r.variables[name] = in
	default:
		v := r.viewOf(in.value, l, ref)
		if s.Name() == "detach" || s.Op == "view.dtype" || r.noGrad && shares == viewed {
			v = r.detached(v)
		}
		r.variables[name], in.doubled = &variable{v, shares == itself}, in.doubled || shares == itself
	}
}

// change adds a step that PyTorch does in place, on its first input.
func (r *reader) change(name string, s program.Step, l layout, in *variable) {
	r.variables[name] = in
	if slices.Contains(views, s.Name()) { // Such as transpose_, which leaves the memory as it is.
		if s.Name() == "as_strided" || in.doubled {
			r.refusef("calls the operator %q where advgap cannot follow it; use the form that returns a new tensor, or %s",
				s.Name()+"_", program.Advice)
		}
		if in.value = r.viewOf(in.value, l, r.translate(s, nil)); s.Name() == "detach" {
			in.value = r.detached(in.value)
		}
		return
	}
	s.Type = r.resultType(s)
	r.assign(in.value, r.cast(r.translate(s, nil), l.kind))
}

var compares = regexp.MustCompile(`^(eq|ne|lt|le|gt|ge|logical_\w+)$`)

// resultType is the type that an operator gives when it does not write into its first input, which has the step's type.
func (r *reader) resultType(s program.Step) program.Type {
	if compares.MatchString(s.Name()) {
		return "bool"
	}
	kind := s.Type
	for _, ref := range s.Refs() {
		other := r.typeOf(ref)
		promotes := other.IsReal() == s.Type.IsReal() && (len(r.shapeOf(ref)) > 0 || len(s.Shape) == 0)
		if other != kind && promotes && s.Name() != "copy" && s.Name() != "fill" {
			kind = wider(kind, other)
		}
	}
	return kind
}

// wider is the type of a sum of two types, both of real numbers or neither.
func wider(a, b program.Type) program.Type {
	order := []program.Type{"bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", program.Float32, "float64"}
	if a.IsHalf() && b.IsHalf() {
		return program.Float32
	}
	return order[max(slices.Index(order, a), slices.Index(order, b), 0)]
}

// sameElements reports whether as_strided changes only the strides of dimensions of one element, as after a decomposed pool.
func sameElements(s program.Step, in, out layout) bool {
	if !slices.Equal(in.shape, out.shape) || s.Args["storage_offset"].Int != nil {
		return false
	}
	for dim, length := range in.shape {
		if length > 1 && in.strides[dim] != out.strides[dim] {
			return false
		}
	}
	return true
}

func (r *reader) arguments(n node) args {
	a := args{}
	for _, input := range n.Inputs {
		if !placement.MatchString(input.Name) {
			a[input.Name] = r.argument(input.Arg)
		}
	}
	return a
}

func (r *reader) argument(in argument) (a program.Arg) {
	a = program.Arg{Int: in.Int, Ints: in.Ints, Float: in.Float, Floats: in.Floats, Bool: in.Bool, Text: in.Text}
	switch {
	case in.Tensor != nil:
		a.Tensor = r.read(in.Tensor.Name)
	case in.SymInt != nil:
		a.Int = new(r.number(*in.SymInt))
	case in.SymInts != nil:
		a.Ints = r.numbers(in.SymInts)
	case in.SymFloat != nil:
		a.Float = new(program.Float(r.real(*in.SymFloat)))
	case in.DType != nil:
		dtype, known := dtypes[*in.DType]
		if a.Int = new(int(dtype)); !known {
			r.refusef("asks for a type that advgap does not compute in, such as float8 or a complex one "+
				"(the schema's type %d); %s",
				*in.DType, program.Advice)
		}
	}
	for _, n := range in.SymFloats {
		a.Floats = append(a.Floats, program.Float(r.real(n)))
	}
	for _, t := range in.Tensors {
		a.Tensors = append(a.Tensors, r.read(t.Name))
	}
	for _, optional := range in.Optional {
		a.Tensors = append(a.Tensors, r.argument(optional).Tensor)
	}
	if !in.None && reflect.ValueOf(a).IsZero() {
		r.refusef("gives an operator a kind of argument that advgap does not know; upgrade advgap")
	}
	return a
}
