package models

import (
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
)

// Every layer of these networks but the last is 1-Lipschitz in L2, and keeps a gradient's norm as far as it can.

// lipMLP works on an image's low frequencies: any CPLs with orthogonal weights, and then orthogonal layers with MaxMin.
func lipMLP(b *builder) Sequence {
	net := numbered{prefix: "layers"}
	net.add(graph.DCT{Frequencies: option(&b.unread.Frequencies, b.spec.Frequencies, 16)}, graph.Flatten{})
	b.unread.CPL = nil
	for _, hidden := range b.sizes(b.spec.CPL, nil) {
		net.add(graph.CPL{Name: net.next(), Hidden: hidden, Kernel: 1, Constraint: graph.Orthogonal})
	}
	return b.lipschitzHead(net, b.hidden(256, 256, 256, 256, 256, 256))
}

// lipConv has stages that each unshuffle the image, and then apply orthogonal 1×1 convs with MaxMin. Shifts between those mix the pixels.
func lipConv(b *builder) Sequence {
	net, factors, shifts := numbered{prefix: "layers"}, []int{4, 2, 2}, []int{4, 2, 0}
	for stage, out := range b.channels(96, 192, 256) {
		mix := func() {
			conv := b.conv(net.next(), max(8, out+out%2), 1, 1, true)
			conv.Constraint = graph.Orthogonal
			net.add(conv, graph.MaxMin{})
		}
		net.add(graph.PixelUnshuffle{Factor: factors[stage]})
		mix()
		for range shifts[stage] {
			net.add(graph.Shift{})
			mix()
		}
	}
	net.add(graph.Flatten{})
	return b.lipschitzHead(net, b.hidden(256))
}

// lipschitzHead ends a network with orthogonal layers and MaxMin, and a last layer whose rows have length 1.
func (b *builder) lipschitzHead(net numbered, hidden []int) Sequence {
	if b.init = XavierInit; b.spec.Activation != "" {
		b.err = fault.Newf("%s has no setting \"activation\": its activation is MaxMin", b.spec.Arch)
	}
	add := func(out int, c graph.Constraint) {
		layer := b.linear(net.next(), out)
		layer.Constraint = c
		net.add(layer)
	}
	for _, out := range hidden {
		add(out+out%2, graph.Orthogonal) // MaxMin takes pairs.
		net.add(graph.MaxMin{})
	}
	add(b.classes, graph.UnitRows)
	return net.layers
}
