package reg

import (
	"math"
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/torch"
)

// CircularNorm bounds a convolution's spectral norm from above. The weight is in float64.
//
// On a torus with room for the image and its padding, the layer is a block of a
// circular convolution, so its norm is at most that one's. Splitting the pixels
// by their position modulo the stride makes the circular convolution one of
// stride 1 on stride² times the channels, and a Fourier transform makes that a
// matrix for each frequency (Sedghi, Gupta and Long, "The Singular Values of
// Convolutional Layers"). A dilated kernel is a larger one with zeros, and each group is a convolution of its own.
func CircularNorm(conv graph.Conv, in []int, weight *torch.Tensor) (sigma float64) {
	const valuesAtOnce = 1 << 20
	s, groups := weight.Session(), max(conv.Groups, 1)
	out, _ := conv.Output(in)
	conv, weight = conv.Squared(weight)
	if d := conv.Dilation; d > 1 {
		conv.Kernel = (conv.Kernel-1)*d + 1
		spread := s.Full(torch.Float64, 0, conv.Out, in[0]/groups, conv.Kernel, conv.Kernel)
		spread.Every(2, d).Every(3, d).CopyFrom(weight)
		weight = spread
	}
	taps, phases := ceilDiv(conv.Kernel, conv.Stride), min(conv.Kernel, conv.Stride)
	spare := taps*phases - conv.Kernel
	polyphase := weight.Pad(0, spare, 0, spare).Reshape(conv.Out, in[0]/groups, taps, phases, taps, phases).
		Permute(2, 4, 0, 1, 3, 5).Reshape(taps*taps, -1)

	// The two sides of the image share their padding on the torus.
	period := func(dim int) int {
		if taps == 1 { // every frequency has the same matrix
			return 1
		}
		padding := conv.Padding + slices.Max(conv.Pad[4-2*dim:][:2])
		return max(ceilDiv(in[dim]+padding, conv.Stride), out[dim], taps)
	}
	atOnce := max(1, valuesAtOnce/polyphase.Shape()[1])
	for angles := range slices.Chunk(fourierAngles(period(1), period(2), taps), atOnce*taps*taps) {
		s.Do(func() {
			theta := torch.New(s, angles).Reshape(-1, taps*taps)
			part := func(wave string) *torch.Tensor {
				return s.Call(wave, theta)[0].MatMul(polyphase).Reshape(theta.Len()*groups, conv.Out/groups, -1)
			}
			sigma = max(sigma, SingularValues(s.Call("complex", part("cos"), part("sin"))[0]).Max().Item())
		})
	}
	return sigma
}

// fourierAngles lists the phase of each of taps² taps at each frequency of a
// torus. Of two opposite frequencies it lists one: their matrices are conjugates.
func fourierAngles(height, width, taps int) (angles []float64) {
	for frequency := range height * width {
		u, v := frequency/width, frequency%width
		if opposite := (height-u)%height*width + (width-v)%width; opposite < frequency {
			continue
		}
		for tap := range taps * taps {
			turns := float64(u*(tap/taps))/float64(height) + float64(v*(tap%taps))/float64(width)
			angles = append(angles, 2*math.Pi*turns)
		}
	}
	return angles
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
