package pt2

import (
	"math"
	"slices"

	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models/internal/program"
)

// maxShift limits a normalisation's mean. A larger shift rounds the pixels, and is then no mere normalisation.
const maxShift = 16

// liftNormalization takes out the steps at the start that only scale and shift each channel.
// They are then the model's normalisation, which the bounds do not count as a layer.
func (r *reader) liftNormalization() {
	p, images := &r.Program, program.Ref{Step: 1}
	channels := p.Steps[0].Shape[1]
	if channels > 16 {
		return
	}
	mean, std, last := make([]float64, channels), slices.Repeat([]float64{1}, channels), images
	lifted := images // the last of them that gives float32
	for next := r.soleReader(last); next != p.Output() && next.Step > 0; next = r.soleReader(last) {
		s := p.Step(next)
		values := r.perChannel(s, channels)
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
		if last = next; s.Type == program.Float32 {
			r.Mean, r.Std, lifted = slices.Clone(mean), slices.Clone(std), next
		}
	}
	if r.isTruncated(lifted) {
		r.Mean, r.Std = nil, nil
		return
	}
	if slices.Equal(r.Mean, make([]float64, channels)) && slices.Min(r.Std) == 1 && slices.Max(r.Std) == 1 {
		r.Mean, r.Std = nil, nil
	}
	for i, s := range p.Steps {
		p.Steps[i] = s.Rewired(replacing(lifted, images))
	}
	p.EndAt(p.Output())
}

// isTruncated reports whether a result is cut to a whole number before any weight meets it. Its last bit then matters:
// for an 8-bit image x·255 is whole, and x/(1/255) may lie just below.
func (r *reader) isTruncated(ref program.Ref) bool {
	follows := map[program.Ref]bool{ref: true}
	weight := func(ref program.Ref) bool { return r.stored[ref.Key].role == program.Parameter }
	for i, s := range r.Program.Steps {
		if refs := s.Refs(); slices.ContainsFunc(refs, func(ref program.Ref) bool { return follows[ref] }) {
			casts := s.Name() == "to" && !s.Type.IsReal()
			if casts || slices.Contains(truncating, s.Name()) || s.Args["rounding_mode"].Text != nil {
				return true
			}
			follows[program.Ref{Step: i + 1}] = !slices.ContainsFunc(refs, weight)
		}
	}
	return false
}

var truncating = []string{"floor", "ceil", "trunc", "fix", "frac", "floor_divide", "remainder", "fmod"}

// soleReader returns the one step that reads a result, or else no step.
func (r *reader) soleReader(ref program.Ref) (reader program.Ref) {
	for i, s := range r.Program.Steps {
		if slices.Contains(s.Refs(), ref) {
			if reader.Step != 0 {
				return program.Ref{}
			}
			reader.Step = i + 1
		}
	}
	return reader
}

func keepsValues(s program.Step) bool {
	return slices.Contains([]string{"reshape", "unsqueeze", "detach", "to"}, s.Name()) && isWide(s.Type)
}

func isWide(t program.Type) bool { return t == program.Float32 || t == program.Float64 }

// perChannel returns the second operand of a step for each channel, or nil unless it is a fixed and finite value for each.
func (r *reader) perChannel(s program.Step, channels int) []float64 {
	values, ref := []float64{s.Number("other", math.NaN())}, s.Args["other"].Tensor
	shape := r.Program.Step(ref).Shape
	for s := r.Program.Step(ref); keepsValues(s); s = r.Program.Step(ref) {
		ref = s.Args["self"].Tensor
	}
	if t, stored := r.stored[ref.Key]; stored && t.role != program.Parameter {
		if shape == nil {
			shape = t.Shape
		}
		if n := number.Product(t.Shape); len(shape) > 4 || n != 1 && (n != channels || len(shape) < 3 || shape[len(shape)-3] != n) {
			return nil
		}
		values = t.Floats()
	}
	if len(values) == 0 || slices.ContainsFunc(values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }) {
		return nil
	}
	return slices.Repeat(values, channels/len(values))
}
