package onnx

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/models/internal/program"
	"github.com/advgap/advgap/torch"
)

// A value is one of the file's tensors: a constant, the result of a step, or a view of one of those.
// ONNX records no shapes, so each translation works out that of its result.
type value struct {
	shape []int
	dtype torch.DType

	tensor *torchfile.Tensor // of a constant
	ref    program.Ref       // of a step, and of a constant once a step reads it

	base  *value // of a view
	order []int  // in which the view takes its base's axes, before it takes its own shape
	made  *value // the view, once it has been computed
}

func (v *value) rank() int { return len(v.shape) }

func (v *value) size() int { return number.Product(v.shape) }

func (v *value) isConstant() bool { return cmp.Or(v.base, v).tensor != nil }

func constant(name string, raw tensorfile.Raw) *value {
	return &value{shape: raw.Shape, dtype: raw.DType, tensor: new(torchfile.FromRaw(name, raw))}
}

func intConstant(values []int, shape ...int) *value {
	return constant("", tensorfile.Raw{DType: torch.Int64, Shape: shape, Bytes: littleEndian(values, 8)})
}

func (r *reader) realConstant(values []float64, dtype torch.DType, shape ...int) *value {
	bytes, _ := binary.Append(nil, binary.LittleEndian, values) // Their size is fixed.
	return r.cast(constant("", tensorfile.Raw{DType: torch.Float64, Shape: shape, Bytes: bytes}), dtype)
}

// scalar returns a number in the type of another value.
func (r *reader) scalar(x float64, like *value) *value {
	return r.realConstant([]float64{x}, like.dtype)
}

// elements returns those of a constant.
func elements[T torch.Element](r *reader, v *value) (all []T) {
	require(v.isConstant(), "it takes a size or a setting from the images' values, which advgap cannot follow; %s",
		advice)
	r.session.Do(func() { all = torch.Values[T](r.computed(v).tensor.Raw().Upload(r.session)) })
	return all
}

// item returns the one element of a constant.
func item[T torch.Element](r *reader, v *value) T {
	require(v.size() == 1, "it has a tensor of shape %v in place of one number", v.shape)
	return elements[T](r, v)[0]
}

func checkShape(shape []int) {
	volume := 1.0
	for _, length := range shape {
		require(length >= 0, "it has a tensor of the impossible shape %v", shape[:min(len(shape), maxDims)])
		volume *= float64(max(length, 1))
	}
	require(len(shape) <= maxDims && volume <= maxValues,
		"it has a tensor that is over the limit of %d dimensions and %d values", maxDims, maxValues)
}

func typeOf(dtype torch.DType) program.Type {
	if dtype == torch.Float32 {
		return program.Float32
	}
	return program.Type(dtype.String())
}

// args are an operator's arguments by name. Each is a *value, a []*value, an int, a []int, a float64, a bool or a
// string. A nil *value is None.
type args map[string]any

// apply returns the result of one of libtorch's operators, which has the type of its argument self or input.
func (r *reader) apply(op string, shape []int, a args) *value {
	return r.applyAs(cmp.Or(a["self"], a["input"]).(*value).dtype, op, shape, a)
}

// applyAs adds a step, or computes it now if it reads only constants.
func (r *reader) applyAs(dtype torch.DType, op string, shape []int, a args) *value {
	checkShape(shape)
	s, isConstant := program.Step{Op: op, Shape: shape, Type: typeOf(dtype)}, true
	if r.current != nil {
		s.Module = r.current.name
	}
	var operands []*value
	s.Args = a.encode(func(v *value) program.Ref {
		operands, isConstant = append(operands, v), isConstant && v.isConstant()
		return program.Ref{Key: fmt.Sprint(len(operands) - 1)}
	})
	if isConstant {
		return r.evaluate(s, operands, dtype)
	}
	s.Args = a.encode(r.ref)
	require(len(r.Program.Steps) < maxEntries, "it is over the limit of %d operators", maxEntries)
	return &value{shape: shape, dtype: dtype, ref: r.Program.Add(s)}
}

// encode writes the arguments as a step holds them. It goes in a fixed order, since ref may add steps.
func (a args) encode(ref func(*value) program.Ref) map[string]program.Arg {
	optional := func(v *value) program.Ref {
		if v == nil {
			return program.Ref{}
		}
		return ref(v)
	}
	encoded := map[string]program.Arg{}
	for _, key := range slices.Sorted(maps.Keys(a)) {
		var arg program.Arg
		switch x := a[key].(type) {
		case *value:
			arg.Tensor = optional(x)
		case []*value:
			arg.Tensors = lists.Each(x, optional)
		case int:
			arg.Int = &x
		case []int:
			arg.Ints = append([]int{}, x...)
		case float64:
			arg.Float = new(program.Float(x))
		case bool:
			arg.Bool = &x
		case string:
			arg.Text = &x
		}
		encoded[key] = arg
	}
	return encoded
}

// evaluate computes a step whose keys are the positions of some constants.
func (r *reader) evaluate(s program.Step, operands []*value, dtype torch.DType) *value {
	r.charge(s.Shape, dtype)
	raw := tensorfile.Raw{DType: dtype, Shape: s.Shape}
	p := program.Program{Steps: []program.Step{{Op: program.Input}, s}}
	r.session.Do(func() {
		uploaded := map[string]*torch.Tensor{}
		for i, v := range operands {
			uploaded[fmt.Sprint(i)] = r.computed(v).tensor.Raw().Upload(r.session)
		}
		result := p.Evaluate(r.session, p.Output(), func(key string) *torch.Tensor { return uploaded[key] })
		require(slices.Equal(result.Shape(), s.Shape), "it gives %v where %v was expected", result.Shape(), s.Shape)
		raw.Bytes = result.To(dtype).Bytes()
	})
	return constant("", raw)
}

// ref returns what a step reads for a value.
func (r *reader) ref(v *value) program.Ref {
	if v = r.computed(v); v.ref != (program.Ref{}) {
		return v.ref
	}
	v.ref = r.store(fmt.Sprint("constant_", len(r.stored)), v, program.Constant)
	if kind := typeOf(v.dtype); kind.IsHalf() { // A program holds these in float32.
		a := args{"self": v, "dtype": int(v.dtype)}.encode(r.ref)
		v.ref = r.Program.Add(program.Step{Op: "to.dtype", Args: a, Shape: v.shape, Type: kind})
	}
	return v.ref
}

// store makes a constant one of the program's tensors.
func (r *reader) store(key string, v *value, role program.Role) program.Ref {
	t := program.Tensor{Key: key, Shape: append([]int{}, v.shape...), Role: role, Type: typeOf(v.dtype)}
	if t.Type.IsHalf() {
		t.Type = program.Float32
	}
	r.stored[key], r.Program.Tensors = v, append(r.Program.Tensors, t)
	return program.Ref{Key: key}
}

func (r *reader) cast(v *value, dtype torch.DType) *value {
	if v.dtype == dtype {
		return v
	}
	base, _ := v.parts()
	return v.over(r.applyAs(dtype, "to.dtype", base.shape, args{"self": base, "dtype": int(dtype)}))
}
