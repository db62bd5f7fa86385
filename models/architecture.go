package models

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
)

// Limits on one network.
const (
	maxTraffic     = 1 << 32 // values that all the layers take of one image
	maxParams      = 1 << 30
	maxLayers      = 10_000
	maxLRNChannels = 1 << 13 // it sums them with a square matrix
)

// An Architecture is a network without its weights.
type Architecture struct {
	Name   string   `json:"name,omitempty"`
	Input  []int    `json:"input" read:"positive"` // channels, height, width
	Init   Init     `json:"init,omitempty"`
	Layers Sequence `json:"layers"`

	Program *Program `json:"program,omitempty"` // in place of Layers
}

// Validate checks that the layers fit the input and each other, end in two or
// more logits, have distinct names, and keep within the limits on size.
func (a Architecture) Validate() error {
	if len(a.Input) != 3 {
		return fault.Newf("input must be [channels, height, width]")
	}
	if strings.ContainsFunc(a.Name, unicode.IsControl) {
		return fault.Newf("the name %q has a control character", a.Name)
	}
	if a.Program != nil {
		return a.Program.validate(a)
	}
	out, err := a.Layers.Output(a.Input)
	if err != nil {
		return fault.Newf("%w", err)
	}
	if len(out) != 1 || out[0] < 2 {
		return fault.Newf("the last layer gives %v, not the logits of two or more classes", out)
	}
	if err := a.checkSize(); err != nil {
		return err
	}
	seen, total := map[string]bool{}, 0.0
	for _, p := range a.Params() {
		name := p.Key[:strings.LastIndexByte(p.Key, '.')]
		switch {
		case name == "":
			return fault.Newf("every layer with weights needs a name: its state_dict key less .weight")
		case strings.ContainsFunc(name, unicode.IsControl) || slices.Contains(strings.Split(name, "."), ""):
			return fault.Newf("the layer name %q has a control character, or a dot with nothing beside it", name)
		case seen[p.Key]:
			return fault.Newf("two layers are named %q", name)
		}
		seen[p.Key] = true
		if total += number.Volume(p.Shape); total > maxParams {
			return fault.Newf("the network is over the limit of %d parameters at layer %s", maxParams, name)
		}
	}
	return a.Init.Validate()
}

func (a Architecture) checkSize() (err error) {
	layers, traffic := 0, 0.0
	a.Walk(func(layer Layer, in []int) {
		layers, traffic = layers+1, traffic+number.Volume(in)
		if _, ok := layer.(graph.LRN); ok && in[0] > maxLRNChannels {
			err = fault.Newf("an lrn of %d channels is over the limit of %d", in[0], maxLRNChannels)
		}
	})
	switch {
	case layers > maxLayers:
		return fault.Newf("its %d layers are over the limit of %d", layers, maxLayers)
	case traffic > maxTraffic:
		return fault.Newf("its layers together are over the limit of %d values an image", maxTraffic)
	}
	return err
}

// InputShape is the shape of the images that the network takes.
func (a Architecture) InputShape() data.Shape {
	return data.Shape{Channels: a.Input[0], Height: a.Input[1], Width: a.Input[2]}
}

// Classes is the number of logits.
func (a Architecture) Classes() int {
	if a.Program != nil {
		return number.Product(a.Graph().Output().Shape)
	}
	out, _ := a.Layers.Output(a.Input)
	return number.Product(out)
}

// Graph lowers a valid architecture to its operators. Of an invalid one it has those before the fault.
func (a Architecture) Graph() *graph.Graph {
	if a.Program != nil {
		return a.Program.graph
	}
	g, _ := a.Layers.graph(a.Input) // Validate reports the fault.
	return cmp.Or(g, &graph.Graph{})
}

// Walk visits each layer that holds no others, in order, with its input shape.
func (a Architecture) Walk(visit func(layer Layer, in []int)) {
	for _, n := range a.Graph().Nodes {
		if layer, ok := n.Op.(graph.Layer); ok {
			visit(layer, n.Inputs[0].Shape)
		}
	}
}

// Params lists the state dict in order, without PyTorch's num_batches_tracked.
func (a Architecture) Params() (params []graph.Param) {
	if a.Program != nil {
		return slices.Clone(a.Program.params)
	}
	for _, n := range a.Graph().Nodes {
		params = append(params, n.Params()...)
	}
	return params
}

// CheckShapes compares a state dict's shapes with the architecture's, and lists every
// tensor that is missing, extra or misshapen.
func (a Architecture) CheckShapes(shapes map[string][]int) error {
	var missing, extra, misshapen, faults []string
	wanted := map[string]bool{}
	for _, p := range a.Params() {
		wanted[p.Key] = true
		if shape, ok := shapes[p.Key]; !ok {
			missing = append(missing, p.Key)
		} else if !slices.Equal(shape, p.Shape) {
			misshapen = append(misshapen, fmt.Sprintf("%s is %v, not %v", p.Key, shape, p.Shape))
		}
	}
	for key := range shapes {
		if !wanted[key] {
			extra = append(extra, key)
		}
	}
	slices.Sort(extra)
	for i, keys := range [][]string{missing, extra, misshapen} {
		if len(keys) > 0 {
			faults = append(faults, []string{"missing: ", "extra: ", "misshapen: "}[i]+strings.Join(keys, ", "))
		}
	}
	if faults != nil {
		return fault.Newf("the tensors do not fit %s on %v images; %s", a.Name, a.InputShape(), strings.Join(faults, "; "))
	}
	return nil
}

// Resizing is the preprocessing that brings data of any size to the input's.
func (a Architecture) Resizing() data.Preprocessing {
	return data.Preprocessing{Height: a.Input[1], Width: a.Input[2]}
}

// FormatVersion is the first version of the model file that can hold the network.
func (a Architecture) FormatVersion() int {
	if a.Program != nil {
		return a.Program.source.FormatVersion()
	}
	later := func(n *graph.Node) bool {
		switch op := n.Op.(type) {
		case graph.Conv:
			return op.Width != 0
		case graph.MaxPool:
			return op.Ceil
		case graph.AvgPool:
			return op.Ceil
		}
		return slices.Contains([]string{"max_min", "pixel_unshuffle", "dct", "shift"}, n.Op.Kind())
	}
	if a.Constrained() || slices.ContainsFunc(a.Graph().Nodes, later) {
		return 3
	}
	return 1
}
