package models

import (
	"github.com/advgap/advgap/models/internal/program"
	"github.com/advgap/advgap/torch"
)

// WithoutParametrizations returns the same function, in which each weight that a program computes
// from constants is stored. Its layer is then one that certificates have a rule for.
func (m *Model) WithoutParametrizations(s *torch.Session) *Model {
	plain, sources := m.Architecture.withStoredWeights()
	other := m.With(nil)
	other.Architecture = plain
	stored := func(key string) *torch.Tensor { return m.Weights[key] }
	for key, from := range sources {
		other.Weights[key] = s.Compute(func() *torch.Tensor { return m.Architecture.Program.source.Evaluate(s, from, stored) })
	}
	return other
}

// WithoutParametrizations returns the architecture of [Model.WithoutParametrizations].
func (a Architecture) WithoutParametrizations() Architecture {
	a, _ = a.withStoredWeights()
	return a
}

func (a Architecture) withStoredWeights() (Architecture, map[string]program.Ref) {
	if a.Program == nil {
		return a, nil
	}
	plain, sources := a.Program.source.WithStoredWeights()
	g, params, err := plain.Lower()
	if len(sources) == 0 || err != nil {
		return a, nil
	}
	a.Program = &Program{*plain, g, params}
	return a, sources
}
