package certify_test

import (
	"math"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

func byLipschitz(t *testing.T, s *torch.Session, m *models.Model, images *data.Images, ball attacks.Ball) *certify.Result {
	t.Helper()
	out, err := certify.Task{Settings: within(certify.Lipschitz, ball.Norm, ball.Eps), Model: m}.Run(t.Context(), s, images)
	testkit.OK(t, err)
	return out
}

// The features are 3·(x − ½)/½, and the classes' rows are (1, 0), (0, 1) and (−1, 0).
func TestLipschitzRadiiAreTheDistancesToALinearBoundary(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		a := models.Architecture{Input: []int{2, 1, 1}, Layers: models.Sequence{
			graph.Flatten{}, graph.Linear{Name: "scale", Out: 2, Constraint: graph.Orthogonal}, graph.Linear{Name: "head", Out: 3},
		}}
		m := models.Assemble(s, a, models.Normalization{Mean: []float64{0.5, 0.5}, Std: []float64{0.5, 0.5}}, models.Weights{
			"scale.weight": torch.New(s, []float32{3, 0, 0, 3}, 2, 2), "head.weight": torch.New(s, []float32{1, 0, 0, 1, -1, 0}, 3, 2),
		})
		images := &data.Images{Shape: a.InputShape(), Floats: []float32{1, 0.5, 0.625, 0, 1, 0.5}, Labels: []int{0, 0, 1}}
		out := byLipschitz(t, s, m, images, attacks.Ball{Norm: attacks.L2, Eps: 0.25})
		testkit.Near(t, "the constant, from the weights and not the constraint", *out.Lipschitz, 6, 1e-7)
		testkit.AllNear(t, "radii", torch.New(s, out.Radii), []float64{0.5 / math.Sqrt2, 0.125, 0}, 1e-5)
		testkit.AllNear(t, "margins", torch.New(s, out.Margins), []float64{3 - 1.5*math.Sqrt2, -1.5, -3 - 1.5*math.Sqrt2}, 1e-4)
		if out.Correct != 2 || out.Certified != 1 || out.Radii[1] >= 0.125 {
			t.Errorf("%d are correct and %d certified, and a radius of %g has no allowance for rounding", out.Correct, out.Certified, out.Radii[1])
		}
		for i, want := range map[int]certify.Point{0: {0, 2. / 3}, 6: {0.12, 2. / 3}, 7: {0.14, 1. / 3}, len(out.Curve) - 1: {0.36, 0}} {
			if out.Curve[i] != want {
				t.Errorf("the curve has %v, not %v", out.Curve[i], want)
			}
		}
		inLinf := byLipschitz(t, s, m, images, attacks.Ball{Norm: attacks.Linf, Eps: 0.2})
		testkit.Near(t, "the radius in L∞", inLinf.Radii[0], 0.25, 1e-5)
	})
}

// lipschitzModel has every layer of a Lipschitz network. Its weights are scaled off their constraints, as a file's may be.
func lipschitzModel(s *torch.Session, seed int) *models.Model {
	a := models.Architecture{Input: []int{2, 7, 6}, Layers: models.Sequence{
		graph.PixelUnshuffle{Factor: 2}, graph.Conv{Name: "mix", Out: 8, Kernel: 1, Stride: 1, Bias: true, Constraint: graph.Orthogonal},
		graph.MaxMin{}, graph.Shift{}, graph.CPL{Name: "conv", Hidden: 8, Kernel: 3}, graph.DCT{Frequencies: 3}, graph.Flatten{},
		graph.CPL{Name: "dense", Hidden: 4, Kernel: 1}, graph.Linear{Name: "head", Out: 3, Bias: true},
	}}
	s.Seed(seed)
	m := models.New(s, a, models.Normalization{})
	m.Weights["conv.weight"] = m.Weights["conv.weight"].Div(2)
	key := []string{"mix.weight", "conv.weight", "dense.weight"}[seed%3]
	m.Weights[key] = m.Weights[key].Mul([]float64{1, 0.5, 3}[seed/3%3])
	return m
}

func TestNoAttackGetsBelowALipschitzMargin(t *testing.T) {
	tight := 0
	for seed := range 36 {
		testkit.Run(t, func(s *torch.Session) {
			m := lipschitzModel(s, seed/2)
			if seed%2 == 1 {
				m = randomModel(s, seed, true)
			}
			images, x, y := ownImages(s, m, 5, -0.2, 1.2)
			ball := []attacks.Ball{{Norm: attacks.L2, Eps: 0.05}, {Norm: attacks.L2, Eps: 1}, {Norm: attacks.Linf, Eps: 0.01}}[seed/4%3]
			f := m.Freeze(torch.Float32)
			pgd, err := attacks.Settings{Name: "pgd", Norm: ball.Norm, Eps: &attacks.Size{Value: ball.Eps}, Loss: "margin", Steps: 20, Exhaustive: true}.Build(attacks.Units{})
			testkit.OK(t, err)
			attacked, err := eval.Pass{Model: f, Attack: pgd}.Run(t.Context(), s, images)
			testkit.OK(t, err)
			out, clean := byLipschitz(t, s, m, images, ball), torch.Values[float64](attacks.Margin(f(x), y))
			for i, found := range attacked.LeastMargins {
				if !(out.Margins[i] <= found) || out.Proven[i] != (out.Radii[i] > ball.Eps) {
					t.Errorf("seed %d, image %d: the margin %g and the radius %g are proven, and the attack finds %g", seed, i, out.Margins[i], out.Radii[i], found)
				}
				if clean[i]-out.Margins[i] < 2*(clean[i]-found) {
					tight++
				}
			}
		})
	}
	if tight < 20 {
		t.Errorf("the attack comes near only %d margins, so it would miss a constant that is too small", tight)
	}
}

func TestLipschitzRefusesWhatHasNoConstant(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m := lipschitzModel(s, 0)
		images, _, _ := ownImages(s, m, 2, 0, 1)
		task := certify.Task{Settings: within(certify.Lipschitz, attacks.L2, 0.1), Model: m}
		m.Weights["conv.weight"] = m.Weights["conv.weight"].Mul(math.NaN())
		_, err := task.Run(t.Context(), s, images)
		testkit.Refused(t, err, "conv", "NaN")
		task.Method = certify.CROWN
		testkit.Refused(t, task.Validate(), "lipschitz takes this network")
		a := models.Architecture{Input: []int{2, 1, 1}, Layers: models.Sequence{graph.LRN{Size: 2, Alpha: 1, Beta: 1}, graph.Flatten{}}}
		testkit.Refused(t, certify.CheckLipschitz(a), "lrn")
	})
}
