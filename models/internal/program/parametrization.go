package program

import (
	"fmt"
	"slices"
	"strings"
)

// WithStoredWeights returns the program with a stored tensor in place of each weight of a conv or linear layer that it
// computes from constants, as PyTorch's parametrisations do, or holds under an unusual name.
// sources has, by each new key, what p takes that tensor from.
func (p *Program) WithStoredWeights() (_ *Program, sources map[string]Ref) {
	plain, varies := *p, map[Ref]bool{{Step: 1}: true}
	plain.Steps, plain.Tensors, sources = slices.Clone(p.Steps), slices.Clone(p.Tensors), map[string]Ref{}
	isVarying := func(r Ref) bool { return varies[r] }
	for i, s := range p.Steps[1:] {
		varies[Ref{Step: i + 2}] = s.IsRandom() || slices.ContainsFunc(s.Refs(), isVarying)
		weight, bias := s.Args["weight"].Tensor, s.Args["bias"].Tensor
		isUsual := strings.HasSuffix(weight.Key, ".weight") && (bias == Ref{} || bias.Key == s.layerName()+".bias")
		if !slices.Contains([]string{"conv2d", "convolution", "linear"}, s.Name()) || isUsual || varies[weight] || varies[bias] || s.Type != Float32 {
			continue
		}
		name := fmt.Sprintf("%s (computed, %d)", s.Module, i)
		if slices.ContainsFunc(p.Tensors, func(t Tensor) bool { return strings.HasPrefix(t.Key, name) }) {
			continue
		}
		for _, part := range []string{"weight", "bias"} {
			if key, from := name+"."+part, s.Args[part].Tensor; from != (Ref{}) {
				plain.Tensors, sources[key] = append(plain.Tensors, Tensor{Key: key, Shape: p.shape(from), Role: Parameter}), from
				plain.Steps[i+1] = plain.Steps[i+1].With(part, Ref{Key: key})
			}
		}
	}
	plain.EndAt(plain.Output())
	return &plain, sources
}

func (p *Program) shape(r Ref) []int {
	if i := slices.IndexFunc(p.Tensors, func(t Tensor) bool { return t.Key == r.Key }); i >= 0 {
		return p.Tensors[i].Shape
	}
	return p.Step(r).Shape
}
