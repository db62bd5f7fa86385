package onnx

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/advgap/advgap/models/internal/program"
)

// A step lowers to a layer only if its weights are its own, and have the keys that PyTorch would give them.

var layerSteps = []string{"conv1d", "conv2d", "conv3d", "linear", "batch_norm", "layer_norm", "group_norm"}

// fuseScalesAndShifts merges arithmetic on each channel into the convolution or the linear layer before it.
// TensorFlow writes a bias or a batch norm in that way.
func (r *reader) fuseScalesAndShifts() {
	p, readers := &r.Program, map[program.Ref]int{}
	for _, s := range p.Steps {
		for _, ref := range s.Refs() {
			readers[ref]++
		}
	}
	for i, s := range p.Steps {
		if in := s.Args["self"].Tensor; readers[in] == 1 && s.Type == program.Float32 {
			layer := p.Step(in)
			if layer.Op == mul && s.Op == add {
				layer = r.diagonal(layer)
			}
			if fused, ok := r.fuse(layer, s); ok {
				p.Steps[i] = fused
			}
		}
	}
	p.EndAt(p.Output())
}

// maxDiagonal limits the features whose scales become a square matrix.
const maxDiagonal = 1024

// diagonal returns a scale of each channel as a layer, if it can. Keras's batch norm after an activation or a sum is a
// scale and a shift with no layer to merge into. It is not made a batch norm, which training would give new statistics.
func (r *reader) diagonal(s program.Step) program.Step {
	in, scales, rank := s.Args["self"].Tensor, r.stored[s.Args["other"].Tensor.Key], len(s.Shape)
	if scales == nil || rank < 2 || scales.size() < 2 || scales.size() != scales.withRank(rank).shape[1] ||
		!slices.Equal(r.Program.Step(in).Shape, s.Shape) {
		return s
	}
	channels, a := scales.size(), args{"input": &value{ref: in}}
	switch {
	case rank == 4:
		s.Op, a["weight"], a["groups"] = "conv2d", scales.reshaped(channels, 1, 1, 1), channels
	case rank == 2 && channels <= maxDiagonal:
		s.Op, a["weight"] = "linear", r.apply("diag", []int{channels, channels}, args{"self": scales.reshaped(channels)})
	default:
		return s
	}
	s.Args = a.encode(r.ref)
	return s
}

// fuse returns a layer that also does what the next step does.
func (r *reader) fuse(layer, next program.Step) (_ program.Step, ok bool) {
	axis, isAffine := map[string]int{"conv2d": 1, "linear": len(layer.Shape) - 1}[layer.Op]
	stored := func(s program.Step, key string) *value { return r.stored[s.Args[key].Tensor.Key] }
	weight, bias, other := stored(layer, "weight"), stored(layer, "bias"), stored(next, "other")
	if layer.Op == "linear" && weight != nil && layer.Args["bias"].Tensor.Step == 0 && addsZeroLogit(next) {
		layer = layer.With("weight", r.ref(r.padded(weight, []int{1, 0}, []int{0, 0}, 0)))
		if layer.Shape = next.Shape; bias != nil {
			layer = layer.With("bias", r.ref(r.padded(bias, []int{1}, []int{0}, 0)))
		}
		return layer, true
	}
	scales, shifts := next.Op == mul || next.Op == div, next.Op == add || next.Op == sub
	if !isAffine || !scales && !shifts || weight == nil || other == nil || layer.Args["bias"].Tensor.Step > 0 ||
		!slices.Equal(layer.Shape, next.Shape) || other.size() != other.withRank(len(next.Shape)).shape[axis] {
		return layer, false
	}
	unusable := func(x float64) bool { return math.IsNaN(x) || math.IsInf(x, 0) || x == 0 && next.Op == div }
	if slices.ContainsFunc(elements[float64](r, other), unusable) {
		return layer, false
	}
	change := func(key string, v *value) {
		perChannel := other.reshaped(with(ones(v.rank()), 0, other.size())...)
		changed := r.apply(next.Op, v.shape, args{"self": v, "other": perChannel})
		changed.tensor.Key = v.tensor.Key
		layer = layer.With(key, r.ref(changed))
	}
	if scales {
		change("weight", weight)
	} else if bias == nil {
		bias = r.realConstant(make([]float64, next.Shape[axis]), other.dtype, next.Shape[axis])
	}
	if bias != nil {
		change("bias", bias)
	}
	return layer, scales || !r.cancels(weight, bias, stored(layer, "bias"))
}

// cancels reports whether a shift took away nearly all of a large bias. What is left is then mostly rounding, which a
// certificate of the merged layer could not see.
func (r *reader) cancels(weight, before, after *value) bool {
	const ratio = 64
	largest, left := floats.Norm(elements[float64](r, weight), math.Inf(1)), elements[float64](r, after)
	for i, b := range elements[float64](r, before) {
		if math.Abs(b) > ratio*max(largest, math.Abs(left[i])) {
			return true
		}
	}
	return false
}

var weightKey = regexp.MustCompile(`^(\w+(?:\.\w+)*)\.weight$`)

// nameLayers gives each layer its own weights. It keeps the file's name for it if that is one of PyTorch's.
func (r *reader) nameLayers() {
	p := &r.Program
	for i, s := range p.Steps {
		weight := r.stored[s.Args["weight"].Tensor.Key]
		if !slices.Contains(layerSteps, s.Op) || weight == nil {
			continue
		}
		name := fmt.Sprint(s.Op, "_", i)
		if match := weightKey.FindStringSubmatch(weight.tensor.Key); match != nil && r.stored[match[0]] == nil {
			name = match[1]
		}
		for r.stored[name] != nil || r.stored[name+".weight"] != nil {
			name += "_"
		}
		for _, key := range slices.Sorted(maps.Keys(s.Args)) {
			if v := r.stored[s.Args[key].Tensor.Key]; v != nil && key != "input" {
				role := program.Parameter
				if strings.HasPrefix(key, "running_") {
					role = program.Buffer
				}
				r.charge(v.shape, v.dtype)
				p.Steps[i] = p.Steps[i].With(key, r.store(name+"."+key, v, role))
			}
		}
	}
	p.EndAt(p.Output())
}
