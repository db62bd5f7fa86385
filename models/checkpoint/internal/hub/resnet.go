package hub

import (
	"fmt"
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/models"
)

// resNet builds one of timm's ResNets. Its keys show its stem, its blocks and their shortcuts, and its shapes their groups.
func resNet(name string, input []int, s Shapes) models.Architecture {
	channels := input[0]
	unit := func(conv, norm string, in, stride int) models.Sequence {
		key := conv + ".weight"
		c := graph.Conv{Name: conv, Out: s.length(key, 0), Kernel: s.length(key, 2), Stride: stride, Padding: s.length(key, 2) / 2}
		if groups := in / max(1, s.length(key, 1)); groups > 1 {
			c.Groups = groups
		}
		channels = c.Out
		return models.Sequence{c, graph.BatchNorm{Name: norm}}
	}
	var net models.Sequence
	if s["conv1.weight"] != nil {
		net = unit("conv1", "bn1", channels, 2)
	} else {
		net = append(unit("conv1.0", "conv1.1", channels, 2), graph.ReLU)
		net = append(append(net, unit("conv1.3", "conv1.4", channels, 1)...), graph.ReLU)
		net = append(net, unit("conv1.6", "bn1", channels, 1)...)
	}
	net = append(net, graph.ReLU, graph.MaxPool{Kernel: 3, Stride: 2, Padding: 1})
	for stage := 1; stage <= 4; stage++ {
		for i := range s.count(fmt.Sprintf("layer%d.%%d.conv1.weight", stage)) {
			block, in, stride := fmt.Sprintf("layer%d.%d.", stage, i), channels, 1
			if stage > 1 && i == 0 {
				stride = 2
			}
			shortcut := models.Sequence{}
			if s[block+"downsample.0.weight"] != nil {
				shortcut = unit(block+"downsample.0", block+"downsample.1", in, stride)
			} else if s[block+"downsample.1.weight"] != nil {
				if stride > 1 {
					shortcut = models.Sequence{graph.AvgPool{Kernel: 2, Stride: 2}}
				}
				shortcut = append(shortcut, unit(block+"downsample.1", block+"downsample.2", in, 1)...)
			}
			strides := []int{stride, 1}
			if s[block+"conv3.weight"] != nil {
				strides = []int{1, stride, 1}
			}
			var body models.Sequence
			channels = in
			for n, stride := range strides {
				body = append(append(body, unit(fmt.Sprint(block, "conv", n+1), fmt.Sprint(block, "bn", n+1), channels, stride)...), graph.ReLU)
			}
			net = append(net, models.Sum{body[:len(body)-1], shortcut}, graph.ReLU)
		}
	}
	net = append(net, graph.GlobalAvgPool{}, graph.Flatten{}, graph.Linear{Name: "fc", Out: s.length("fc.weight", 0), Bias: true})
	return models.Architecture{Name: name, Input: input, Layers: net}
}

// poolsOddSide reports whether a shortcut's pool meets an odd side. timm's then rounds up, which no layer does.
func poolsOddSide(input []int, s Shapes) bool {
	for stage := 2; stage <= 4; stage++ {
		odd := func(side int) bool { return (side-1)>>stage%2 == 0 } // Each earlier stride has halved it, rounding up.
		pools := s[fmt.Sprintf("layer%d.0.downsample.2.weight", stage)] != nil
		if pools && slices.ContainsFunc(input[1:], odd) {
			return true
		}
	}
	return false
}
