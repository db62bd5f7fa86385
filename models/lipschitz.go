package models

import (
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
)

// Every layer of these networks but the last is 1-Lipschitz in L2, and keeps a gradient's norm as far as it can.

// lipMLP works on an image's low frequencies.
func lipMLP(b *builder) Sequence {
	net := numbered{prefix: "layers"}
	net.add(graph.DCT{Frequencies: option(&b.unread.Frequencies, b.spec.Frequencies, 20), Border: option(&b.unread.Border, b.spec.Border, 0)})
	return b.lipschitzHead(net, b.hidden(256, 256))
}

// lipConv has stages that each unshuffle the image, and then apply orthogonal 1×1 convs with MaxMin. Shifts between those mix the pixels.
func lipConv(b *builder) Sequence {
	net, shifts := numbered{prefix: "layers"}, []int{2, 3, 2, 0, 0}
	for stage, out := range b.channels(24, 96, 192, 256, 256) {
		net.add(graph.PixelUnshuffle{Factor: 2})
		for i := range 1 + shifts[stage] {
			net.add(when(i > 0, graph.Shift{})...)
			conv := b.conv(net.next(), max(8, out+out%2), 1, 1, true) // A shift takes eighths, and MaxMin pairs.
			conv.Constraint = graph.Orthogonal
			net.add(conv, graph.MaxMin{})
		}
	}
	return b.lipschitzHead(net, b.hidden(256))
}

// lipschitzHead ends a network with orthogonal layers and MaxMin, and a last layer whose rows have length 1.
// Before each of those stand CPLs with orthogonal weights, which add depth at little cost.
func (b *builder) lipschitzHead(net numbered, hidden []int) Sequence {
	if b.init, b.unread.CPL = XavierInit, nil; b.spec.Activation != "" {
		b.err = fault.Newf("%s has no setting \"activation\": its activation is MaxMin", b.spec.Arch)
	}
	add := func(out int, c graph.Constraint) {
		for _, units := range b.sizes(b.spec.CPL, []int{96, 96, 96}) {
			net.add(graph.CPL{Name: net.next(), Hidden: units, Kernel: 1, Constraint: graph.Orthogonal})
		}
		layer := b.linear(net.next(), out)
		layer.Constraint = c
		net.add(layer)
	}
	net.add(graph.Flatten{})
	for _, out := range hidden {
		add(out+out%2, graph.Orthogonal)
		net.add(graph.MaxMin{})
	}
	net.add(b.dropout(0)...)
	add(b.classes, graph.UnitRows)
	return net.layers
}
