package models

import (
	"slices"
	"strings"

	"github.com/advgap/advgap/models/internal/program"
)

// WithoutSoftmax returns the network up to its logits, if it ends in a softmax or a log_softmax over the classes, and
// whether it does. Neither changes a prediction, and the logits' differences are what attacks and certificates need.
func (a Architecture) WithoutSoftmax() (_ Architecture, found bool) {
	if a.Program == nil {
		return a, false
	}
	p := *a.Program
	last := p.source.Output()
	if step := p.source.Step(last); step.Args["self"].Tensor.Step > 0 &&
		(step.Name() == "log" || step.Name() == "exp" && strings.HasSuffix(p.source.Step(step.Args["self"].Tensor).Name(), "log_softmax")) {
		last = step.Args["self"].Tensor
	}
	for isSoftmax(p.source.Step(last)) {
		last, found = p.source.Step(last).Args["self"].Tensor, true
	}
	if !found {
		return a, false
	}
	p.source.Steps = slices.Clip(p.source.Steps[:last.Step])
	var err error
	if p.graph, _, err = p.source.Lower(); err != nil {
		return a, false
	}
	a.Program = &p
	return a, true
}

// isSoftmax reports whether a step is a softmax, or its logarithm, over the classes and in float32.
func isSoftmax(s program.Step) bool {
	dim := s.Args["dim"].Int
	return slices.Contains([]string{"softmax", "_softmax", "log_softmax", "_log_softmax"}, s.Name()) &&
		len(s.Shape) == 2 && dim != nil && (*dim == 1 || *dim == -1) && s.Type == program.Float32 && s.Args["self"].Tensor.Step > 0
}

// WithoutSoftmax returns the model up to its logits. See [Architecture.WithoutSoftmax].
func (m *Model) WithoutSoftmax() *Model {
	plain := *m
	plain.Architecture, _ = m.Architecture.WithoutSoftmax()
	return &plain
}
