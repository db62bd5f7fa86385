package train_test

import (
	"context"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// threshold returns images of one uniform pixel, which are of class 1 above one half.
func threshold(n, seed int) *data.Images {
	random, images := rand.New(rand.NewPCG(uint64(seed), 7)), &data.Images{Shape: data.Shape{Channels: 1, Height: 1, Width: 1}}
	for range n {
		x := random.Float32()
		images.Floats, images.Labels = append(images.Floats, x), append(images.Labels, int(2*x))
	}
	return images
}

// A threshold at θ has the robust error |θ − ½| + ε + max(0, ε − |θ − ½|).
func TestTheDataFreeBoundCoversAKnownRisk(t *testing.T) {
	const trials, eps, delta = 25, 0.05, 0.2
	misses, bounds := 0, []float64(nil)
	for seed := range trials {
		testkit.Run(t, func(s *torch.Session) {
			task := train.Task{
				Settings: train.Settings{Objective: "margin", Optimizer: "adam", LR: 0.03, Epochs: 20, BatchSize: 200, Options: option.Values{"margin_temperature": 0.05}},
				Model:    line(s, 0.3), Images: threshold(400, seed), Seed: seed, DataFree: &train.DataFree{KLWeight: 1},
				Attack: attacks.Settings{Name: "pgd", Norm: attacks.L2, Eps: &attacks.Size{Value: eps}},
			}
			drawn := run(t, s, task)
			out, err := certify.Task{Settings: certify.Settings{Method: certify.Lipschitz, Norm: attacks.L2, Eps: task.Attack.Eps, Delta: delta}, Model: drawn.Final}.Run(t.Context(), s, task.Images)
			testkit.OK(t, err)
			w, b := torch.Values[float64](drawn.Final.Weights["head.weight"]), torch.Values[float64](drawn.Final.Weights["head.bias"])
			testkit.Near(t, "the slope", w[1]-w[0], 2, 1e-6)
			off := math.Abs((b[0]-b[1])/2 - 0.5)
			if bounds = append(bounds, out.PACBayesBound(*drawn.LogRatio, 1)); bounds[seed] < off+eps+max(0, eps-off) {
				misses++
			}
		})
	}
	t.Logf("the bound misses in %d of %d trials, and its mean is %.3f", misses, trials, stat.Mean(bounds, nil))
	if misses > delta*trials || stat.Mean(bounds, nil) > 0.3 {
		t.Error("the bound misses too often, or is needlessly loose")
	}
}

// The network has four parameters, so each of the last four epochs draws one: that of the largest standard deviation.
func TestTheDataFreeLogRatioIsThatOfTheReturnedWeights(t *testing.T) {
	a := models.Architecture{Input: []int{1, 1, 1}, Layers: models.Sequence{graph.Flatten{}, graph.Linear{Name: "head", Out: 2, Bias: true}}}
	flat := func(w models.Weights) []float64 {
		return torch.Values[float64](torch.Cat(0, w["head.weight"].Flatten(0), w["head.bias"]))
	}
	var noises []float64
	for seed := range 15 {
		testkit.Run(t, func(s *torch.Session) {
			var means, logStds [][]float64 // after each epoch, which has one step
			drawn := run(t, s, train.Task{
				Settings: train.Settings{LR: 0.3, Epochs: 6, Options: option.Values{"ema": 0.9}},
				Model:    models.New(s, a, models.Normalization{}), Images: threshold(10, seed), Seed: seed, DataFree: &train.DataFree{KLWeight: 1},
				Hooks: []train.Hook{{AfterStep: func(w models.Weights) {
					means, logStds = append(means, flat(w)), append(logStds, torch.Values[float64](w["log std"]))
				}, AfterEpoch: func(_ context.Context, _ *train.Epoch, model func() *models.Model) error {
					model() // That must not stand for the draw.
					return nil
				}}},
			})
			w, want, done := flat(drawn.Final.Weights), 0.0, []int(nil)
			for epoch := 2; epoch < 6; epoch++ {
				for _, i := range done {
					logStds[epoch][i] = math.Inf(-1)
				}
				i := floats.MaxIdx(logStds[epoch])
				q := distuv.Normal{Mu: means[epoch][i], Sigma: math.Exp(logStds[epoch][i])}
				want, done, noises = want+q.LogProb(w[i])-distuv.UnitNormal.LogProb(w[i]), append(done, i), append(noises, (w[i]-q.Mu)/q.Sigma)
			}
			testkit.Near(t, "ln Q/P", *drawn.LogRatio, want, 1e-4)
		})
	}
	mean, std := stat.MeanStdDev(noises, nil)
	testkit.Near(t, "the noise's mean", mean, 0, 0.4)
	testkit.Near(t, "its standard deviation", std, 1, 0.3)
}
