package bounds

import (
	"math"
	"slices"

	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// circularNorm bounds a convolution's spectral norm from above.
//
// On a torus with room for the image and its padding, the layer is a block of a
// circular convolution, so its norm is at most that one's. Splitting the pixels
// by their position modulo the stride makes the circular convolution one of
// stride 1 on stride² times the channels, and a Fourier transform makes that a
// matrix for each frequency (Sedghi, Gupta and Long, "The Singular Values of
// Convolutional Layers").
func circularNorm(conv models.Conv, in []int, weight *torch.Tensor) (sigma float64) {
	const valuesAtOnce = 1 << 20
	s := weight.Session()
	taps, phases := ceilDiv(conv.Kernel, conv.Stride), min(conv.Kernel, conv.Stride)
	spare := taps*phases - conv.Kernel
	polyphase := weight.Pad(0, spare, 0, spare).Reshape(conv.Out, in[0], taps, phases, taps, phases).
		Permute(2, 4, 0, 1, 3, 5).Reshape(taps*taps, -1)

	// The two sides of the image share their padding on the torus.
	out, _ := conv.Output(in)
	period := func(dim int) int {
		if taps == 1 { // every frequency has the same matrix
			return 1
		}
		return max(ceilDiv(in[dim]+conv.Padding, conv.Stride), out[dim], taps)
	}
	atOnce := max(1, valuesAtOnce/polyphase.Shape()[1])
	for angles := range slices.Chunk(fourierAngles(period(1), period(2), taps), atOnce*taps*taps) {
		s.Do(func() {
			theta := torch.New(s, angles).Reshape(-1, taps*taps)
			part := func(wave string) *torch.Tensor {
				return s.Call(wave, theta)[0].MatMul(polyphase).Reshape(theta.Len(), conv.Out, -1)
			}
			sigma = max(sigma, singularValues(s.Call("complex", part("cos"), part("sin"))[0]).Max().Item())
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
