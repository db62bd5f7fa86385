package models

import (
	"fmt"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
)

// A resNet is one of the many residual networks that differ in small ways.
type resNet struct {
	blocks, channels []int // of each stage
	stem             int   // the first conv's kernel; 7 has stride 2
	pool             bool  // whether a max pool follows it
	bias, bottleneck bool
	shortcut, head   string // the layers' names; an unnamed shortcut has no weights
}

var imageNetStages, cifarStages = []int{64, 128, 256, 512}, []int{16, 32, 64}

// resNet18 takes kuangliu's names; torchvisionResNet18 takes torchvision's.
var resNet18 = resNet{blocks: []int{2, 2, 2, 2}, channels: imageNetStages, stem: 3, shortcut: "shortcut", head: "linear"}

func torchvisionResNet18(stem int, pool bool) resNet {
	r := resNet18
	r.stem, r.pool, r.shortcut, r.head = stem, pool, "downsample", "fc"
	return r
}

// cifarResNet is the three-stage network of He et al.'s "Deep Residual Learning for Image Recognition".
func cifarResNet(depth int, shortcut, head string) resNet {
	n := (depth - 2) / 6
	return resNet{blocks: []int{n, n, n}, channels: cifarStages, stem: 3, shortcut: shortcut, head: head}
}

// xiaoResNet has only the first three stages of the network that it is named after.
func xiaoResNet(bottleneck bool, blocks ...int) resNet {
	return resNet{blocks: blocks, channels: cifarStages, stem: 3, bias: true, bottleneck: bottleneck, shortcut: "shortcut", head: "linear"}
}

func (r resNet) declare(b *builder) Sequence {
	stages := b.channels(r.channels...)
	in, stride := stages[0], 1
	if r.stem == 7 {
		stride = 2
	}
	net := Sequence{
		b.conv("conv1", in, r.stem, stride, r.bias), b.batchNorm("bn1", true), b.activation,
		when(r.pool, graph.MaxPool{Kernel: 3, Stride: 2, Padding: 1}),
	}
	for stage, width := range stages {
		for i := range r.blocks[stage] {
			name, stride := fmt.Sprintf("layer%d.%d.", stage+1, i), blockStride(stage, i)
			body, out := r.body(b, name, width, stride)
			net, in = append(net, Sum{body, r.bypass(b, name, in, out, stride)}, b.activation), out
		}
	}
	return append(net, graph.GlobalAvgPool{}, graph.Flatten{}, b.dropout(0), b.linear(r.head, b.classes))
}

// blockStride halves the image in the first block of every stage but the first.
func blockStride(stage, block int) int {
	if stage > 0 && block == 0 {
		return 2
	}
	return 1
}

func (r resNet) body(b *builder, name string, width, stride int) (body Sequence, out int) {
	unit := func(n string, out, kernel, stride int) Sequence {
		return Sequence{b.conv(name+"conv"+n, out, kernel, stride, r.bias), b.batchNorm(name+"bn"+n, true)}
	}
	if r.bottleneck {
		return Sequence{unit("1", width, 1, 1), b.activation, unit("2", width, 3, stride), b.activation, unit("3", 4*width, 1, 1)}, 4 * width
	}
	return Sequence{unit("1", width, 3, stride), b.activation, unit("2", width, 3, 1)}, width
}

func (r resNet) bypass(b *builder, name string, in, out, stride int) Sequence {
	switch name += r.shortcut; {
	case stride == 1 && in == out:
		return Sequence{}
	case r.shortcut != "":
		return Sequence{b.conv(name+".0", out, 1, stride, r.bias), b.batchNorm(name+".1", true)}
	case out < in || (out-in)%2 != 0:
		b.err = fault.Newf("%s pads its shortcuts equally on both sides, so it cannot go from %d channels to %d; choose another width", b.spec.Arch, in, out)
	}
	return Sequence{graph.Subsample{Stride: stride, PadChannels: (out - in) / 2}}
}
