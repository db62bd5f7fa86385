package models

import "github.com/advgap/advgap/torch"

// Folded returns the same function in evaluation mode, with each batch norm that
// directly follows a conv or linear layer merged into that layer.
func (m *Model) Folded() *Model {
	folded := m.With(nil)
	folded.Architecture.Layers = m.Architecture.Layers.rewrite(func(seq Sequence) Sequence {
		out := seq[:0]
		for _, layer := range seq {
			if norm, ok := layer.(BatchNorm); ok && len(out) > 0 {
				if name, biased := withBias(out[len(out)-1]); biased != nil {
					out[len(out)-1] = biased
					fold(folded.Weights, name, norm)
					continue
				}
			}
			out = append(out, layer)
		}
		return out
	})
	return folded
}

// withBias returns a conv or linear layer with a bias, and nil for any other.
func withBias(layer Layer) (name string, biased Layer) {
	switch l := layer.(type) {
	case Conv:
		l.Bias = true
		return l.Name, l
	case Linear:
		l.Bias = true
		return l.Name, l
	}
	return "", nil
}

func fold(w Weights, name string, norm BatchNorm) {
	weight := w[name+".weight"]
	scale, shift := norm.Affine(w)
	if bias := w[name+".bias"]; bias != nil {
		shift = shift.Add(bias.Mul(scale))
	}
	w[name+".bias"] = shift
	w[name+".weight"] = weight.Session().Compute(func() *torch.Tensor {
		return weight.Flatten(1).Mul(scale.Unsqueeze(1)).Reshape(weight.Shape()...)
	})
	for _, p := range norm.params(weight.Shape()) {
		delete(w, p.Key)
	}
}
