package certify_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// planar returns a model of two pixels, and its predictions on a fine grid of all images.
func planar(s *torch.Session, seed int) (m *models.Model, grid, predictions *torch.Tensor) {
	const side = 301
	bend := []models.Layer{graph.ReLU, graph.MaxMin{}, graph.Activation("tanh"), graph.Activation("leaky_relu:0.2")}[seed%4]
	s.Seed(seed)
	m = models.New(s, models.Architecture{Input: []int{1, 1, 2}, Init: models.KaimingInit, Layers: models.Sequence{
		graph.Flatten{}, graph.Linear{Name: "a", Out: 6, Bias: true}, bend, graph.Linear{Name: "b", Out: 6}, bend, graph.Linear{Name: "c", Out: 3},
	}}, models.Normalization{Mean: []float64{0.5}, Std: []float64{0.25}})
	m.Weights["a.bias"] = s.Randn(6)
	axis := s.Arange(side).To(torch.Float32).Div(side - 1)
	grid = s.Call("cartesian_prod", []*torch.Tensor{axis, axis})[0].Reshape(-1, 1, 1, 2)
	return m, grid, m.Freeze(torch.Float32)(grid).ArgMax(1)
}

func TestRadiiAndVerdictsAreThoseOfAGrid(t *testing.T) {
	const spacing = 0.01 // within which the grid finds the nearest other class
	for seed := range 8 {
		testkit.Run(t, func(s *torch.Session) {
			m, grid, predictions := planar(s, seed)
			images, x, y := ownImages(s, m, 3, 0, 1)
			norm := []attacks.Norm{attacks.Linf, attacks.L2}[seed/4]
			run := func(c certify.Settings) *certify.Result {
				return testkit.Must(certify.Task{Settings: c, Model: m}.Run(t.Context(), s, images))
			}
			radii := run(certify.Settings{Method: certify.Complete, Norm: norm, Radius: true, Timeout: 2})
			sorted := run(certify.Settings{Method: certify.Complete, Norm: norm, Eps: &attacks.Size{Value: 0.15}, Timeout: 2})
			if *sorted.Broken+*sorted.Unknown+sorted.Certified != 3 {
				t.Errorf("seed %d: the counts of %+v do not add up", seed, sorted)
			}
			for i := range 3 {
				distances := norm.Of(grid.Sub(x.Select(0, i)))
				nearest := torch.Where(predictions.Ne(y.Select(0, i)), distances, 9).Min().Item()
				low, high := radii.RadiusLow[i], *cmp.Or(radii.RadiusHigh[i], new(9.0))
				if low >= nearest || high < nearest-spacing || low > high || low == 0 {
					t.Errorf("seed %d, image %d: the radius is %g, not from %g to %g", seed, i, nearest, low, high)
				}
				if sorted.Proven[i] && nearest <= 0.15 || sorted.Refuted[i] && nearest > 0.15+spacing ||
					!sorted.Proven[i] && !sorted.Refuted[i] && math.Abs(nearest-0.15) > 2*spacing {
					t.Errorf("seed %d, image %d of radius %g: certified is %v and broken %v", seed, i, nearest, sorted.Proven[i], sorted.Refuted[i])
				}
			}
		})
	}
}

// Each property is moved to just within and just beyond what the grid reaches.
func TestPropertiesAreDecidedAsOnAGrid(t *testing.T) {
	const header = `(declare-const X_0 Real) (declare-const X_1 Real)
		(declare-const Y_0 Real) (declare-const Y_1 Real) (declare-const Y_2 Real)
		(assert (and (>= X_0 0) (<= X_0 2) (>= X_1 -2) (<= X_1 0)))`
	for seed := range 4 {
		testkit.Run(t, func(s *torch.Session) {
			m, grid, _ := planar(s, seed)
			images := func(x *torch.Tensor) *torch.Tensor { // The property has its own order and units, and leaves [0,1].
				return s.Call("flip", x, []int{1})[0].Div(2).Reshape(-1, 1, 1, 2)
			}
			logits := func(x *torch.Tensor) *torch.Tensor { return m.Freeze(torch.Float32)(images(x.To(torch.Float32))) }
			box := grid.Flatten(1).Sub(torch.New(s, []float32{0, 1})).Mul(2)
			for formula, lead := range map[string]func(a, b *torch.Tensor) *torch.Tensor{
				"(assert (or (>= Y_0 (+ Y_2 %f)) (>= (* 2 Y_1) %[1]f)))":       func(a, b *torch.Tensor) *torch.Tensor { return a.Maximum(b) },
				"(assert (>= (- Y_0 Y_2) %f)) (assert (<= %[1]f (+ Y_1 Y_1)))": func(a, b *torch.Tensor) *torch.Tensor { return a.Minimum(b) },
			} {
				reach := func(x *torch.Tensor) float64 {
					y := logits(x)
					return lead(y.Select(1, 0).Sub(y.Select(1, 2)), y.Select(1, 1).Mul(2)).Max().Item()
				}
				for want, level := range map[certify.Answer]float64{certify.Sat: reach(box) - 0.1, certify.Unsat: reach(box) + 0.1} {
					ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
					v := testkit.Must(certify.Verify(ctx, s, m, images, strings.NewReader(header+fmt.Sprintf(formula, level))))
					if cancel(); v.Result != want {
						t.Errorf("seed %d: %s at %g is %s, not %s", seed, formula, level, v.Result, want)
					} else if x := v.Counterexample; want == certify.Sat &&
						(reach(torch.New(s, x, 1, 2)) < level || min(x[0], 2-x[0], x[1]+2, -x[1]) < 0) {
						t.Errorf("seed %d: %v is no counterexample of %s at %g", seed, x, formula, level)
					}
				}
			}
		})
	}
}

// Y_0 is 0 over the reals. In float32 it is −1/8 at (1, 0), where large values cancel, and 0 all along the diagonal.
func TestRoundingOffTheDiagonalProvesNothing(t *testing.T) {
	const property = `(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real) (declare-const Y_1 Real)
		(assert (and (>= X_0 0) (<= X_0 1) (>= X_1 0) (<= X_1 1) (<= Y_0 -0.1)))`
	testkit.Run(t, func(s *torch.Session) {
		a := models.Architecture{Input: []int{1, 1, 2}, Layers: models.Sequence{
			graph.Flatten{}, graph.Linear{Name: "a", Out: 1}, graph.ReLU, graph.Linear{Name: "b", Out: 2, Bias: true}, graph.Linear{Name: "c", Out: 2, Bias: true},
		}}
		m := models.Assemble(s, a, models.Normalization{}, models.Weights{
			"a.weight": torch.New(s, []float32{1, -1}, 1, 2), "b.weight": s.Full(torch.Float32, 1<<22, 2, 1), "b.bias": torch.New(s, []float32{0.125, 0}),
			"c.weight": torch.New(s, []float32{1, -1, 0, 0}, 2, 2), "c.bias": torch.New(s, []float32{-0.125, 0}),
		})
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		images := func(x *torch.Tensor) *torch.Tensor { return x.Reshape(-1, 1, 1, 2) }
		if v := testkit.Must(certify.Verify(ctx, s, m, images, strings.NewReader(property))); v.Result == certify.Unsat {
			t.Error("the property is said to hold")
		}
	})
}

func TestCompetitionInstancesHaveThePublishedVerdicts(t *testing.T) {
	for files, want := range map[[2]string]certify.Answer{
		{"cifar10_resnet/resnet_2b.onnx", "prop_28_eps_0.008"}:                                          certify.Unsat,
		{"mnistfc/mnist-net_256x2.onnx", "prop_1_0.03"}:                                                 certify.Unsat,
		{"mnistfc/mnist-net_256x2.onnx", "prop_0_0.05"}:                                                 certify.Sat,
		{"oval21/cifar_base_kw.onnx", "cifar_base_kw-img1598-eps0.0026143790849673205"}:                 certify.Sat,
		{"marabou-cifar10/cifar10_small.onnx", "networkcifar10_small_index1783_eps0.012_target9_orig8"}: certify.Sat,
	} {
		network := testkit.Data(t, "data/vnncomp2021/"+files[0])
		testkit.Run(t, func(s *torch.Session) {
			m := testkit.Must(checkpoint.Options{}.Open(s, network))
			property := testkit.Must(os.ReadFile(filepath.Join(filepath.Dir(network), files[1]+".vnnlib.gz")))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			if v := testkit.Must(certify.Verify(ctx, s, m.Network, m.Images, bytes.NewReader(property))); v.Result != want {
				t.Errorf("%s is %s, not %s", files, v.Result, want)
			}
		})
	}
}
