package pngdir

import (
	"context"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// row returns one image from values that run to 255.
func row(levels ...float64) *data.Images {
	im := &data.Images{Shape: data.Shape{Channels: 1, Height: 1, Width: len(levels)}, Labels: []int{0}}
	for _, level := range levels {
		im.Floats = append(im.Floats, float32(level)/255)
	}
	return im
}

func TestRoundingGivesUpNoMoreThanItMust(t *testing.T) {
	clean := row(100, 100, 100, 0)
	for _, c := range []struct {
		ball     *attacks.Ball
		attacked *data.Images
		want     []uint8
	}{
		{nil, row(102.6, 97.4, 100.4, 255), []uint8{103, 97, 100, 255}},
		{&attacks.Ball{Norm: attacks.Linf, Eps: 8.0 / 255}, row(108, 92, 103.6, 8), []uint8{108, 92, 104, 8}},
		{&attacks.Ball{Norm: attacks.Linf, Eps: 2.6 / 255}, row(102.6, 97.4, 101.6, 2.6), []uint8{102, 98, 102, 2}},
		{&attacks.Ball{Norm: attacks.L2, Eps: 5.0 / 255}, row(103, 96, 100, 0), []uint8{103, 96, 100, 0}},
		{&attacks.Ball{Norm: attacks.L2, Eps: 4.8 / 255}, row(102.9, 97.4, 102.8, 0), []uint8{103, 98, 103, 0}},
	} {
		got, err := Round(clean, c.attacked, c.ball).Load(t.Context())
		testkit.OK(t, err)
		if !slices.Equal(got.Pixels, c.want) {
			t.Errorf("within %v: %v, want %v", c.ball, got.Pixels, c.want)
		}
	}
}

func TestRoundedImagesStayWithinTheBudget(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		const n = 20
		shape := data.Shape{Channels: 3, Height: 8, Width: 8}
		images := func(x *torch.Tensor) *data.Images {
			return &data.Images{Shape: shape, Floats: torch.Values[float32](x), Labels: make([]int, n)}
		}
		levels := s.RandInt(256, n, 3, 8, 8)
		clean := levels.To(torch.Float32).Div(255)
		for _, norm := range []attacks.Norm{attacks.L1, attacks.L2, attacks.Linf} {
			for _, eps := range []float64{0, 0.001, 0.03, 8.0 / 255, 0.3, 1} {
				ball := attacks.Ball{Norm: norm, Eps: eps}
				attacked := ball.Project(clean.Add(s.Randn(n, 3, 8, 8)), clean)
				got, err := Round(images(clean), images(attacked), &ball).Load(t.Context())
				testkit.OK(t, err)
				rounded := torch.New(s, got.Pixels, n, 3, 8, 8).To(torch.Float64)
				size, change := norm.Of(rounded.Sub(levels)).Max().Item(), rounded.Sub(attacked.Mul(255)).Abs().Max().Item()
				if size > 255*eps+1e-4 || math.Floor(change) > 0 {
					t.Errorf("%v: moved by %g levels, and %g from the attack", ball, size, change)
				}
			}
		}
	})
}

func TestAnImageBetweenLevelsMayHaveNoPNG(t *testing.T) {
	for _, norm := range []attacks.Norm{attacks.L2, attacks.Linf} {
		_, err := Round(row(100.5), row(100.6), &attacks.Ball{Norm: norm, Eps: 0.2 / 255}).Load(t.Context())
		testkit.Refused(t, err, "image 0", ".npz")
	}
}

func TestFoldersReadBackWithTheSameLabels(t *testing.T) {
	for channels, classes := range map[int][]string{1: {"ant", "bee", "cat"}, 3: {"zebra", "../up", "T-shirt/top"}} {
		images := &data.Images{Shape: data.Shape{Channels: channels, Height: 2, Width: 3}, Labels: []int{2, 0, 1, 0}}
		images.Pixels = make([]uint8, 4*images.Shape.Size())
		rand.NewChaCha8([32]byte{}).Read(images.Pixels) //nolint:errcheck // it never fails
		dir := t.TempDir()
		testkit.OK(t, Write(t.Context(), dir, images, classes))
		set, err := data.Open(t.Context(), dir, data.Options{})
		testkit.OK(t, err)
		if want := images.Select([]int{1, 3, 2, 0}); !slices.Equal(set.Test.Pixels, want.Pixels) || !slices.Equal(set.Test.Labels, want.Labels) {
			t.Errorf("read back %+v, want %+v", set.Test, want)
		}
		if want := map[int][]string{1: classes, 3: {"0", "1", "2"}}[channels]; !slices.Equal(set.Classes, want) {
			t.Errorf("folders %v, want %v", set.Classes, want)
		}
		testkit.Refused(t, Write(t.Context(), dir, images, classes), "is not empty")
	}
}

func TestAnInterruptLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	parent, images := t.TempDir(), &data.Images{Shape: data.Shape{Channels: 1, Height: 1, Width: 1}, Pixels: []uint8{0}, Labels: []int{0}}
	err := Write(ctx, filepath.Join(parent, "out"), images, []string{"a", "b"})
	if left, _ := os.ReadDir(parent); err == nil || len(left) > 0 {
		t.Errorf("got error %v, and left %v", err, left)
	}
}
