// Package program holds a network as a list of libtorch's operators, as torch.export records
// one, and lowers it to a graph. Only the operators on a list can be part of it.
package program

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

// maxSteps limits a program's length.
const maxSteps = 50_000

// Input is the operator of a program's first step, which stands for the images.
const Input = "input"

// StraightThrough is an operator of advgap's own. Its result has the values of the argument
// "other" and the gradient of "self", as a tensor has after a change that autograd did not see.
const StraightThrough = "straight_through"

// A Type is PyTorch's name for the type of a tensor's elements, such as "int64". The zero value is float32.
type Type string

// These are the types of real numbers.
const (
	Float32  Type = ""
	Float64  Type = "float64"
	Float16  Type = "float16"
	BFloat16 Type = "bfloat16"
)

// IsHalf reports whether it is a real number of 16 bits.
func (t Type) IsHalf() bool { return t == Float16 || t == BFloat16 }

// IsReal reports whether it is a real number of any precision.
func (t Type) IsReal() bool { return t == Float32 || t == Float64 || t.IsHalf() }

// hasGradient reports whether autograd follows a tensor of this type.
func (t Type) hasGradient() bool { return t.IsReal() || t == "complex" }

// dtype is libtorch's type of that name.
func (t Type) dtype() torch.DType {
	for dtype := range torch.BFloat16 + 1 {
		if t != Float32 && Type(dtype.String()) == t {
			return dtype
		}
	}
	return torch.Float32
}

// A Program is a function of images, stored tensors and random numbers. Its last step gives the logits.
type Program struct {
	Tensors []Tensor `json:"tensors"`
	Steps   []Step   `json:"steps"`

	// Chunked says that it is right only on batches of its recorded size, so others are cut and padded to that.
	Chunked bool `json:"chunked,omitempty"`
	// Notes are what its user should hear of.
	Notes []string `json:"notes,omitempty"`
}

// A Role is what PyTorch holds a tensor as.
type Role string

// A constant is no part of the state dict.
const (
	Parameter Role = "parameter"
	Buffer    Role = "buffer"
	Constant  Role = "constant"
)

// A Tensor is one that is stored with the program.
type Tensor struct {
	Key   string `json:"key"`
	Shape []int  `json:"shape"`
	Role  Role   `json:"role"`
	Type  Type   `json:"type,omitempty"` // never one of 16 bits: those are held in float32, and a step casts them
}

// A Step applies an operator.
type Step struct {
	Op     string         `json:"op"` // libtorch's name, with its overload, such as "add.Tensor"
	Args   map[string]Arg `json:"args,omitempty"`
	Result int            `json:"result,omitempty"` // which of the operator's results is meant
	Shape  []int          `json:"shape"`            // of that, as it was recorded: with the batch
	Type   Type           `json:"type,omitempty"`   // of that
	Module string         `json:"module,omitempty"`
}

// A Ref is a step's result, by the step's place from 1, or a stored tensor, by its key. The zero value is no tensor.
type Ref struct {
	Step int    `json:"step,omitempty"`
	Key  string `json:"key,omitempty"`
}

// An Arg is one argument. At most one field is set, and with none it is Python's None.
type Arg struct {
	Tensor  Ref     `json:"tensor,omitzero"`
	Tensors []Ref   `json:"tensors,omitzero"`
	Int     *int    `json:"int,omitempty"`
	Ints    []int   `json:"ints,omitzero"`
	Float   *Float  `json:"float,omitempty"`
	Floats  []Float `json:"floats,omitzero"`
	Bool    *bool   `json:"bool,omitempty"`
	Text    *string `json:"text,omitempty"`
}

// A Float is a number that may be infinite, which JSON holds as text.
type Float float64

// MarshalJSON writes the number exactly.
func (f Float) MarshalJSON() ([]byte, error) {
	return json.Marshal(strconv.FormatFloat(float64(f), 'g', -1, 64))
}

// UnmarshalJSON reads a number, in quotes or not.
func (f *Float) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseFloat(strings.Trim(string(text), `"`), 64)
	*f = Float(value)
	return err
}

// Name is the operator's name without its overload.
func (s Step) Name() string {
	name, _, _ := strings.Cut(s.Op, ".")
	return name
}

// Refs lists the tensors that a step reads, in the order of its arguments' names.
func (s Step) Refs() (refs []Ref) {
	for _, key := range slices.Sorted(maps.Keys(s.Args)) {
		refs = append(append(refs, s.Args[key].Tensor), s.Args[key].Tensors...)
	}
	return slices.DeleteFunc(refs, func(r Ref) bool { return r == Ref{} })
}

// With returns the step with a tensor for one of its arguments.
func (s Step) With(key string, r Ref) Step {
	s.Args = maps.Clone(s.Args)
	s.Args[key] = Arg{Tensor: r}
	return s
}

// Rewired returns the step with f's choice in place of each tensor that it reads.
func (s Step) Rewired(f func(Ref) Ref) Step {
	s.Args = maps.Clone(s.Args)
	for key, a := range s.Args {
		a.Tensor, a.Tensors = f(a.Tensor), slices.Clone(a.Tensors)
		for i, r := range a.Tensors {
			a.Tensors[i] = f(r)
		}
		s.Args[key] = a
	}
	return s
}

// Add appends a step, and returns its result.
func (p *Program) Add(s Step) Ref {
	p.Steps = append(p.Steps, s)
	return Ref{Step: len(p.Steps)}
}

// Step returns the step that a reference stands for, or the zero step if it is no step's result.
func (p *Program) Step(r Ref) Step {
	if r.Step == 0 {
		return Step{}
	}
	return p.Steps[r.Step-1]
}

// Into hands the program to a models.Program, which exports no other way in than its stored form.
func (p *Program) Into(holder json.Unmarshaler) error {
	text, err := json.Marshal(p)
	return cmp.Or(err, holder.UnmarshalJSON(text))
}

// Output is the reference of the logits.
func (p *Program) Output() Ref { return Ref{Step: len(p.Steps)} }

// EndAt makes a step's result the output. It drops the steps and the constants that this does not depend on.
func (p *Program) EndAt(output Ref) {
	needed, renumbered := p.needs(output), map[Ref]Ref{}
	steps := p.Steps
	p.Steps = nil
	for i, s := range steps {
		if old := (Ref{Step: i + 1}); needed[old] || i == 0 {
			renumbered[old] = p.Add(s.Rewired(func(r Ref) Ref { return cmp.Or(renumbered[r], r) }))
		}
	}
	p.Tensors = slices.DeleteFunc(p.Tensors, func(t Tensor) bool { return t.Role == Constant && !needed[Ref{Key: t.Key}] })
}

// needs is the set of all that a result is computed from, itself included.
func (p *Program) needs(result Ref) map[Ref]bool {
	needed := map[Ref]bool{result: true}
	for i, s := range slices.Backward(p.Steps[:result.Step]) {
		if needed[Ref{Step: i + 1}] {
			for _, r := range s.Refs() {
				needed[r] = true
			}
		}
	}
	return needed
}

// Reads reports whether any step reads a stored tensor.
func (p *Program) Reads(key string) bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool { return slices.Contains(s.Refs(), Ref{Key: key}) })
}

// FormatVersion is the first version of the model file that can hold the program.
func (p *Program) FormatVersion() int {
	later := func(s Step) bool { return s.Type != Float32 || s.Op == StraightThrough || s.IsRandom() }
	if slices.ContainsFunc(p.Steps, later) || slices.ContainsFunc(p.Tensors, func(t Tensor) bool { return t.Type != Float32 }) {
		return 3
	}
	return 2
}

// Check refuses an operator that is not on the list, and a reference to what is not there.
func (p *Program) Check() error {
	if len(p.Steps) < 2 || len(p.Steps) > maxSteps || p.Steps[0].Op != Input || len(p.Steps[0].Shape) != 4 {
		return fmt.Errorf("a program needs one input of N×C×H×W images, and from 1 to %d operators", maxSteps)
	}
	stored := map[string]bool{"": true}
	for _, t := range p.Tensors {
		if stored[t.Key] || !isShape(t.Shape) {
			return fmt.Errorf("its tensor %q is listed twice, or has an impossible shape", t.Key)
		}
		stored[t.Key] = true
	}
	for i, s := range p.Steps {
		if i > 0 && !Allowed(s.Name()) || distributions[s.Name()] != nil && s.Result > 0 { // A mask would be a new draw.
			return Refusal(s.Name(), s.Module)
		}
		if !isShape(s.Shape) || s.Result < 0 || slices.ContainsFunc(s.Refs(), func(r Ref) bool { return r.Step < 0 || r.Step > i || !stored[r.Key] }) {
			return fmt.Errorf("its operator %d, %.40q, has an impossible shape, or reads what is not there", i, s.Op)
		}
	}
	if in, out := p.Steps[0].Shape, p.Step(p.Output()).Shape; len(out) != 2 || in[0] < 1 || out[0] != in[0] {
		return fmt.Errorf("it makes %v of images of %v, not a row of logits for each", out, in)
	}
	return nil
}

func isShape(shape []int) bool {
	const maxDims, maxValues = 12, 1 << 36
	return len(shape) <= maxDims && number.Volume(shape) <= maxValues && !slices.ContainsFunc(shape, func(n int) bool { return n < 0 || n > maxValues })
}
