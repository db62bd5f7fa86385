package models

// IsRandom reports whether a forward pass in evaluation mode draws random numbers. They are the session's.
func (a Architecture) IsRandom() bool { return a.Program != nil && a.Graph().Draw() != nil }

// StraightThrough returns a model with the same outputs, whose gradient passes through rounding, signs and casts to
// integers as through the identity (BPDA). It returns nil if the model has no such step, or passes a gradient itself.
func (m *Model) StraightThrough() *Model {
	if m.Architecture.Program == nil {
		return nil
	}
	source := m.Architecture.Program.source.WithSurrogates()
	if source == nil {
		return nil
	}
	g, params, err := source.Lower()
	if err != nil {
		return nil
	}
	other := *m
	other.Architecture.Program = &Program{*source, g, params}
	return &other
}
