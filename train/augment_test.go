package train

import (
	"slices"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

func TestAugmentDrawsEveryShiftAndMirror(t *testing.T) {
	const n, channels, height, width = 3000, 2, 5, 6
	type image = [channels * height * width]float32
	var original image
	for i := range original {
		original[i] = float32(i + 1)
	}
	drawn := map[image]bool{}
	for choice := range 9 * 9 * 2 {
		var moved image
		for i := range moved {
			c, y, x := i/(height*width), i/width%height+choice%9-4, i%width
			if choice >= 81 {
				x = width - 1 - x
			}
			if x += choice/9%9 - 4; y >= 0 && y < height && x >= 0 && x < width {
				moved[i] = original[(c*height+y)*width+x]
			}
		}
		drawn[moved] = false
	}
	testkit.Run(t, func(s *torch.Session) {
		s.Seed(1)
		x := torch.New(s, slices.Repeat(original[:], n), n, channels, height, width)
		for values := range slices.Chunk(torch.Values[float32](augment(x)), len(original)) {
			if _, ok := drawn[image(values)]; !ok {
				t.Fatalf("%v is no shift or mirror of the image", values)
			}
			drawn[image(values)] = true
		}
	})
	for moved, seen := range drawn {
		if !seen {
			t.Fatalf("%v was never drawn", moved)
		}
	}
}
