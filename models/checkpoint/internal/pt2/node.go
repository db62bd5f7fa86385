package pt2

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/models/checkpoint/internal/torchfile"
	"github.com/advgap/advgap/models/internal/program"
	"github.com/advgap/advgap/torch"
)

type args = map[string]program.Arg

// A translation gives the result of an operator that a program does not call as it is.
type translation func(r *reader, a args, shape []int, result int, earlier [][]int) program.Ref

// translations is by operator. Memory layout is advgap's to choose, so copies are the identity, and views are reshapes.
var translations = map[string]translation{
	"contiguous": identity, "clone": identity, "alias": identity, "lift_fresh_copy": identity,
	"view": reshaping, "_unsafe_view": reshaping, "reshape": reshaping, "unflatten": reshaping, "view_as": reshaping, "reshape_as": reshaping,
	"chunk": piece, "split": piece, "split_with_sizes": piece, "tensor_split": piece, "unbind": unbound,
	"to": conversion, "_to_copy": conversion, "copy": overwrite,
}

// overwrite stands for an assignment. libtorch's copy has no derivative.
func overwrite(r *reader, a args, shape []int, _ int, _ [][]int) program.Ref {
	spread := r.step("expand_as", shape, args{"self": a["src"], "other": a["self"]})
	return r.step("type_as", shape, args{"self": {Tensor: spread}, "other": a["self"]})
}

func identity(_ *reader, a args, _ []int, _ int, _ [][]int) program.Ref { return a["self"].Tensor }

func reshaping(r *reader, a args, shape []int, _ int, _ [][]int) program.Ref {
	return r.reshape(a["self"].Tensor, shape)
}

// piece is a slice that begins where the earlier results end.
func piece(r *reader, a args, shape []int, _ int, earlier [][]int) program.Ref {
	dim, start := *cmp.Or(a["dim"].Int, new(0)), 0
	length := func(shape []int) int {
		if dim < -len(shape) || dim >= len(shape) {
			r.failf("its program is damaged: a tensor is cut along a dimension that it lacks")
			return 0
		}
		return shape[(dim+len(shape))%len(shape)]
	}
	for _, other := range earlier {
		start += length(other)
	}
	return r.step("slice.Tensor", shape, args{"self": a["self"], "dim": {Int: &dim}, "start": {Int: &start}, "end": {Int: new(start + length(shape))}})
}

func unbound(r *reader, a args, shape []int, result int, _ [][]int) program.Ref {
	return r.step("select.int", shape, args{"self": a["self"], "dim": {Int: cmp.Or(a["dim"].Int, new(0))}, "index": {Int: &result}})
}

func conversion(r *reader, a args, shape []int, _ int, _ [][]int) program.Ref {
	if a["dtype"].Int == nil {
		return a["self"].Tensor
	}
	return r.step("to.dtype", shape, args{"self": a["self"], "dtype": a["dtype"]})
}

func (r *reader) step(op string, shape []int, a args) program.Ref {
	return r.Program.Add(program.Step{Op: op, Args: a, Shape: shape, Module: r.module})
}

func (r *reader) reshape(of program.Ref, shape []int) program.Ref {
	return r.step("reshape", shape, args{"self": {Tensor: of}})
}

var (
	// sizesOnly matches what computes or checks sizes, which all have their values from the export.
	sizesOnly = regexp.MustCompile(`^(_operator\.|torch\.sym_|math\.|torch\.ops\.aten\.(sym_|_assert_))`)
	aten      = regexp.MustCompile(`^torch\.ops\.aten\.(\w+)\.(\w+)$`)
	// placement matches the arguments that say only where and how a result is laid out.
	placement = regexp.MustCompile(`^(device|layout|pin_memory|memory_format|non_blocking|implicit)$`)
)

func (r *reader) readNodes() {
	for _, n := range r.GraphModule.Graph.Nodes {
		if r.module = cmp.Or(n.module(), r.outer); r.err == nil && !sizesOnly.MatchString(n.Target) && !r.countsBatches(n) {
			r.readNode(n)
		}
	}
}

func (r *reader) readNode(n node) {
	if n.Target == autocast || n.Target == gradientMode {
		r.readBlock(n)
		return
	}
	match := aten.FindStringSubmatch(n.Target)
	if match == nil {
		r.err = program.Refusal(strings.TrimPrefix(n.Target, "torch.ops."), r.module)
		return
	}
	name, inPlace := match[1], strings.HasSuffix(match[1], "_") && !strings.HasSuffix(match[1], "__")
	if inPlace {
		name = strings.TrimSuffix(name, "_")
	}
	switch name {
	case "empty", "new_empty", "empty_like": // Zeros are as good as whatever memory held.
		name, match[2] = strings.Replace(name, "empty", "zeros", 1), "default"
	case "zero":
		name = "zeros_like"
	}
	if translations[name] == nil && !program.Allowed(name) {
		r.err = program.Refusal(match[1], r.module)
		return
	}
	a, first := r.arguments(n)
	if _, writes := a["out"]; writes {
		r.failf("%q calls %s with out=, as spectral norm does in training mode; call model.eval() before exporting", cmp.Or(r.module, "forward"), name)
	}
	if r.err != nil {
		return
	}
	var shapes [][]int
	for i, output := range tensorsOf(n.Outputs) {
		shapes = append(shapes, r.shape(output.Name))
		step := program.Step{Op: strings.TrimSuffix(name+"."+match[2], ".default"), Args: a, Result: i, Shape: shapes[i], Module: r.module}
		r.record(output.Name, r.translate(step, first, output.Name, shapes[:i]), step, first, inPlace)
	}
}

// countsBatches reports whether a node only raises a batch norm's counter.
func (r *reader) countsBatches(n node) bool {
	if len(n.Inputs) == 0 || n.Inputs[0].Arg.Tensor == nil {
		return false
	}
	v := r.values[n.Inputs[0].Arg.Tensor.Name]
	return v != nil && v.unused
}

// translate adds a step to the program, or what stands for it. first is the name of its first input, and output that of its result.
func (r *reader) translate(s program.Step, first, output string, earlier [][]int) program.Ref {
	in, meta := r.values[first], r.GraphModule.Graph.TensorValues
	if s.Args["train"].Bool != nil && *s.Args["train"].Bool || s.Args["training"].Bool != nil && *s.Args["training"].Bool && s.Args["running_mean"].Tensor.Key != "" {
		r.notef("it was exported in training mode; advgap runs its batch norms and dropout as in evaluation, but any other difference between the modes " +
			"stays, so export it after model.eval()")
	}
	switch name := s.Name(); {
	case name == "slice" && in != nil && slices.Equal(in.shape, s.Shape): // It may name the batch.
		return in.ref
	case (name == "to" || name == "_to_copy" || name == "type_as") && in != nil && computedIn(meta[first].DType) == computedIn(meta[output].DType):
		return in.ref
	case s.Op == "squeeze": // It would take a batch of one too.
		return r.reshape(s.Args["self"].Tensor, s.Shape)
	case translations[name] != nil:
		return translations[name](r, s.Args, s.Shape, s.Result, earlier)
	}
	return r.Program.Add(s)
}

// computedIn is the type that stands for one of the schema's. All real numbers are float32.
func computedIn(code int) torch.DType {
	dtype, known := dtypes[code]
	if !known {
		return -1
	}
	if (torchfile.Tensor{DType: dtype}).IsFloat() {
		return torch.Float32
	}
	return dtype
}

// arguments reads a node's arguments, and the name of the first if that is a tensor.
func (r *reader) arguments(n node) (a args, first string) {
	a = args{}
	for i, input := range n.Inputs {
		if i == 0 && input.Arg.Tensor != nil {
			first = input.Arg.Tensor.Name
		}
		if !placement.MatchString(input.Name) {
			a[input.Name] = r.argument(input.Arg)
		}
	}
	return a, first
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
	case in.DType != nil && computedIn(*in.DType) >= 0:
		a.Int = new(int(computedIn(*in.DType)))
	}
	for _, t := range in.Tensors {
		a.Tensors = append(a.Tensors, r.read(t.Name))
	}
	for _, optional := range in.Optional {
		a.Tensors = append(a.Tensors, r.argument(optional).Tensor)
	}
	if !in.None && reflect.ValueOf(a).IsZero() {
		r.failf("an operator in %q takes a kind of argument that advgap does not know; upgrade advgap, or trace the model with torch.jit.trace", r.module)
	}
	return a
}
