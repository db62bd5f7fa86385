package certify_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

func TestAtTheHeldOutBoundSoFewFailuresHaveTheChanceDelta(t *testing.T) {
	for _, c := range [][2]int{{0, 1}, {0, 100}, {7, 200}, {99, 100}, {500, 10_000}, {400_000, 1_000_000}} {
		for _, delta := range []float64{0.05, 1e-6} {
			r := certify.Result{N: c[1], Certified: c[1] - c[0], Delta: delta}
			bound, chance := r.HeldOutBound(), 0.0
			for k := range c[0] + 1 {
				chance += distuv.Binomial{N: float64(r.N), P: bound}.Prob(float64(k))
			}
			testkit.Near(t, fmt.Sprint(c), chance/delta, 1, 1e-4)
			r.Method = certify.Smooth
			testkit.Near(t, "under smoothing", r.HeldOutBound(), min(1, bound/0.999), 1e-12)
		}
	}
	testkit.Near(t, "with nothing certified", (&certify.Result{N: 10, Delta: 0.05}).HeldOutBound(), 1, 0)
}

func TestPACBayesBoundInvertsTheDivergence(t *testing.T) {
	r := certify.Result{N: 10_000, Certified: 10_000, Delta: 0.05}
	limit := (20 + math.Log(2*3*100/0.05)) / 10_000
	testkit.Near(t, "with no failure", r.PACBayesBound(20, 3), 1-math.Exp(-limit), 1e-12)
	r.Certified = 9_500
	p := r.PACBayesBound(20, 3)
	testkit.Near(t, "kl", 0.05*math.Log(0.05/p)+0.95*math.Log(0.95/(1-p)), limit, 1e-12)
	if p <= 0.05 {
		t.Errorf("the bound %g is below the measured loss", p)
	}
	testkit.Near(t, "with a very negative ratio", r.PACBayesBound(-1000, 3), 0.05, 1e-7)
	r.Certified = 0
	testkit.Near(t, "with nothing certified", r.PACBayesBound(0, 3), 1, 0)
}

// Images are one uniform pixel, of class 1 above one half. A threshold at θ has the robust error |θ − ½| + ε + max(0, ε − |θ − ½|).
func TestBoundsCoverAKnownRisk(t *testing.T) {
	const trials, n, eps, delta, sigma = 400, 200, 0.03, 0.2, 0.02
	risk := func(theta float64) float64 { return math.Abs(theta-0.5) + eps + max(0, eps-math.Abs(theta-0.5)) }
	r := rand.New(rand.NewPCG(1, 2))
	a := models.Architecture{Input: []int{1, 1, 1}, Layers: models.Sequence{graph.Flatten{}, graph.Linear{Name: "fc", Out: 2, Bias: true}}}
	heldOutMisses, pacBayesMisses, pacBayesMean := 0, 0, 0.0
	for range trials {
		images := &data.Images{Shape: a.InputShape()}
		for range n {
			x := r.Float32()
			images.Floats, images.Labels = append(images.Floats, x), append(images.Labels, int(2*x))
		}
		testkit.Run(t, func(s *torch.Session) {
			measure := func(theta float64) *certify.Result {
				m := models.Assemble(s, a, models.Normalization{}, models.Weights{
					"fc.weight": torch.New(s, []float32{0, 1}, 2, 1), "fc.bias": torch.New(s, []float32{0, float32(-theta)}),
				})
				task := certify.Task{Settings: within(certify.IBP, attacks.Linf, eps), Model: m}
				task.Delta = delta
				out, err := task.Run(t.Context(), s, images)
				testkit.OK(t, err)
				return out
			}
			const prior = 0.56
			if measure(prior).HeldOutBound() < risk(prior) {
				heldOutMisses++
			}
			mean, best := prior, 0 // The posterior's mean is fitted to the images that the bound is measured on.
			for _, theta := range []float64{0.47, 0.49, 0.51, 0.53} {
				if certified := measure(theta).Certified; certified > best {
					mean, best = theta, certified
				}
			}
			w := mean + sigma*r.NormFloat64()
			bound := measure(w).PACBayesBound(distuv.Normal{Mu: mean, Sigma: sigma}.LogProb(w)-distuv.Normal{Mu: prior, Sigma: sigma}.LogProb(w), 1)
			if pacBayesMean += bound / trials; bound < risk(w) {
				pacBayesMisses++
			}
		})
	}
	t.Logf("of %d trials, the held-out bound misses in %d and PAC-Bayes in %d; its mean is %.3f", trials, heldOutMisses, pacBayesMisses, pacBayesMean)
	if heldOutMisses > delta*trials || heldOutMisses < delta*trials/2 || pacBayesMisses > delta*trials || pacBayesMean > 0.25 {
		t.Error("a bound misses too often, or is needlessly loose")
	}
}
