package certify_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// smoothed certifies images of one pixel, whose class is 1 above one half. Smoothing leaves that boundary where it is.
func smoothed(t *testing.T, pixels []float32, label int, sigma float64, samples int) (out *certify.Result) {
	t.Helper()
	testkit.Run(t, func(s *torch.Session) {
		task := certify.Task{Settings: within(certify.Smooth, attacks.L2, 0.1), BatchSize: 3000, Classifier: func(x *torch.Tensor) *torch.Tensor {
			return torch.Cat(1, x.Flatten(1).ZerosLike(), x.Flatten(1).Sub(0.5))
		}}
		task.Sigma, task.Samples = sigma, samples
		var err error
		out, err = task.Run(t.Context(), s, &data.Images{
			Shape: data.Shape{Channels: 1, Height: 1, Width: 1}, Floats: pixels, Labels: slices.Repeat([]int{label}, len(pixels)),
		})
		testkit.OK(t, err)
	})
	return out
}

func TestRadiiApproachTheDistanceToALinearBoundaryFromBelow(t *testing.T) {
	pixels := []float32{0.2, 0.5, 0.55, 0.7, 0.7, 1}
	out := smoothed(t, pixels, 1, 0.25, 100_000)
	for i, radius := range out.Radii {
		if distance := max(0, float64(pixels[i])-0.5); radius > distance || radius < distance-0.02 {
			t.Errorf("the radius at a distance of %g is %g", distance, radius)
		}
	}
	if out.Correct != 4 || out.Certified != 3 || out.Radii[3] == out.Radii[4] {
		t.Errorf("%d are right and %d certified, with the radii %v; equal images need their own noise", out.Correct, out.Certified, out.Radii)
	}
}

func TestUnanimousVotesGiveTheLargestRadius(t *testing.T) {
	out := smoothed(t, []float32{1}, 1, 0.01, 500)
	testkit.Near(t, "the radius", out.Radii[0], 0.01*distuv.UnitNormal.Quantile(math.Pow(0.001, 1./500)), 1e-9)
	if len(out.Warnings) != 1 {
		t.Errorf("no radius can reach eps, and the warnings are %q", out.Warnings)
	}
}
