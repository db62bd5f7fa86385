package models

import (
	"cmp"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
)

// A Spec picks a built-in network and adjusts it. A zero field keeps the
// network's own value; one that the network has no use for is refused.
type Spec struct {
	Arch        string           `json:"arch,omitempty" read:"short"`
	Width       float64          `json:"width,omitempty" read:"positive"`    // multiplies Channels and Hidden
	Channels    []int            `json:"channels,omitempty" read:"positive"` // of each stage, and so how many stages
	Hidden      []int            `json:"hidden,omitzero" read:"positive"`    // of each hidden linear layer
	Activation  graph.Activation `json:"activation,omitempty"`
	Dropout     *float64         `json:"dropout,omitempty" read:"natural"`
	BatchNorm   *bool            `json:"batch_norm,omitempty"`
	Bias        *bool            `json:"bias,omitempty"`
	LRN         *bool            `json:"lrn,omitempty"`
	CPL         []int            `json:"cpl,omitzero" read:"positive"`          // the hidden units of each CPL before a linear layer
	Frequencies *int             `json:"frequencies,omitempty" read:"positive"` // of the DCT, along each axis
	Border      *int             `json:"border,omitempty" read:"natural"`       // the pixels on each side that the DCT leaves out
	Init        Init             `json:"init,omitempty"`
}

// Build declares the network for images of the given shape.
func (spec Spec) Build(input data.Shape, classes int) (Architecture, error) {
	a, err := spec.declare(classes)
	if err != nil {
		return a, err
	}
	a.Input = []int{input.Channels, input.Height, input.Width}
	if err := a.Validate(); err != nil {
		return a, fault.Newf("%s does not fit %v images in %d classes: %w", a.Name, input, classes, err)
	}
	return a, nil
}

// Resolve checks what can be checked without data, and returns the spec with
// its names in their canonical spelling.
func (spec Spec) Resolve() (Spec, error) {
	a, err := spec.declare(2)
	if spec.Arch = a.Name; err == nil && spec.Activation != "" {
		spec.Activation, err = graph.ParseActivation(string(spec.Activation))
	}
	if spec.Width == 1 {
		spec.Width = 0
	}
	return spec, err
}

func (spec Spec) declare(classes int) (Architecture, error) {
	name, network, err := lookUp(spec.Arch)
	if err != nil {
		return Architecture{}, err
	}
	activation, err := graph.ParseActivation(string(cmp.Or(spec.Activation, graph.ReLU)))
	switch {
	case err != nil:
		return Architecture{}, err
	case !(spec.Width >= 0 && spec.Width <= 64):
		return Architecture{}, fault.Newf("width %g is not above 0 and at most 64", spec.Width)
	case slices.ContainsFunc(slices.Concat(spec.Channels, spec.Hidden, spec.CPL), func(n int) bool { return n < 1 }):
		return Architecture{}, fault.Newf("channels and hidden sizes must be above zero")
	}
	b := &builder{spec: spec, unread: spec, classes: classes, activation: activation}
	layers := network(b)
	a := Architecture{Name: name, Layers: layers.rewrite(func(layer Layer) Layer { return layer }), Init: cmp.Or(spec.Init, b.init)}
	return a, cmp.Or(b.err, b.unused(name), a.Init.Validate())
}

// A builder hands a built-in network the spec's settings, and notes which it took.
type builder struct {
	spec, unread Spec
	classes      int
	activation   graph.Activation
	init         Init
	err          error
}

func (b *builder) unused(arch string) error {
	b.unread.Arch, b.unread.Width, b.unread.Activation, b.unread.Init = "", 0, "", ""
	for field, value := range reflect.ValueOf(b.unread).Fields() {
		if !value.IsZero() {
			return fault.Newf("%s has no setting %q", arch, strings.Split(field.Tag.Get("json"), ",")[0])
		}
	}
	return nil
}

// scaled applies the width to a number of channels or units.
func (b *builder) scaled(n int) int {
	return max(1, int(math.Round(float64(n)*cmp.Or(b.spec.Width, 1))))
}

func (b *builder) sizes(chosen, usual []int) []int {
	if chosen == nil {
		chosen = usual
	}
	sizes := make([]int, len(chosen))
	for i, n := range chosen {
		sizes[i] = b.scaled(n)
	}
	return sizes
}

// channels returns the width of each stage. A spec may have fewer stages, not more.
func (b *builder) channels(usual ...int) []int {
	b.unread.Channels = nil
	if n := len(b.spec.Channels); n > len(usual) || n == 0 && b.spec.Channels != nil {
		b.err = fault.Newf("channels lists %d stages, but %s has from 1 to %d", n, b.spec.Arch, len(usual))
		return usual
	}
	return b.sizes(b.spec.Channels, usual)
}

func (b *builder) hidden(usual ...int) []int {
	b.unread.Hidden = nil
	return b.sizes(b.spec.Hidden, usual)
}

// option takes one optional setting of the spec.
func option[T any](unread **T, chosen *T, usual T) T {
	*unread = nil
	if chosen != nil {
		return *chosen
	}
	return usual
}

func (b *builder) bias(usual bool) bool { return option(&b.unread.Bias, b.spec.Bias, usual) }

func (b *builder) conv(name string, out, kernel, stride int, bias bool) graph.Conv {
	return graph.Conv{Name: name, Out: out, Kernel: kernel, Stride: stride, Padding: kernel / 2, Bias: b.bias(bias)}
}

func (b *builder) linear(name string, out int) graph.Linear {
	return graph.Linear{Name: name, Out: out, Bias: b.bias(true)}
}

// batchNorm returns a batch norm, or nothing where the spec or the network has none.
func (b *builder) batchNorm(name string, usual bool) Sequence {
	return when(option(&b.unread.BatchNorm, b.spec.BatchNorm, usual), graph.BatchNorm{Name: name})
}

func (b *builder) dropout(usual float64) Sequence {
	p := option(&b.unread.Dropout, b.spec.Dropout, usual)
	if _, err := (graph.Dropout{P: p}).Output(nil); err != nil {
		b.err = fault.Newf("%w", err)
	}
	return when(p > 0, graph.Dropout{P: p})
}

func when(wanted bool, layers ...Layer) Sequence {
	if wanted {
		return layers
	}
	return Sequence{}
}
