package examples

import (
	"slices"
	"testing"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/testkit"
)

func TestAnIdentityIgnoresOnlyOrderAndStorage(t *testing.T) {
	shape := data.Shape{Channels: 1, Height: 1, Width: 1}
	identify := func(images data.Images) Identity {
		images.Shape = shape
		return testkit.Must(Identify(t.Context(), &images))
	}
	labels, shuffled := []int{0, 1, 2}, []int{2, 0, 1}
	own := identify(data.Images{Pixels: []uint8{0, 51, 255}, Labels: labels})
	same := identify(data.Images{Floats: []float32{1, 0, 0.2}, Labels: shuffled})
	if own.Digest != same.Digest || !slices.Equal(number.At(labels, own.Order), number.At(shuffled, same.Order)) {
		t.Errorf("%v and %v do not pair the same images", own, same)
	}
	for _, other := range []data.Images{{Pixels: []uint8{0, 52, 255}, Labels: labels},
		{Pixels: []uint8{0, 51, 255}, Labels: shuffled}} {
		if identify(other).Digest == own.Digest {
			t.Errorf("%v passes for the same images", other)
		}
	}
}
