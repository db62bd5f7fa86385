package resample

import (
	"encoding/json"
	"image"
	"math"
	"os"
	"slices"
	"testing"
)

func TestPlanesAgreeWithPillow(t *testing.T) {
	content, err := os.ReadFile("testdata/pillow.json")
	var cases []struct {
		Height, Width, Size int
		Plane, Bytes        []uint8
		Floats              []float64
	}
	if err != nil || json.Unmarshal(content, &cases) != nil || len(cases) == 0 {
		t.Fatal("cannot read the fixture:", err)
	}
	for _, c := range cases {
		size := image.Pt(c.Size, c.Size)
		plan := NewPlan(Bilinear, image.Pt(c.Width, c.Height), size, image.Rectangle{Max: size})
		if got := plan.Bytes(slices.Repeat(c.Plane, 2)); !slices.Equal(got, slices.Repeat(c.Bytes, 2)) {
			t.Errorf("%d×%d to %d: the bytes differ from Pillow's", c.Height, c.Width, c.Size)
		}
		var floats []float32
		for _, v := range c.Plane {
			floats = append(floats, float32(v)/255)
		}
		for i, got := range plan.Floats(floats) {
			if math.Abs(float64(got)-c.Floats[i]) > 2e-7 || got > 1 {
				t.Fatalf("%d×%d to %d: value %d is %v, want %v", c.Height, c.Width, c.Size, i, got, c.Floats[i])
			}
		}
	}
}
