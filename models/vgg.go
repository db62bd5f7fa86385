package models

import (
	"fmt"

	"github.com/advgap/advgap/graph"
)

// numbered names layers by their place in a list, as nn.Sequential does.
type numbered struct {
	prefix string
	layers Sequence
}

// next is the name of the layer that will be added next.
func (n *numbered) next() string { return fmt.Sprintf("%s.%d", n.prefix, len(n.layers)) }

func (n *numbered) add(layers ...Layer) { n.layers = append(n.layers, layers...) }

// vgg is the CIFAR form of VGG, given the number of convs in each stage.
func vgg(convs []int, head func(*builder) Sequence) func(*builder) Sequence {
	return func(b *builder) Sequence {
		features := numbered{prefix: "features"}
		for stage, out := range b.channels(64, 128, 256, 512, 512) {
			for range convs[stage] {
				features.add(b.conv(features.next(), out, 3, 1, true))
				features.add(b.batchNorm(features.next(), true)...)
				features.add(b.activation)
			}
			features.add(graph.MaxPool{Kernel: 2})
		}
		if !option(&b.unread.BatchNorm, b.spec.BatchNorm, true) {
			b.init = KaimingInit // the signal dies in so deep a network under PyTorch's default
		}
		return Sequence{features.layers, graph.Flatten{}, head(b)}
	}
}

func linearHead(name string) func(*builder) Sequence {
	return func(b *builder) Sequence { return Sequence{b.dropout(0), b.linear(name, b.classes)} }
}

func deepHead(width int) func(*builder) Sequence {
	return func(b *builder) Sequence {
		classifier := numbered{prefix: "classifier"}
		for _, out := range b.hidden(width, width) {
			classifier.add(b.linear(classifier.next(), out), b.activation, b.dropout(0.5))
		}
		return append(classifier.layers, b.linear(classifier.next(), b.classes))
	}
}

// neyshaburVGG is the network of Neyshabur's generalization-bounds.
func neyshaburVGG(b *builder) Sequence {
	features, classifier := numbered{prefix: "features"}, numbered{prefix: "classifier"}
	for stage, out := range b.channels(64, 128, 256, 512) {
		for range 2 {
			features.add(b.conv(features.next(), out, 3, 1, true), b.activation)
		}
		features.add(graph.MaxPool{Kernel: []int{2, 2, 2, 4}[stage]}, b.dropout(0.5))
	}
	for _, out := range b.hidden(512) {
		classifier.add(b.linear(classifier.next(), out))
		classifier.add(b.batchNorm(classifier.next(), true), b.activation, b.dropout(0.5))
	}
	return Sequence{features.layers, graph.Flatten{}, classifier.layers, b.linear(classifier.next(), b.classes)}
}

// leNet is LeNet-5 with ReLU and max pools, as Xiao's program has it.
func leNet(b *builder) (net Sequence) {
	for i, out := range b.channels(6, 16) {
		conv := b.conv(fmt.Sprint("conv", i+1), out, 5, 1, true)
		conv.Padding = 0
		net = append(net, conv, b.activation, graph.MaxPool{Kernel: 2})
	}
	net = append(net, graph.Flatten{})
	hidden := b.hidden(120, 84)
	for i, out := range hidden {
		net = append(net, b.linear(fmt.Sprint("fc", i+1), out), b.activation, b.dropout(0))
	}
	return append(net, b.linear(fmt.Sprint("fc", len(hidden)+1), b.classes))
}

// wongKolter is the small network of Wong and Kolter, "Provable Defenses against Adversarial Examples via the Convex Outer Adversarial Polytope".
func wongKolter(b *builder) (net Sequence) {
	add := func(layers ...Layer) { net = append(net, layers...) }
	next := func() string { return fmt.Sprint(len(net)) }
	for _, out := range b.channels(16, 32) {
		conv := b.conv(next(), out, 4, 2, true)
		conv.Padding = 1
		add(conv, b.activation)
	}
	add(graph.Flatten{})
	for _, out := range b.hidden(100) {
		add(b.linear(next(), out), b.activation)
		add(b.dropout(0)...)
	}
	return append(net, b.linear(next(), b.classes))
}

// mlp is by default the "fc" of Neyshabur's generalization-bounds.
func mlp(b *builder) Sequence {
	classifier := numbered{prefix: "classifier"}
	for _, out := range b.hidden(1024) {
		classifier.add(b.linear(classifier.next(), out))
		classifier.add(b.batchNorm(classifier.next(), false)...)
		classifier.add(b.activation)
		classifier.add(b.dropout(0)...)
	}
	classifier.add(b.linear(classifier.next(), b.classes))
	return Sequence{graph.Flatten{}, classifier.layers}
}
