package bounds

import (
	"math"
	"reflect"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

// byHand is small enough for pencil and paper. The normalisation doubles the
// pixels, and the layers are diag(3, 4) and diag(1, 2), so the logits of an image
// (a, b) are (6a, 16b), Φ = 8²·(25/16 + 5/4) = 180, and d = h = 2. The training
// margins are 1, 0.5 and 5, and the normalised images' squared norms 17/16, 2.5 and 2.
func byHand(t *testing.T, s *torch.Session) Task {
	m := build(t, s, []int{1, 1, 2}, map[string][]float32{"a.weight": {3, 0, 0, 4}, "b.weight": {1, 0, 0, 2}},
		graph.Flatten{}, graph.Linear{Name: "a", Out: 2}, graph.ReLU, graph.Linear{Name: "b", Out: 2})
	shape := data.Shape{Channels: 1, Height: 1, Width: 2}
	return Task{
		Model: models.Assemble(s, m.Architecture, models.Normalization{Mean: []float64{0}, Std: []float64{0.5}}, m.Weights),
		Train: &data.Images{Shape: shape, Floats: []float32{0.5, 0.125, 0.75, 0.25, 0.5, 0.5}, Labels: []int{0, 0, 1}},
		Test:  &data.Images{Shape: shape, Floats: []float32{0.5, 0.25, 0.5, 0.25}, Labels: []int{0, 1}},
	}
}

// The 5th percentile of those margins is a tenth of the way from 0.5 to 1.
const handGamma = 0.55

// order is the formula of Theorem 1 for byHand's d = h = 2, m = 3 and δ = 0.05.
func order(radius, phi, gamma float64) float64 {
	return math.Sqrt((radius*radius*4*2*math.Log(4)*phi + math.Log(6/0.05)) / (gamma * gamma * 3))
}

func explicit(radius, gamma float64) float64 {
	kl := 882 * math.E * math.E * radius * radius * 4 * 2 * math.Log(16) * 180 / (gamma * gamma)
	return 4 * math.Sqrt((kl+math.Log(6*2*9/0.05))/2)
}

func near(t *testing.T, what string, got *float64, want float64) {
	t.Helper()
	if got == nil {
		t.Fatalf("%s is undefined, want %g", what, want)
	}
	testkit.Near(t, what, *got, want, 1e-5)
}

func nearLog(t *testing.T, what string, got *float64, want float64) {
	t.Helper()
	near(t, "log10 of "+what, got, math.Log10(want))
}

func TestTheorem2ByHand(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		r := mustRun(t, s, byHand(t, s))
		b := r.Bounds.Standard
		nearLog(t, "Φ", r.Log10Phi, 180)
		nearLog(t, "L", r.Log10Lipschitz, 8)
		near(t, "γ", r.Gamma, handGamma)
		near(t, "the margin loss", b.MarginLoss, 1./3)
		near(t, "B", &b.B, math.Sqrt(2.5))
		nearLog(t, "Φ/γ²", b.Log10PhiByGamma2, 180/(handGamma*handGamma))
		nearLog(t, "the order", b.Log10Order, order(math.Sqrt(2.5), 180, handGamma))
		nearLog(t, "the explicit form", b.Log10Explicit, explicit(math.Sqrt(8), handGamma)) // B is the white image's
		near(t, "the gap", r.Clean.Gap, 1-0.5)
		near(t, "the median margin", &r.Clean.Train.Percentiles[50], 1)
		if b.Depth != 2 || b.Width != 2 || b.M != 3 || b.GammaRule != PercentileGamma || r.Bounds.Robust != nil || r.Log10PhiResidual != nil {
			t.Errorf("got %+v", r)
		}
		first := r.Contributions[0]
		nearLog(t, "the largest factor", first.Log10Factor, 16)
		near(t, "its stable rank", first.StableRank, 25./16)
		near(t, "its share", first.Share, 25./45)
		if noted(r, AssumptionNote, "Xiao") {
			t.Errorf("the network is within the theorem: %v", r.Notes)
		}
	})
}

func TestTheorems1And3ByHand(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		task.Attack = pgd(attacks.L2, 0.01)
		r := mustRun(t, s, task)
		// The margin is ±(6a − 16b), whose gradient has norm √292.
		drop := 0.01 * math.Sqrt(292)
		gamma, radius := handGamma-drop, math.Sqrt(2.5)+0.02
		near(t, "ε", &r.Bounds.Robust.Eps, 0.02)
		near(t, "γ", r.Bounds.Robust.Gamma, gamma)
		nearLog(t, "the order", r.Bounds.Robust.Log10Order, order(radius, 180, gamma))
		nearLog(t, "the explicit form", r.Bounds.Robust.Log10Explicit, explicit(math.Sqrt(8)+0.02, gamma))

		kappa := math.Sqrt(3*3+8*8) / (1 + math.Exp(5)) // at the clean image of margin 5
		nearLog(t, "κ", r.Bounds.FGM.Log10Kappa, kappa)
		nearLog(t, "Theorem 3", r.Bounds.FGM.Log10Order, order(radius, 180*(1+0.02/kappa*8*(4+8)), gamma))
		wantNote(t, r, EstimateNote, "κ")
	})
}

// Two of the images fall early, and the attack must go on to their least margins.
func TestAutoAttackFindsTheLeastMargins(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		task.Test, task.Attack = nil, attacks.Settings{Name: "auto", Norm: attacks.Linf, Eps: &attacks.Size{Value: 0.1}}
		margins := mustRun(t, s, task).Robust.Train.Percentiles
		for i, clean := range []float64{0.5, 1, 5} {
			near(t, "a robust margin", &margins[50*i], clean-0.1*(6+16))
		}
	})
}

func TestKappaSurvivesALossThatRoundsToZero(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		task.Attack, task.Model.Weights["b.weight"] = pgd(attacks.L2, 0.01), task.Model.Weights["b.weight"].Mul(1024)
		near(t, "log10 κ", mustRun(t, s, task).Bounds.FGM.Log10Kappa, math.Log10(1024*math.Sqrt(73))-5*1024/math.Ln10)
	})
}

func TestTheRemarkOnLinfByHand(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		task.Attack = pgd(attacks.Linf, 0.01)
		r := mustRun(t, s, task)
		gamma := handGamma - 0.01*(6+16)
		near(t, "B", &r.Bounds.Robust.B, 1.5)
		nearLog(t, "the order", r.Bounds.Robust.Log10Order, order(math.Sqrt2*(1.5+0.02), 180, gamma))
		nearLog(t, "the explicit form", r.Bounds.Robust.Log10Explicit, explicit(math.Sqrt2*(2+0.02), gamma))
		if r.Bounds.FGM != nil {
			t.Error("Theorem 3 is for L2 only")
		}
	})
}

// In L1 the steepest pixel takes the whole budget, and an L2 norm is at most the L1 norm.
func TestTheRemarkOnL1ByHand(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		task.Attack = pgd(attacks.L1, 0.01)
		r := mustRun(t, s, task)
		gamma := handGamma - 0.01*16
		near(t, "B", &r.Bounds.Robust.B, 2)
		nearLog(t, "the order", r.Bounds.Robust.Log10Order, order(2+0.02, 180, gamma))
		nearLog(t, "the explicit form", r.Bounds.Robust.Log10Explicit, explicit(4+0.02, gamma))
		// The one correct test image has the margin 16b − 6a = 1, so the L2 ball that holds the L1 ball is safe up to 1/‖(6, 16)‖.
		for _, p := range r.Bracket.Points {
			if radius := 1 / math.Hypot(6, 16); math.Abs(p.Eps/radius-1) > 1e-3 && (p.Certified == 0.5) != (p.Eps < radius) {
				t.Errorf("%g is certified at %g", p.Certified, p.Eps)
			}
		}
		if r.Bounds.FGM != nil || r.Bracket.Norm != attacks.L1 {
			t.Errorf("got %+v and %+v", r.Bounds.FGM, r.Bracket)
		}
	})
}

func TestTheorem1AtZeroIsTheorem2(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m := plain(t, s)
		r := mustRun(t, s, Task{Model: m, Train: labelled(s, m, 30), Attack: pgd(attacks.L2, 0)})
		robust := *r.Bounds.Robust
		if robust.Theorem = 2; !reflect.DeepEqual(robust, r.Bounds.Standard) || robust.Log10Explicit == nil {
			t.Errorf("got %+v, want %+v", robust, r.Bounds.Standard)
		}
	})
}

// Shifts fill with black, which lies further from the mean than any pixel here.
// The largest image of the grid is all black, so it is (−2, −2) once normalised.
func TestTheorem8ByHand(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		task.Model = models.Assemble(s, task.Model.Architecture, models.Normalization{Mean: []float64{0.5}, Std: []float64{0.25}}, task.Model.Weights)
		task.Gamma, task.Attack = 1, attacks.Settings{Name: "spatial", Options: option.Values{"degrees": 0., "shift": 2.}}
		r := mustRun(t, s, task)
		near(t, "D", &r.Bounds.Robust.B, math.Sqrt(8))
		nearLog(t, "the order", r.Bounds.Robust.Log10Order, order(math.Sqrt(8), 180, 1))
		if r.Bounds.Robust.Theorem != 8 || r.Bracket != nil || r.Bounds.FGM != nil {
			t.Errorf("got %+v", r)
		}
	})
}

func TestTheorem9ByHand(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		layers := task.Model.Architecture.Layers
		task.Gamma, task.Model.Architecture.Layers = 1, models.Sequence{layers[0], layers[1], models.Sum{layers[2:], {}}}
		r := mustRun(t, s, task)
		const phi = 5 * 5 * 3 * 3 * (25./25 + 5./9)
		nearLog(t, "eq. 1", r.Log10Phi, 180)
		nearLog(t, "Theorem 9's Φ", r.Log10PhiResidual, phi)
		nearLog(t, "the order", r.Bounds.Standard.Log10Order, order(math.Sqrt(2.5), phi, 1))
		nearLog(t, "L", r.Log10Lipschitz, 4*(2+1))
		if r.Bounds.Standard.Log10Explicit != nil || !r.Bounds.Standard.Residual {
			t.Errorf("got %+v", r.Bounds.Standard)
		}
	})
}

func TestWangAndFarniaByHand(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		target := func(weight ...float32) *models.Model {
			return build(t, s, []int{1, 1, 2}, map[string][]float32{"v.weight": weight}, graph.Flatten{}, graph.Linear{Name: "v", Out: 2})
		}
		// One layer's R_V is its (2,1) norm: by rows 5 + 1, where the columns would give 3 + √17.
		task.Tau, task.Targets = 0.25, []*models.Model{target(3, 4, 0, 1), target(1, 0, 0, 1)}
		rw, b := (4+8)*math.Pow(math.Cbrt(7./4*7./4)+math.Cbrt(3./2*3./2), 1.5), math.Sqrt(17./16+2.5+2)
		bound := func(lambda float64) float64 {
			return math.Sqrt(math.Log(20)/3) + (b+8/lambda)*(6+8*rw*16)*math.Log(3)*math.Log(2)/3
		}
		got := mustRun(t, s, task).Transfer
		nearLog(t, "L_w", got.Log10Lw, 8)
		nearLog(t, "R_w", got.Log10Rw, rw)
		nearLog(t, "R_V", got.Log10RV, 6)
		nearLog(t, "the least λ", got.Log10LeastLambda, 8*(4+8)/0.75)
		nearLog(t, "the bound", got.Log10Order, bound(128))

		task.Attack = attacks.Settings{Name: "lambda", Options: option.Values{"lambda": 1000}}
		nearLog(t, "the bound at a larger λ", mustRun(t, s, task).Transfer.Log10Order, bound(1000))
		task.Attack.Options = task.Attack.Options.With("lambda", 100)
		r := mustRun(t, s, task)
		nearLog(t, "the bound at too small a λ", r.Transfer.Log10Order, bound(128))
		wantNote(t, r, AssumptionNote, "λ = 100 is below")
	})
}

// At the least λ, δ = ∇ℓ(x+δ)/λ is a contraction, so the attack must solve it.
func TestTheLeastLambdaGivesAFixedPoint(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m := build(t, s, []int{1, 3, 3}, nil, graph.Flatten{}, graph.Linear{Name: "a", Out: 8}, graph.Activation("tanh"), graph.Linear{Name: "b", Out: 3})
		r := mustRun(t, s, Task{Model: m, Train: labelled(s, m, 2)})
		if noted(r, AssumptionNote, "smooth") {
			t.Errorf("the network is within the theorem: %v", r.Notes)
		}
		lambda := math.Pow(10, *r.Transfer.Log10LeastLambda)
		attack, err := attacks.Settings{Name: "lambda", Options: option.Values{"lambda": lambda}}.Build(attacks.Units{})
		testkit.OK(t, err)
		f, x, y := m.Freeze(torch.Float32), s.Rand(10, 1, 3, 3).Mul(0.2).Add(0.4), s.RandInt(3, 10)
		moved := attack.Perturb(f, x, y).Images
		gradient, _ := attacks.Gradient(f, moved, func(z *torch.Tensor) *torch.Tensor { return z.CrossEntropy(y) })
		testkit.AllNear(t, "δ", moved.Sub(x), torch.Values[float64](gradient.Div(lambda)), 1e-4*moved.Sub(x).Abs().Max().Item())
	})
}

func TestNeyshabursMeasuresByHand(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		// The first layer has moved by diag(3, 3), and the second not at all.
		task.Gamma, task.Initial = 2, task.Model.With(models.Weights{"a.weight": torch.New(s, []float32{0, 0, 0, 1}, 2, 2)})
		r := mustRun(t, s, task)
		norm := func(p, a, b float64) float64 { return math.Pow(math.Pow(a, p)+math.Pow(b, p), 1/p) }
		mixed, alpha := norm(1.5, 3, 4)*norm(1.5, 1, 2), math.Sqrt(2+math.Log(2))
		for i, want := range []float64{4 * 2, 5 * math.Sqrt(5), mixed, 4 * 2, mixed, 7 * 3, 3 + 8, norm(1.5, 3, 8), norm(2, 3, 8)} {
			nearLog(t, r.Measures[i].Name, r.Measures[i].Log10, want/2)
		}
		for i, want := range []float64{
			alpha * 8 / math.Sqrt(3), alpha * 5 * math.Sqrt(5) / math.Sqrt(3), alpha * mixed / math.Cbrt(3),
			math.Log(3) * math.Log(8) * 8 * (6. / 4) / math.Sqrt(3), 2 * 8 * math.Sqrt(2*18./16) / math.Sqrt(3),
		} {
			nearLog(t, r.MeasureBounds[i].Name, r.MeasureBounds[i].Log10, want/2)
		}
	})
}

func TestPathNormsPassThroughTanh(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		layers := task.Model.Architecture.Layers
		task.Gamma, task.Model.Architecture.Layers = 1, models.Sequence{layers[0], layers[1], models.Sum{{graph.Activation("tanh"), layers[3]}, {}}}
		nearLog(t, "path_1", mustRun(t, s, task).Measures[6].Log10, 3*(1+1)+4*(2+1))
	})
}

// Diagonal layers cannot tell rows from columns, or rows from singular values.
func TestNeyshabursMeasuresOfAFullLayer(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		// With the batch norm folded in, the weight is [[3, 0], [−4, −5]], whose
		// singular values are √45 and √5, and the bias is (−1, 2).
		m := build(t, s, []int{1, 1, 2}, map[string][]float32{"a.weight": {3, 0, 2, 2.5}, "bn.weight": {1, -2}, "bn.bias": {-1, 2}},
			graph.Flatten{}, graph.Linear{Name: "a", Out: 2}, graph.BatchNorm{Name: "bn", Eps: 1e-12})
		r := mustRun(t, s, Task{Settings: Settings{Gamma: 1}, Model: m, Train: labelled(s, m, 2)})
		p15 := func(values ...float64) (sum float64) {
			for _, v := range values {
				sum += math.Pow(v, 1.5)
			}
			return math.Pow(sum, 1/1.5)
		}
		big, small := math.Sqrt(45), math.Sqrt(5)
		for i, want := range []float64{9, math.Sqrt(50), p15(3, math.Cbrt(64+125)), big, p15(big, small), big + small, 15, p15(3, 4, 5, 1, 2), math.Sqrt(55)} {
			nearLog(t, r.Measures[i].Name, r.Measures[i].Log10, want)
		}
		if r.MeasureBounds[3].Log10 != nil || r.MeasureBounds[4].Log10 != nil {
			t.Error("two bounds need the initial weights")
		}
		wantNote(t, r, UndefinedNote, "before training")
		wantNote(t, r, AssumptionNote, "Xiao", "biases")
	})
}

func TestComparedBoundsShareOneRule(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := byHand(t, s)
		task.Attack = pgd(attacks.Linf, 0.025) // leaves margins of 0.45, −0.05 and 4.45
		task.Train = task.Train.Select([]int{0, 1, 1, 2})
		r := mustRun(t, s, task)
		wantNote(t, r, EstimateNote, "the robust bound", "median")
		near(t, "γ alone", Compare(r.Bounds.Standard)[0].Gamma, 0.5)
		values := Compare(r.Bounds.Standard, *r.Bounds.Robust)
		near(t, "the standard γ", values[0].Gamma, 0.75)
		near(t, "the robust γ", values[1].Gamma, 2.45)
		near(t, "the robust margin loss", values[1].MarginLoss, 0.75)
	})
}
