package models

import (
	"slices"
	"strings"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

// Head names the linear layer that gives the logits. It is "" if the network ends in another operator.
func (a Architecture) Head() string {
	if a.Program == nil {
		head, _ := a.Graph().Output().Op.(graph.Linear)
		return head.Name
	}
	last := a.Program.source.Step(a.Program.source.Output())
	if name, stored := strings.CutSuffix(last.Args["weight"].Tensor.Key, ".weight"); stored && last.Name() == "linear" {
		return name
	}
	return ""
}

// WithNewHead returns the model with an untrained last layer for so many classes, drawn as PyTorch draws it.
func (m *Model) WithNewHead(s *torch.Session, classes int) (*Model, error) {
	changed, head := m.With(nil), m.Architecture.Head()
	if head == "" {
		return nil, fault.Newf("it does not end in a linear layer, so it has no head to replace")
	}
	inHead := func(key string) bool { return key == head+".weight" || key == head+".bias" }
	a := &changed.Architecture
	if a.Program == nil {
		a.Layers = a.Layers.rewrite(func(layer Layer) Layer {
			if linear, ok := layer.(graph.Linear); ok && linear.Name == head {
				linear.Out = classes
				return linear
			}
			return layer
		})
	} else {
		source := a.Program.source
		source.Steps, source.Tensors = slices.Clone(source.Steps), slices.Clone(source.Tensors)
		last := &source.Steps[len(source.Steps)-1]
		last.Shape = []int{last.Shape[0], classes}
		for i, t := range source.Tensors {
			if inHead(t.Key) {
				source.Tensors[i].Shape = append([]int{classes}, t.Shape[1:]...)
			}
		}
		a.Program = &Program{}
		if err := source.Into(a.Program); err != nil {
			return nil, err
		}
	}
	for _, p := range a.Params() {
		if inHead(p.Key) {
			p.FanIn = m.Weights[head+".weight"].Shape()[1]
			changed.Weights[p.Key] = PyTorchInit.draw(s, p)
		}
	}
	changed.Classes = nil
	return changed, a.Validate()
}
