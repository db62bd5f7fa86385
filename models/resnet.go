package models

import "fmt"

// resNet18 is the CIFAR form of ResNet-18: a 3×3 stem and no pool after it.
func resNet18(b *builder) Sequence {
	stages := b.channels(64, 128, 256, 512)
	net := Sequence{b.conv("conv1", stages[0], 3, 1, false), b.batchNorm("bn1", true), b.activation}
	for stage, out := range stages {
		net = append(net,
			basicBlock(b, fmt.Sprintf("layer%d.0.", stage+1), out, min(stage+1, 2)),
			basicBlock(b, fmt.Sprintf("layer%d.1.", stage+1), out, 1))
	}
	return append(net, GlobalAvgPool{}, Flatten{}, b.dropout(0), b.linear("linear", b.classes))
}

func basicBlock(b *builder, name string, out, stride int) Sequence {
	body := Sequence{
		b.conv(name+"conv1", out, 3, stride, false), b.batchNorm(name+"bn1", true), b.activation,
		b.conv(name+"conv2", out, 3, 1, false), b.batchNorm(name+"bn2", true),
	}
	shortcut := when(stride > 1, b.conv(name+"shortcut.0", out, 1, stride, false), b.batchNorm(name+"shortcut.1", true))
	return Sequence{Sum{body, shortcut}, b.activation}
}
