package models

import (
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
)

// Every layer of these networks but the last is 1-Lipschitz in L2, and keeps a gradient's norm as far as it can.

// lipMLP is orthogonal layers with MaxMin, on an image's low frequencies.
func lipMLP(b *builder) Sequence {
	net := numbered{prefix: "layers"}
	net.add(graph.DCT{Frequencies: option(&b.unread.Frequencies, b.spec.Frequencies, 14)}, graph.Flatten{})
	return b.lipschitzHead(net, b.hidden(256, 256, 256, 256, 256, 256))
}

// lipConv has stages that each shrink the image by unshuffling it, mix the channels by an orthogonal 1×1 conv, and apply CPLs.
func lipConv(b *builder) Sequence {
	net := numbered{prefix: "layers"}
	for _, out := range b.channels(32, 64) {
		net.add(graph.PixelUnshuffle{Factor: 2})
		mix := b.conv(net.next(), out, 1, 1, true)
		mix.Constraint = graph.Orthogonal
		net.add(mix, graph.MaxMin{})
		for range 2 {
			net.add(graph.CPL{Name: net.next(), Hidden: out, Kernel: 3})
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
