package checkpoint_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/importer"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// The network says whether a normalised pixel is above zero. So none calls every
// pixel bright, half divides at 0.5, and both MNIST conventions near 0.131.
func TestDataChoosesOnlyAClearWinner(t *testing.T) {
	brighterThan := func(level int, flip int) importer.Options {
		images := &data.Images{Shape: data.Shape{Channels: 1, Height: 1, Width: 1}}
		for pixel := range 256 {
			images.Pixels = append(images.Pixels, uint8(pixel))
			images.Labels = append(images.Labels, min(pixel/level, 1)^flip)
		}
		return importer.Options{Data: &data.Set{Name: "ramp", Classes: []string{"dark", "bright"}, Train: images}}
	}
	testkit.Run(t, func(s *torch.Session) {
		path := foreign(t, models.Weights{"fc.weight": torch.New(s, []float32{-1, 1}, 2, 1)})
		imported := mustImport(t, s, path, brighterThan(128, 0))
		want := importer.Trial{Arch: "mlp", Normalization: "half", N: 256, Correct: 256}
		if len(imported.Trials) != 4 || imported.Trials[0] != want || imported.Model.Normalization.Mean[0] != 0.5 {
			t.Fatal(imported.Trials, imported.Model.Normalization)
		}
		refuseImport(t, s, path, brighterThan(34, 0), "no choice is clearly the best", "mlp with mnist gets 256, mlp with mnist-neyshabur gets 256")
		refuseImport(t, s, path, brighterThan(128, 1), "even the best choice")

		// Names from data whose classes are in another order would later refuse the right data.
		swapped := brighterThan(128, 1)
		swapped.Normalization = "half"
		doubted := mustImport(t, s, path, swapped)
		if len(imported.Model.Classes) != 2 || doubted.Model.Classes != nil || !strings.Contains(fmt.Sprint(doubted.Notes), "not in the model's order") {
			t.Error(imported.Model.Classes, doubted.Model.Classes, doubted.Notes)
		}
	})
}

func TestDataDoesNotChangeADeclaredSize(t *testing.T) {
	arch := filepath.Join(t.TempDir(), "any-size.yaml")
	testkit.OK(t, os.WriteFile(arch, []byte("input: [1, 4, 4]\nlayers: [global_avg_pool, flatten, linear: {name: fc, out: 2, bias: false}]"), 0o600))
	images := &data.Images{Shape: data.Shape{Channels: 1, Height: 1, Width: 1}, Pixels: []uint8{0}, Labels: []int{0}}
	testkit.Run(t, func(s *torch.Session) {
		path := foreign(t, models.Weights{"fc.weight": torch.New(s, []float32{-1, 1}, 2, 1)})
		options := importer.Options{Arch: arch, Normalization: "none", Data: &data.Set{Train: images}}
		refuseImport(t, s, path, options, "takes 1×4×4", "`resize`")
		options.Height, options.Width = 1, 1
		mustImport(t, s, path, options)
	})
}

func TestBuffersOnAScaleOf255AreBroughtToPixelUnits(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		path := foreign(t, models.Weights{
			"fc.weight": torch.New(s, []float32{-1, 1}, 2, 1), "mean": s.Full(torch.Float32, 127.5, 1), "std": s.Full(torch.Float32, 51, 1),
		})
		n := mustImport(t, s, path, importer.Options{}).Model.Normalization
		testkit.Near(t, "mean", n.Mean[0], 0.5, 1e-12)
		testkit.Near(t, "std", n.Std[0], 0.2, 1e-12)
	})
}
