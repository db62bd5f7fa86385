package onnx

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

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
			if fused, ok := r.fuse(p.Step(in), s); ok {
				p.Steps[i] = fused
			}
		}
	}
	p.EndAt(p.Output())
}

// fuse returns a layer that also does what the next step does.
func (r *reader) fuse(layer, next program.Step) (_ program.Step, ok bool) {
	axis, isAffine := map[string]int{"conv2d": 1, "linear": len(layer.Shape) - 1}[layer.Op]
	stored := func(s program.Step, key string) *value { return r.stored[s.Args[key].Tensor.Key] }
	weight, bias, other := stored(layer, "weight"), stored(layer, "bias"), stored(next, "other")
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
	return layer, true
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
