package bounds

import (
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

func TestEveryBuiltInNetworkHasBounds(t *testing.T) {
	for _, arch := range []string{"alexnet", "inception", "mlp", "resnet18", "vgg11"} {
		t.Run(arch, func(t *testing.T) {
			testkit.Run(t, func(s *torch.Session) {
				a, err := models.Spec{Arch: arch, Width: 1. / 32}.Build(data.Shape{Channels: 3, Height: 32, Width: 32}, 3)
				testkit.OK(t, err)
				m := models.New(s, a, models.Normalization{})
				r := mustRun(t, s, Task{
					Model: m, Initial: models.New(s, a, models.Normalization{}), Targets: []*models.Model{m},
					Train: labelled(s, m, 3), Test: labelled(s, m, 2), Attack: pgd(attacks.L2, 1e-3),
				})
				if r.Bounds.Standard.Log10Order == nil || r.Transfer.Log10Order == nil || r.Bracket == nil {
					t.Fatalf("values are missing: %v", r.Notes)
				}
				for _, l := range r.Layers {
					if !(l.Spectral <= l.SpectralUpper && l.Spectral <= l.Frobenius*(1+1e-9) && l.Frobenius <= l.Norm21) {
						t.Errorf("the norms are out of order: %+v", l)
					}
				}
				testkit.Near(t, "Log10Phi", *Log10Phi(m, ""), *r.Log10Phi, 1e-3)
				wantNote(t, r, Vacuous, "standard")
			})
		})
	}
}
