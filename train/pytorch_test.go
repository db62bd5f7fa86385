package train_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/parity"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// Training is in float32 and PyTorch's results are in float64. Adam turns the
// rounding in the gradient of a bias before a batch norm into whole steps, so the
// logits are held less tightly than the losses.
func TestStepsMatchPyTorch(t *testing.T) {
	parity.Each(t, func(t *testing.T, s *torch.Session, c parity.Case) {
		m := c.Model(t, s)
		if strings.HasSuffix(c.Arch, "-torchvision") && len(m.Architecture.Operators()) > 50 {
			t.Skip("its last batch norms see six values each, and PyTorch's own steps in float32 stray as far; models checks its gradients in float64")
		}
		if m.Architecture.Constrained() {
			t.Skip("PyTorch's steps have no constraints; reg checks the projection's gradient")
		}
		x, _ := parity.Batch(s)
		losses, share := 3, 0.01
		// Rounding grows tenfold a step through so many batch norms, and differs with the threads. PyTorch's
		// own third loss in float32 is off by up to 0.008 of the fall at 95 layers, and 0.1 at 146.
		switch depth := len(m.Architecture.Operators()); {
		case depth > 100:
			losses, share = 2, 0.1
		case depth > 90:
			share = 0.04
		}
		for _, run := range []struct {
			train.Settings
			want parity.Steps
		}{
			{train.Settings{Optimizer: "adam", Epochs: 3, LR: 1e-4}, c.Adam},
			{train.Settings{Optimizer: "sgd", Epochs: 3, LR: 1e-4, WeightDecay: 5}, c.SGD},
		} {
			result, err := train.Task{Settings: run.Settings, Model: m, Images: parity.Images()}.Run(t.Context(), s)
			testkit.OK(t, err)
			fall := run.want.Losses[0] - run.want.Losses[2]
			for i, want := range run.want.Losses[:losses] {
				testkit.Near(t, fmt.Sprint(run.Optimizer, ": loss ", i), result.History[i].Loss, want, share*max(fall, -fall)+1e-6)
			}
			parity.Near(t, run.Optimizer+": logits", result.Final.Forward(x, graph.Evaluation, torch.Float32), run.want.Logits, 5e-3)
		}
	})
}
