package models

import (
	"fmt"

	"github.com/advgap/advgap/graph"
)

// preActivated is a block of He et al.'s "Identity Mappings in Deep Residual
// Networks". A projection reads the activated input unless raw is set; the
// identity always reads the raw one.
func preActivated(b *builder, norm string, body, projection Sequence, raw bool) Sequence {
	entry := Sequence{b.batchNorm(norm, true), b.activation}
	if raw || len(projection) == 0 {
		return Sequence{Sum{{entry, body}, projection}}
	}
	return Sequence{entry, Sum{body, projection}}
}

func preActResNet18(finalNorm, rawShortcut bool) func(*builder) Sequence {
	return func(b *builder) Sequence {
		stages := b.channels(imageNetStages...)
		net := Sequence{b.conv("conv1", stages[0], 3, 1, false)}
		for stage, out := range stages {
			for i := range 2 {
				name, stride := fmt.Sprintf("layer%d.%d.", stage+1, i), blockStride(stage, i)
				body := Sequence{
					b.conv(name+"conv1", out, 3, stride, false), b.batchNorm(name+"bn2", true), b.activation,
					b.conv(name+"conv2", out, 3, 1, false),
				}
				projection := when(stride > 1, b.conv(name+"shortcut.0", out, 1, stride, false))
				net = append(net, preActivated(b, name+"bn1", body, projection, rawShortcut))
			}
		}
		return append(net, when(finalNorm, b.batchNorm("bn", true), b.activation),
			graph.GlobalAvgPool{}, graph.Flatten{}, b.dropout(0), b.linear("linear", b.classes))
	}
}

// wideResNet is the network of Zagoruyko and Komodakis's "Wide Residual
// Networks". Xiao's has biases, strides in its second conv, and projects the raw input.
func wideResNet(depth, widen int, xiao bool) func(*builder) Sequence {
	return func(b *builder) Sequence {
		in, head := b.scaled(16), "fc"
		net := Sequence{b.conv("conv1", in, 3, 1, xiao)}
		for stage, out := range b.channels(16*widen, 32*widen, 64*widen) {
			for i := range (depth - 4) / 6 {
				stride := blockStride(stage, i)
				name, shortcut := fmt.Sprintf("block%d.layer.%d.", stage+1, i), "convShortcut"
				if xiao {
					name, shortcut, head = fmt.Sprintf("layer%d.%d.", stage+1, i), "shortcut.0", "linear"
				}
				projection := when(in != out || stride > 1, b.conv(name+shortcut, out, 1, stride, xiao))
				net, in = append(net, preActivated(b, name+"bn1", wideBody(b, name, out, stride, xiao), projection, xiao)), out
			}
		}
		return append(net, b.batchNorm("bn1", true), b.activation, graph.GlobalAvgPool{}, graph.Flatten{}, b.linear(head, b.classes))
	}
}

func wideBody(b *builder, name string, out, stride int, xiao bool) Sequence {
	middle := Sequence{b.batchNorm(name+"bn2", true), b.activation}
	if xiao {
		return Sequence{b.conv(name+"conv1", out, 3, 1, true), b.dropout(0), middle, b.conv(name+"conv2", out, 3, stride, true)}
	}
	return Sequence{b.conv(name+"conv1", out, 3, stride, false), middle, b.dropout(0), b.conv(name+"conv2", out, 3, 1, false)}
}
