package checkpoint_test

import (
	"testing"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// The network says whether a normalised pixel is above zero. So none calls every
// pixel bright, half divides at 0.5, and both MNIST conventions near 0.131.
func TestDataChoosesOnlyAClearWinner(t *testing.T) {
	brighterThan := func(level int, flip int) checkpoint.ImportOptions {
		images := &data.Images{Shape: data.Shape{Channels: 1, Height: 1, Width: 1}}
		for pixel := range 256 {
			images.Pixels = append(images.Pixels, uint8(pixel))
			images.Labels = append(images.Labels, min(pixel/level, 1)^flip)
		}
		return checkpoint.ImportOptions{Data: &data.Set{Name: "ramp", Train: images}}
	}
	testkit.Run(t, func(s *torch.Session) {
		path := foreign(t, models.Weights{"fc.weight": torch.New(s, []float32{-1, 1}, 2, 1)})
		imported := mustImport(t, s, path, brighterThan(128, 0))
		want := checkpoint.Trial{Arch: "mlp", Normalization: "half", N: 256, Correct: 256}
		if len(imported.Trials) != 4 || imported.Trials[0] != want || imported.Model.Normalization.Mean[0] != 0.5 {
			t.Fatal(imported.Trials, imported.Model.Normalization)
		}
		refuseImport(t, s, path, brighterThan(34, 0), "no choice is clearly the best", "mlp with mnist gets 256, mlp with mnist-neyshabur gets 256")
		refuseImport(t, s, path, brighterThan(128, 1), "even the best choice")
	})
}
