package pt2

import (
	"math"
	"slices"

	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models/internal/program"
)

// liftNormalization takes out the steps at the start that only scale and shift each channel.
// They are then the model's normalisation, which the bounds do not count as a layer.
func (r *reader) liftNormalization() {
	p, images := &r.Program, program.Ref{Step: 1}
	channels := p.Steps[0].Shape[1]
	if channels > 16 {
		return
	}
	mean, std, last := make([]float64, channels), slices.Repeat([]float64{1}, channels), images
	for next := r.soleReader(last); next != p.Output(); next = r.soleReader(last) {
		s := p.Step(next)
		values := r.perChannel(s, channels)
		if values == nil || s.Args["self"].Tensor != last || len(s.Args) != 2 || (s.Name() == "mul" || s.Name() == "div") && !(slices.Min(values) > 0) {
			break
		}
		if !slices.Contains([]string{"sub", "add", "div", "mul"}, s.Name()) {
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
		last = next
	}
	if last == images {
		return
	}
	r.Mean, r.Std = mean, std
	for _, s := range p.Steps {
		for key, a := range s.Args {
			if a.Tensor == last {
				s.Args[key] = program.Arg{Tensor: images}
			}
			for i := slices.Index(a.Tensors, last); i >= 0; i = slices.Index(a.Tensors, last) {
				a.Tensors[i] = images
			}
		}
	}
}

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

// perChannel returns the second operand of a step for each channel, or nil unless it is a fixed and finite value for each.
func (r *reader) perChannel(s program.Step, channels int) []float64 {
	values, ref := []float64{s.Number("other", math.NaN())}, s.Args["other"].Tensor
	shape := r.Program.Step(ref).Shape
	for slices.Contains([]string{"reshape", "unsqueeze", "detach"}, r.Program.Step(ref).Name()) {
		ref = r.Program.Step(ref).Args["self"].Tensor
	}
	if i := slices.IndexFunc(r.Program.Tensors, func(t program.Tensor) bool { return t.Key == ref.Key && t.Role != program.Parameter }); i >= 0 {
		t := r.Tensors[i]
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
