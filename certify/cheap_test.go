package certify_test

import (
	"math"
	"slices"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

func TestCheapProofsWithstandAttack(t *testing.T) {
	proofs, broken := 0, 0
	for seed := range 6 {
		testkit.Run(t, func(s *torch.Session) {
			m := randomModel(s, seed, true)
			_, x, y := ownImages(s, m, 8, 0, 1)
			f, prove := m.Freeze(torch.Float32), certify.CheapProver(t.Context(), m)
			for _, eps := range []float64{0.003, 0.03, 0.3} {
				ball := attacks.Ball{Norm: []attacks.Norm{attacks.Linf, attacks.L2}[seed%2], Eps: eps}
				pgd := attacks.Settings{Name: "pgd", Norm: ball.Norm, Eps: &attacks.Size{Value: eps}}
				attack, err := pgd.Build(attacks.Units{})
				testkit.OK(t, err)
				wrong := torch.Values[bool](f(attack.Perturb(f, x, y).Images).ArgMax(1).Ne(y))
				for i, isProven := range prove(x, y, ball, math.Inf(1)) {
					switch {
					case isProven && wrong[i]:
						t.Errorf("seed %d: image %d is proven within %v, and pgd breaks it", seed, i, ball)
					case isProven:
						proofs++
					case wrong[i]:
						broken++
					}
				}
				if slices.Contains(prove(x, y, ball, 1), true) {
					t.Errorf("seed %d: an image is certified to save one forward pass", seed)
				}
			}
		})
	}
	if proofs < 20 || broken < 5 {
		t.Errorf("%d proofs and %d broken images test too little", proofs, broken)
	}
}

func TestNoCheapProverTakesAModelThatCROWNCannot(t *testing.T) {
	for name, layers := range map[string]models.Sequence{
		"no rule":    {graph.Flatten{}, graph.LayerNorm{Name: "norm"}, graph.Linear{Name: "last", Out: 3}},
		"one output": {graph.Flatten{}, graph.Linear{Name: "last", Out: 1}},
	} {
		m := &models.Model{Architecture: models.Architecture{Input: []int{1, 2, 2}, Layers: layers}}
		if certify.CheapProver(t.Context(), m) != nil {
			t.Errorf("%s: there is a prover", name)
		}
	}
}
