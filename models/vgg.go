package models

import "fmt"

// numbered names layers by their place in a list, as nn.Sequential does.
type numbered struct {
	prefix string
	layers Sequence
}

// next is the name of the layer that will be added next.
func (n *numbered) next() string { return fmt.Sprintf("%s.%d", n.prefix, len(n.layers)) }

func (n *numbered) add(layers ...Layer) { n.layers = append(n.layers, layers...) }

// vgg is the CIFAR form of VGG, given the number of convs in each stage.
func vgg(convs ...int) func(*builder) Sequence {
	return func(b *builder) Sequence {
		features := numbered{prefix: "features"}
		for stage, out := range b.channels(64, 128, 256, 512, 512) {
			for range convs[stage] {
				features.add(b.conv(features.next(), out, 3, 1, true))
				features.add(b.batchNorm(features.next(), true)...)
				features.add(b.activation)
			}
			features.add(MaxPool{Kernel: 2})
		}
		if !option(&b.unread.BatchNorm, b.spec.BatchNorm, true) {
			b.init = KaimingInit // the signal dies in so deep a network under PyTorch's default
		}
		return Sequence{features.layers, Flatten{}, b.dropout(0), b.linear("classifier", b.classes)}
	}
}

func mlp(b *builder) Sequence {
	classifier := numbered{prefix: "classifier"}
	for _, out := range b.hidden(1024) {
		classifier.add(b.linear(classifier.next(), out))
		classifier.add(b.batchNorm(classifier.next(), false)...)
		classifier.add(b.activation)
		classifier.add(b.dropout(0)...)
	}
	classifier.add(b.linear(classifier.next(), b.classes))
	return Sequence{Flatten{}, classifier.layers}
}
