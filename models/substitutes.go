package models

import (
	"fmt"

	"github.com/advgap/advgap/graph"
)

// The substitutes of Wang and Farnia, as Farnia, Zhang and Tse built them for
// "Generalizable Adversarial Training via Spectral Normalization".

func alexNet(withLRN bool) func(*builder) Sequence {
	return func(b *builder) (net Sequence) {
		b.init = XavierInit
		lrn := when(option(&b.unread.LRN, b.spec.LRN, withLRN), graph.LRN{Size: 9, Alpha: 0.001, Beta: 0.75, K: 1})
		for i, out := range b.channels(96, 256) {
			net = append(net,
				b.conv(fmt.Sprint("conv", i+1), out, 5, 1, true), b.batchNorm(fmt.Sprint("bn", i+1), false), b.activation,
				graph.MaxPool{Kernel: 3, Stride: 2}, lrn)
		}
		net = append(net, graph.Flatten{})
		for i, out := range b.hidden(384, 192) {
			net = append(net, b.linear(fmt.Sprint("linear", i+1), out), b.activation, b.dropout(0))
		}
		return append(net, b.linear("fc", b.classes))
	}
}

func inception(b *builder) Sequence {
	b.init = XavierInit
	unit := func(name string, out, kernel, stride int) Sequence {
		return Sequence{b.conv(name, b.scaled(out), kernel, stride, true), b.batchNorm(name+"_bn", false), b.activation}
	}
	net := Sequence{unit("conv1", 96, 3, 1)}
	// The channels of each block's 1×1 and 3×3 convs; one with no 1×1 conv halves the image.
	for i, out := range [][2]int{{32, 32}, {32, 48}, {0, 80}, {112, 48}, {96, 64}, {80, 80}, {48, 96}, {0, 96}, {176, 160}, {176, 160}} {
		block := fmt.Sprintf("blocks.%d.", i)
		if out[0] == 0 {
			net = append(net, Concat{unit(block+"conv3x3", out[1], 3, 2), {graph.MaxPool{Kernel: 3, Stride: 2, Padding: 1}}})
		} else {
			net = append(net, Concat{unit(block+"conv1x1", out[0], 1, 1), unit(block+"conv3x3", out[1], 3, 1)})
		}
	}
	return append(net, graph.AvgPool{Kernel: 7, Stride: 1, Padding: 3}, graph.Flatten{}, b.dropout(0), b.linear("fc", b.classes))
}
