package bounds_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// A classifier that says which of two pixels is the brighter.
func Example() {
	err := torch.Run(torch.CPU, func(s *torch.Session) error {
		a := models.Architecture{Input: []int{1, 1, 2}, Layers: models.Sequence{graph.Flatten{}, graph.Linear{Name: "fc", Out: 2}}}
		weights := models.Weights{"fc.weight": torch.New(s, []float32{1, -1, -1, 1}, 2, 2)}
		report, err := bounds.Task{
			Model:  models.Assemble(s, a, models.Normalization{}, weights),
			Train:  &data.Images{Shape: a.InputShape(), Pixels: []uint8{255, 0, 0, 255}, Labels: []int{0, 1}},
			Attack: attacks.Settings{Name: "pgd", Norm: attacks.Linf, Eps: &attacks.Size{Value: 0.25}},
		}.Run(context.Background(), s)
		if err != nil {
			return err
		}
		fmt.Printf("Φ = %.1f\n", math.Pow(10, *report.Log10Phi))
		for _, b := range []bounds.Bound{report.Bounds.Standard, *report.Bounds.Robust} {
			fmt.Printf("Theorem %d: γ = %.1f, order %.1f, vacuous %t\n", b.Theorem, *b.Gamma, math.Pow(10, *b.Log10Order), *b.Vacuous)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// Φ = 4.0
	// Theorem 2: γ = 2.0, order 1.1, vacuous true
	// Theorem 1: γ = 1.0, order 3.2, vacuous true
}
