package models

import (
	"fmt"

	"github.com/advgap/advgap/graph"
)

// These are the networks of Gowal et al.'s "Uncovering the Limits of Adversarial Training
// against Norm-Bounded Adversarial Examples". They came from JAX, and pad as it does.

// sameConv is a 3×3 conv that, at stride 2, pads only after the image.
func sameConv(b *builder, name string, out, stride int) graph.Conv {
	c := b.conv(name, out, 3, stride, false)
	if stride == 2 {
		c.Padding, c.Pad = 0, [4]int{0, 1, 0, 1}
	}
	return c
}

func deepMindBody(b *builder, block, first, second string, out, stride int) Sequence {
	return Sequence{sameConv(b, block+first, out, stride), b.batchNorm(block+"batchnorm_1", true), b.activation, sameConv(b, block+second, out, 1)}
}

func deepMindHead(b *builder) Sequence {
	return Sequence{b.batchNorm("batchnorm", true), b.activation, graph.GlobalAvgPool{}, graph.Flatten{}, b.dropout(0), b.linear("logits", b.classes)}
}

func deepMindWide(depth, widen int) func(*builder) Sequence {
	return func(b *builder) Sequence {
		in := b.scaled(16)
		net := Sequence{sameConv(b, "init_conv", in, 1)}
		for stage, out := range b.channels(16*widen, 32*widen, 64*widen) {
			for i := range (depth - 4) / 6 {
				block, stride := fmt.Sprintf("layer.%d.block.%d.", stage, i), blockStride(stage, i)
				body := deepMindBody(b, block, "conv_0", "conv_1", out, stride)
				projection := when(in != out || stride > 1, b.conv(block+"shortcut", out, 1, stride, false))
				net, in = append(net, preActivated(b, block+"batchnorm_0", body, projection, false)), out
			}
		}
		return append(net, deepMindHead(b))
	}
}

// deepMindPreAct projects the raw input, with a 3×3 conv.
func deepMindPreAct(blocks ...int) func(*builder) Sequence {
	return func(b *builder) Sequence {
		stages := b.channels(imageNetStages...)
		net := Sequence{sameConv(b, "conv_2d", stages[0], 1)}
		for stage, out := range stages {
			for i := range blocks[stage] {
				block, stride := fmt.Sprintf("layer_%d.%d.", stage, i), blockStride(stage, i)
				body := deepMindBody(b, block, "conv_2d_1", "conv_2d_2", out, stride)
				net = append(net, preActivated(b, block+"batchnorm_0", body, when(stride > 1, sameConv(b, block+"shortcut", out, stride)), true))
			}
		}
		return append(net, deepMindHead(b))
	}
}
