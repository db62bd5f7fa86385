package pt2

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/advgap/advgap/models/internal/program"
	"github.com/advgap/advgap/torch"
)

// An export knows shapes and no values. What it leaves open about its stored tensors is computed here, on the CPU.

// unknown returns the symbol that a size is, if it has no value yet.
func (r *reader) unknown(n symbolic) (name string, ok bool) {
	formula := r.resolve(n).Expr.Formula
	if match := symbol.FindStringSubmatch(formula); match != nil && match[0] == formula {
		_, known := r.symbols[match[1]]
		return match[1], !known
	}
	return "", false
}

// countSelected finds the size of what a mask selects, which the export leaves open even where the mask is a constant.
func (r *reader) countSelected(s program.Step, output string) {
	masks := s.Refs()
	if s.Op != "nonzero" && s.Op != "nonzero_numpy" && s.Op != "where" { // Those take only a mask.
		noMask := func(ref program.Ref) bool { return r.typeOf(ref) != "bool" && r.typeOf(ref) != "uint8" }
		masks = slices.DeleteFunc(slices.Clone(s.Args["indices"].Tensors), noMask)
	}
	for _, size := range r.TensorValues[output].Sizes {
		if name, open := r.unknown(size); open && len(masks) > 0 {
			r.symbols[name] = r.measure(s.Name(), masks[0], func(mask *torch.Tensor) *torch.Tensor { return mask.To(torch.Bool).Sum() })
		}
	}
}

// readItem finds the number that item() makes of a constant.
func (r *reader) readItem(n node) {
	if len(n.Inputs) == 0 || n.Inputs[0].Arg.Tensor == nil || len(n.Outputs) == 0 {
		return
	}
	if result := cmp.Or(n.Outputs[0].SymInt, n.Outputs[0].SymFloat); result != nil {
		if name, open := r.unknown(*result); open {
			r.symbols[name] = r.measure("item", r.read(n.Inputs[0].Arg.Tensor.Name), (*torch.Tensor).Detach)
		}
	}
}

// measure returns the number that f makes of a tensor, which must not depend on the images. op needs that number.
func (r *reader) measure(op string, ref program.Ref, f func(*torch.Tensor) *torch.Tensor) (value float64) {
	if r.err != nil {
		return 0
	}
	err := torch.Run(torch.CPU, func(s *torch.Session) error {
		constant := r.Program.Evaluate(s, ref, func(key string) *torch.Tensor {
			r.measured[key] = true
			return r.upload(s, key)
		})
		if constant == nil {
			r.refusef("calls the operator %q for a size or a number that depends on the images' values "+
				"or on random numbers, which advgap cannot follow; %s", op, program.Advice)
		} else {
			value = f(constant).Item()
		}
		return nil
	})
	r.err = cmp.Or(r.err, err)
	return value
}

// upload returns a stored tensor in the type that a program holds it in.
func (r *reader) upload(s *torch.Session, key string) *torch.Tensor {
	t := r.stored[key].Raw().Upload(s)
	if r.typeOf(program.Ref{Key: key}) == program.Float32 {
		return t.To(torch.Float32)
	}
	return t
}

// drifting lists the stored tensors that each call changes anew. A change that a second call only repeats, such as a clamp, is harmless.
func (r *reader) drifting() []string {
	changes := map[string]program.Ref{}
	for key, t := range r.stored {
		if t.value.ref != t.first {
			changes[key] = t.value.ref
		}
	}
	for i, spec := range r.GraphModule.Signature.OutputSpecs { // A decomposed program returns its changes.
		if s := cmp.Or(spec.Buffer, spec.Parameter); s != nil && i < len(r.Outputs) && r.Outputs[i].Tensor != nil {
			changes[s.key()] = r.read(r.Outputs[i].Tensor.Name)
		}
	}
	keys := slices.Sorted(maps.Keys(changes))
	if keys == nil || r.err != nil {
		return nil
	}
	r.err = torch.Run(torch.CPU, func(s *torch.Session) error {
		call := func(state map[string]*torch.Tensor) map[string]*torch.Tensor { // What depends on the images is nil.
			next := map[string]*torch.Tensor{}
			for key, ref := range changes {
				next[key] = r.Program.Evaluate(s, ref, func(key string) *torch.Tensor { return cmp.Or(state[key], r.upload(s, key)) })
			}
			return next
		}
		once := call(nil)
		twice := call(once)
		settled := func(key string) bool { return once[key] != nil && bytes.Equal(once[key].Bytes(), twice[key].Bytes()) }
		keys = slices.DeleteFunc(keys, settled)
		return nil
	})
	return keys
}
