package pt2

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/advgap/advgap/models/internal/program"
	"github.com/advgap/advgap/torch"
)

type args = map[string]program.Arg

// A translation gives the result of an operator that a program does not always call as it is.
// earlier has the shapes of the operator's results before this one.
type translation func(r *reader, s program.Step, earlier [][]int) program.Ref

// translations is by operator. Memory layout is advgap's to choose, so copies are the identity, and views are reshapes.
var translations = map[string]translation{
	"contiguous": identity, "clone": identity, "alias": identity, "lift_fresh_copy": identity, "detach": identity,
	"view": reshaping, "_unsafe_view": reshaping, "reshape": reshaping, "unflatten": reshaping,
	"view_as": reshaping, "reshape_as": reshaping, "as_strided": reshaping,
	"flatten": unlessSame, "squeeze": squeezing, "slice": unlessSame, "narrow": narrowing, "unbind": unbound,
	"chunk": piece, "split": piece, "split_with_sizes": piece, "tensor_split": piece,
	"to": conversion, "_to_copy": conversion, "type_as": conversion, "copy": overwrite,
	"feature_dropout": dropout, "alpha_dropout": dropout, "feature_alpha_dropout": dropout, "native_dropout": dropout, "rrelu": rrelu,
	"einsum": einsum, "addmm": linear, "mm": linear,
	"batch_norm": batchNorm, "_native_batch_norm_legit": batchNorm, "_native_batch_norm_legit_functional": batchNorm,
	"_native_batch_norm_legit_no_training": batchNorm,
}

// translate adds a step to the program, or what stands for it.
func (r *reader) translate(s program.Step, earlier [][]int) program.Ref {
	if translation := translations[s.Name()]; translation != nil {
		return translation(r, s, earlier)
	}
	return r.Program.Add(s)
}

func identity(_ *reader, s program.Step, _ [][]int) program.Ref { return s.Args["self"].Tensor }

// overwrite stands for an assignment. libtorch's copy has no derivative.
func overwrite(r *reader, s program.Step, _ [][]int) program.Ref {
	if s.Args["src"].Tensor == (program.Ref{}) {
		return r.step("fill.Scalar", s.Shape, args{"self": s.Args["self"], "value": s.Args["src"]})
	}
	return r.cast(r.step("expand_as", s.Shape, args{"self": s.Args["src"], "other": s.Args["self"]}), s.Type)
}

func reshaping(r *reader, s program.Step, _ [][]int) program.Ref {
	in := s.Args["self"].Tensor
	switch same := slices.Equal(r.shapeOf(in), s.Shape); {
	case s.Op == "view.dtype" && !same:
		r.refusef("calls the operator \"view\" with a type of another width, which advgap does not run; %s", program.Advice)
	case s.Op == "view.dtype":
		s.Op = "view_copy.dtype"
		return r.Program.Add(s)
	case same:
		return in
	}
	return r.reshape(in, s.Shape)
}

// squeezing is a reshape if no dimension is given, as it would take a batch of one too.
func squeezing(r *reader, s program.Step, _ [][]int) program.Ref {
	if s.Op == "squeeze" {
		return r.reshape(s.Args["self"].Tensor, s.Shape)
	}
	return r.Program.Add(s)
}

// unlessSame leaves out a step that keeps its input's shape. A slice of everything may name the batch.
func unlessSame(r *reader, s program.Step, _ [][]int) program.Ref {
	if in := s.Args["self"].Tensor; slices.Equal(r.shapeOf(in), s.Shape) {
		return in
	}
	return r.Program.Add(s)
}

func narrowing(r *reader, s program.Step, _ [][]int) program.Ref {
	start := s.Args["start"].Int
	if start == nil {
		return r.Program.Add(s)
	}
	if *start < 0 {
		return r.cut(s, *start+r.along(s, r.shapeOf(s.Args["self"].Tensor)))
	}
	return r.cut(s, *start)
}

// piece is a slice that begins where the earlier results end.
func piece(r *reader, s program.Step, earlier [][]int) program.Ref {
	if s.Args["indices"].Ints != nil && !slices.IsSorted(s.Args["indices"].Ints) {
		r.refusef("calls the operator \"tensor_split\" with indices that do not rise, which advgap does not run; %s",
			program.Advice)
	}
	start := 0
	for _, shape := range earlier {
		start += r.along(s, shape)
	}
	return r.cut(s, start)
}

// cut is the slice that has a step's shape, and begins at start along its dimension.
func (r *reader) cut(s program.Step, start int) program.Ref {
	dim, end := int(s.Number("dim", 0)), start+r.along(s, s.Shape)
	return r.step("slice.Tensor", s.Shape, args{"self": s.Args["self"], "dim": {Int: &dim}, "start": {Int: &start}, "end": {Int: &end}})
}

// along is a shape's length in a step's dimension.
func (r *reader) along(s program.Step, shape []int) int {
	dim := int(s.Number("dim", 0))
	if dim < -len(shape) || dim >= len(shape) {
		r.failf("its program is damaged: a tensor is cut along a dimension that it lacks")
		return 0
	}
	return shape[(dim+len(shape))%len(shape)]
}

func unbound(r *reader, s program.Step, _ [][]int) program.Ref {
	dim := int(s.Number("dim", 0))
	return r.step("select.int", s.Shape, args{"self": s.Args["self"], "dim": {Int: &dim}, "index": {Int: &s.Result}})
}

func conversion(r *reader, s program.Step, _ [][]int) program.Ref {
	return r.cast(s.Args["self"].Tensor, s.Type)
}

// dropout leaves out a rarer kind of dropout that is off.
func dropout(r *reader, s program.Step, _ [][]int) program.Ref {
	if s.IsRandom() || s.Result > 0 {
		return r.Program.Add(s)
	}
	return s.Args["input"].Tensor
}

// rrelu is a leaky ReLU of the mean slope in evaluation mode.
func rrelu(r *reader, s program.Step, _ [][]int) program.Ref {
	if s.IsRandom() {
		return r.Program.Add(s)
	}
	slope := program.Float(s.Number("lower", 1.0/8)+s.Number("upper", 1.0/3)) / 2
	return r.step("leaky_relu", s.Shape, args{"self": s.Args["self"], "negative_slope": {Float: &slope}})
}

// einsum is a permutation if it only reorders one tensor's dimensions.
func einsum(r *reader, s program.Step, _ [][]int) program.Ref {
	from, to, _ := strings.Cut(strings.ReplaceAll(*cmp.Or(s.Args["equation"].Text, new("")), " ", ""), "->")
	var dims []int
	for _, letter := range to {
		dims = append(dims, strings.IndexRune(from, letter))
	}
	if in := s.Args["tensors"].Tensors; len(in) == 1 && len(to) == len(from) && !strings.Contains(from, ".") && dims != nil {
		return r.step("permute", s.Shape, args{"self": {Tensor: in[0]}, "dims": {Ints: dims}})
	}
	return r.Program.Add(s)
}

// linear finds a linear layer in what run_decompositions makes of it: a product with the transposed weight.
func linear(r *reader, s program.Step, _ [][]int) program.Ref {
	a, transposed := args{"input": s.Args["self"]}, r.Program.Step(s.Args["mat2"].Tensor)
	if s.Name() == "addmm" {
		a = args{"input": s.Args["mat1"], "bias": s.Args["self"]}
	}
	a["weight"] = transposed.Args["self"]
	swaps := transposed.Op == "t" || transposed.Op == "permute" && slices.Equal(transposed.Args["dims"].Ints, []int{1, 0})
	plain := s.Name() == "mm" || len(s.Shape) == 2 && slices.Equal(r.shapeOf(a["bias"].Tensor), s.Shape[1:])
	if swaps && plain && a["weight"].Tensor.Key != "" && s.Number("alpha", 1) == 1 && s.Number("beta", 1) == 1 {
		s.Op, s.Args = "linear", a
	}
	return r.Program.Add(s)
}

// batchNorm gives each form of batch norm the plain one. Without running statistics it may be an instance
// norm, so [program.Program.Verify] finds out whether it mixes images.
func batchNorm(r *reader, s program.Step, _ [][]int) program.Ref {
	training := *cmp.Or(s.Args["training"].Bool, new(false))
	if training && s.Args["running_mean"].Tensor != (program.Ref{}) {
		r.refusef("calls the operator \"batch_norm\" in training mode, so an image's logits depend on the rest of its batch; " +
			"export the model after model.eval()")
	}
	if s.Result == 0 {
		plain := args{"running_mean": {}, "running_var": {}, "training": {Bool: &training}, "cudnn_enabled": {Bool: new(false)}}
		maps.Copy(plain, s.Args)
		s.Op, s.Args = "batch_norm", plain
	}
	return r.Program.Add(s)
}

// step adds an operator whose result has the type of its argument self.
func (r *reader) step(op string, shape []int, a args) program.Ref {
	return r.Program.Add(program.Step{Op: op, Args: a, Shape: shape, Type: r.typeOf(a["self"].Tensor), Module: r.module})
}

func (r *reader) reshape(of program.Ref, shape []int) program.Ref {
	return r.step("reshape", shape, args{"self": {Tensor: of}})
}

// cast converts a tensor to a type.
func (r *reader) cast(ref program.Ref, kind program.Type) program.Ref {
	if r.typeOf(ref) == kind {
		return ref
	}
	if s := r.Program.Step(ref); s.Name() == "to" && kind == program.Float32 {
		if source := s.Args["self"].Tensor; r.stored[source.Key].first == ref { // It is stored in 16 bits, and held in float32.
			return source
		}
	}
	if dtypeArg(kind).Int == nil {
		r.refusef("calls the operator \"to\" with a %s type, which advgap does not run; %s", kind, program.Advice)
	}
	a := args{"self": {Tensor: ref}, "dtype": dtypeArg(kind)}
	return r.Program.Add(program.Step{Op: "to.dtype", Args: a, Shape: r.shapeOf(ref), Type: kind, Module: r.module})
}

// dtypeArg is libtorch's number for a type, or None.
func dtypeArg(kind program.Type) program.Arg {
	for code, dtype := range dtypes {
		if own, _ := typeOf(code); own == kind {
			return program.Arg{Int: new(int(dtype))}
		}
	}
	return program.Arg{}
}

func (r *reader) shapeOf(ref program.Ref) []int {
	if ref.Key != "" {
		return r.stored[ref.Key].Shape
	}
	return r.Program.Step(ref).Shape
}

// typeOf is the type in which a program holds a tensor.
func (r *reader) typeOf(ref program.Ref) program.Type {
	if t, stored := r.stored[ref.Key]; stored && (!t.IsFloat() || t.DType == torch.Float64) {
		return program.Type(t.DType.String())
	}
	return r.Program.Step(ref).Type
}
