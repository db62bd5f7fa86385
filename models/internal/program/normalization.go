package program

import (
	"math"
	"slices"

	"github.com/advgap/advgap/internal/number"
)

// MaxShift limits a normalisation's mean. A larger shift rounds the pixels, and is then no mere normalisation.
const MaxShift = 16

// LiftNormalization takes out the steps at the start that only scale and shift each channel, by at most maxShift.
// They are then the model's normalisation, which the bounds do not count as a layer. stored gives a tensor's values.
func (p *Program) LiftNormalization(stored func(key string) []float64, maxShift float64) (means, stds []float64) {
	images, channels := Ref{Step: 1}, p.Steps[0].Shape[1]
	if channels > 16 {
		return nil, nil
	}
	mean, std, last := make([]float64, channels), slices.Repeat([]float64{1}, channels), images
	lifted := images // the last of them that gives float32
	for next := p.soleReader(last); next != p.Output() && next.Step > 0; next = p.soleReader(last) {
		s := p.Step(next)
		values := p.perChannel(s, channels, stored)
		if s.Name() == "to" {
			values = []float64{1}
		}
		if values == nil || s.Args["self"].Tensor != last || len(s.Args) != 2 || !isWide(s.Type) {
			break
		}
		scales := (s.Name() == "mul" || s.Name() == "div") && slices.Min(values) > 0
		if !scales && !slices.Contains([]string{"sub", "add", "to"}, s.Name()) {
			break
		}
		for c, v := range values {
			switch s.Name() {
			case "sub":
				mean[c] += v * std[c]
			case "add":
				mean[c] -= v * std[c]
			case "div":
				std[c] *= v
			case "mul":
				std[c] /= v
			}
		}
		if max(slices.Max(mean), -slices.Min(mean)) > maxShift {
			break
		}
		if last = next; s.Type == Float32 {
			means, stds, lifted = slices.Clone(mean), slices.Clone(std), next
		}
	}
	if p.isTruncated(lifted) {
		return nil, nil
	}
	if slices.Equal(means, make([]float64, channels)) && slices.Min(stds) == 1 && slices.Max(stds) == 1 {
		means, stds = nil, nil
	}
	for i, s := range p.Steps {
		p.Steps[i] = s.Rewired(Replacing(lifted, images))
	}
	p.EndAt(p.Output())
	return means, stds
}

// isTruncated reports whether a result is cut to a whole number before any weight meets it. Its last bit then matters:
// for an 8-bit image x·255 is whole, and x/(1/255) may lie just below.
func (p *Program) isTruncated(ref Ref) bool {
	follows := map[Ref]bool{ref: true}
	parameters := map[string]bool{}
	for _, t := range p.Tensors {
		parameters[t.Key] = t.Role == Parameter
	}
	weight := func(ref Ref) bool { return parameters[ref.Key] }
	for i, s := range p.Steps {
		if refs := s.Refs(); slices.ContainsFunc(refs, func(ref Ref) bool { return follows[ref] }) {
			casts := s.Name() == "to" && !s.Type.IsReal()
			if casts || slices.Contains(truncating, s.Name()) || s.Args["rounding_mode"].Text != nil {
				return true
			}
			follows[Ref{Step: i + 1}] = !slices.ContainsFunc(refs, weight)
		}
	}
	return false
}

var truncating = []string{"floor", "ceil", "trunc", "fix", "frac", "floor_divide", "remainder", "fmod"}

// soleReader returns the one step that reads a result, or else no step.
func (p *Program) soleReader(ref Ref) (reader Ref) {
	for i, s := range p.Steps {
		if slices.Contains(s.Refs(), ref) {
			if reader.Step != 0 {
				return Ref{}
			}
			reader.Step = i + 1
		}
	}
	return reader
}

func keepsValues(s Step) bool {
	return slices.Contains([]string{"reshape", "unsqueeze", "detach", "to"}, s.Name()) && isWide(s.Type)
}

func isWide(t Type) bool { return t == Float32 || t == Float64 }

// perChannel returns the second operand of a step for each channel, or nil unless it is a fixed and finite value for each.
func (p *Program) perChannel(s Step, channels int, stored func(key string) []float64) []float64 {
	values, ref := []float64{s.Number("other", math.NaN())}, s.Args["other"].Tensor
	shape := p.Step(ref).Shape
	for s := p.Step(ref); keepsValues(s); s = p.Step(ref) {
		ref = s.Args["self"].Tensor
	}
	isFixed := func(t Tensor) bool { return t.Key == ref.Key && t.Role != Parameter }
	if i := slices.IndexFunc(p.Tensors, isFixed); i >= 0 {
		t := p.Tensors[i]
		if shape == nil {
			shape = t.Shape
		}
		if n := number.Product(t.Shape); len(shape) > 4 || n != 1 && (n != channels || len(shape) < 3 || shape[len(shape)-3] != n) {
			return nil
		}
		values = stored(t.Key)
	}
	if len(values) == 0 || slices.ContainsFunc(values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }) {
		return nil
	}
	return slices.Repeat(values, channels/len(values))
}

// Replacing is for [Step.Rewired].
func Replacing(old, with Ref) func(Ref) Ref {
	return func(ref Ref) Ref {
		if ref == old {
			return with
		}
		return ref
	}
}
