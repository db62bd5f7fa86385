package train_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// Against a linear classifier w, the best perturbation takes ε‖w‖* from every margin. The game has a saddle point,
// so its value is the least over w of that loss. The generator must also force it on a classifier that is fitted anew.
func TestTheGameReachesItsKnownValue(t *testing.T) {
	const n, pixels = 256, 4
	random, images := rand.New(rand.NewPCG(1, 1)), &data.Images{Shape: data.Shape{Channels: 1, Height: 2, Width: 2}}
	for i := range n {
		images.Labels = append(images.Labels, i%2)
		for _, apart := range []float64{0.08, -0.08, 0.07, 0.06} {
			images.Floats = append(images.Floats, float32(0.5+float64(2*(i%2)-1)*apart+0.06*random.NormFloat64()))
		}
	}
	least := func(values []float32, loss func(w []float64) float64) float64 {
		best, err := optimize.Minimize(optimize.Problem{Func: func(w []float64) (mean float64) {
			for i, label := range images.Labels {
				logit := w[pixels]
				for k := range pixels {
					logit += w[k] * float64(values[i*pixels+k]-0.5)
				}
				mean += math.Log1p(math.Exp(loss(w[:pixels])-float64(2*label-1)*logit)) / n
			}
			return mean
		}}, []float64{10, -10, 10, 10, 0}, nil, &optimize.NelderMead{SimplexSize: 5})
		testkit.OK(t, err)
		return best.F
	}
	for dual, ball := range map[float64]attacks.Ball{1: {Norm: attacks.Linf, Eps: 0.04}, 2: {Norm: attacks.L2, Eps: 0.09}} {
		value := least(images.Floats, func(w []float64) float64 { return ball.Eps * floats.Norm(w, dual) })
		testkit.Run(t, func(s *torch.Session) {
			a := models.Architecture{Input: []int{1, 2, 2}, Layers: models.Sequence{graph.Flatten{}, graph.Linear{Name: "fc", Out: 2, Bias: true}}}
			s.Seed(0)
			result := run(t, s, train.Task{
				Settings: train.Settings{Epochs: 80, BatchSize: n, LR: 0.1, Schedule: "cosine"},
				Model:    models.New(s, a, models.Normalization{Mean: []float64{0.5}, Std: []float64{0.1}}), Images: images,
				Attack: attacks.Settings{Name: "game", Norm: ball.Norm, Eps: &attacks.Size{Value: ball.Eps}, Steps: 5},
			})
			x, y := images.Upload(s).Batch(s.Arange(n))
			forced := least(torch.Values[float32](result.Generator.Apply(ball, x, y)), func([]float64) float64 { return 0 })
			t.Logf("%s: the value is %.4f, the last loss %.4f, and the generator forces %.4f", ball.Norm, value, result.History[79].Loss, forced)
			if clean := least(images.Floats, func([]float64) float64 { return 0 }); value < 3*clean || value > 0.9*math.Ln2 {
				t.Fatalf("the game is trivial: its value is %g, and the clean loss %g", value, clean)
			}
			testkit.Near(t, "the last loss", result.History[79].Loss, value, 0.02*value)
			testkit.Near(t, "the loss that the generator forces", forced, value, 0.02*value)
		})
	}
}
