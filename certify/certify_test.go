package certify_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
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

// randomModel has every operator that has a rule, now and then, with uneven sizes and batch norms that are no identity.
func randomModel(s *torch.Session, seed int, relu bool) *models.Model {
	r, named := rand.New(rand.NewPCG(uint64(seed), 0)), 0
	name := func() string { named++; return fmt.Sprint("layer", named) }
	bend := func(layer models.Layer) models.Layer {
		if relu {
			return layer
		}
		return models.Sequence{}
	}
	same := func() models.Layer {
		return graph.Conv{Name: name(), Out: 4, Kernel: 3, Stride: 1, Padding: 1, Bias: true}
	}
	other := func() models.Layer {
		return []graph.Activation{"sigmoid", "tanh", "leaky_relu", "leaky_relu:-0.5", "leaky_relu:2"}[r.IntN(5)]
	}
	parts := []func() models.Layer{
		func() models.Layer {
			return graph.Conv{
				Name: name(), Out: 4, Kernel: 1 + r.IntN(3), Stride: 1 + r.IntN(2), Padding: r.IntN(3), Bias: r.IntN(2) == 0,
				Width: r.IntN(4), Groups: 1 + r.IntN(2), Dilation: 1 + r.IntN(2), Pad: [4]int{r.IntN(2), r.IntN(2), r.IntN(2), r.IntN(2)},
			}
		},
		func() models.Layer { return models.Sequence{same(), graph.BatchNorm{Name: name()}, bend(graph.ReLU)} },
		func() models.Layer {
			return models.Sequence{graph.BatchNorm{Name: name()}, bend(graph.ReLU), graph.Dropout{P: 0.5}}
		},
		func() models.Layer {
			return bend(graph.MaxPool{Kernel: 2 + r.IntN(2), Stride: 1 + r.IntN(3), Padding: r.IntN(2), Ceil: r.IntN(2) == 0})
		},
		func() models.Layer {
			return graph.AvgPool{Kernel: 2 + r.IntN(2), Stride: 1 + r.IntN(3), Padding: r.IntN(2), CountPadding: r.IntN(2) == 0, Ceil: r.IntN(2) == 0}
		},
		func() models.Layer { return models.Sum{{same(), bend(graph.ReLU), same()}, {}} },
		func() models.Layer {
			return models.Sequence{models.Concat{{bend(graph.ReLU)}, {same()}}, bend(graph.ReLU), same()}
		},
		func() models.Layer {
			return models.Sequence{graph.Subsample{Stride: 2, PadChannels: 1}, bend(graph.ReLU), same()}
		},
		func() models.Layer { return graph.GlobalAvgPool{} },
		func() models.Layer {
			return models.Sequence{graph.Conv{Name: name(), Out: 2, Kernel: 2, Stride: 1}, graph.PixelUnshuffle{Factor: 2}, graph.Shift{}, bend(graph.MaxMin{}), same()}
		},
		func() models.Layer {
			return models.Sequence{same(), bend(graph.ReLU), bend(graph.MaxPool{Kernel: 2, Padding: r.IntN(2)})}
		},
		func() models.Layer { return models.Sequence{same(), bend(other())} },
		func() models.Layer { return bend(other()) },
	}
	for {
		a := models.Architecture{Name: "random", Input: []int{4, 7, 9}, Init: models.KaimingInit}
		for range r.IntN(6) {
			a.Layers = append(a.Layers, parts[r.IntN(len(parts))]())
		}
		a.Layers = append(a.Layers, graph.Flatten{})
		for range r.IntN(3) {
			a.Layers = append(a.Layers, graph.Linear{Name: name(), Out: 6, Bias: true}, bend(graph.ReLU), graph.BatchNorm{Name: name()})
		}
		if a.Layers = append(a.Layers, graph.Linear{Name: name(), Out: 3, Bias: true}); r.IntN(4) == 0 {
			a.Layers = append(a.Layers, models.Sum{{bend(graph.ReLU)}, {}})
		}
		if a.Validate() != nil {
			continue
		}
		s.Seed(seed)
		m := models.New(s, a, models.Normalization{Mean: []float64{0.4, 0.5, 0.6, 0.1}, Std: []float64{0.2, 0.5, 1, 0.3}})
		for _, p := range a.Params() {
			if len(p.Shape) == 1 && p.Trained {
				m.Weights[p.Key] = s.Randn(p.Shape...)
			} else if len(p.Shape) == 1 {
				m.Weights[p.Key] = s.Rand(p.Shape...).Add(0.5)
			}
		}
		return m
	}
}

// ownImages returns images in [low, high], clipped, that are labelled as the model labels them.
func ownImages(s *torch.Session, m *models.Model, n int, low, high float64) (*data.Images, *torch.Tensor, *torch.Tensor) {
	x := s.Rand(append([]int{n}, m.Architecture.Input...)...).Mul(high-low).Add(low).Clamp(0, 1)
	y := m.Freeze(torch.Float32)(x).ArgMax(1)
	return &data.Images{Shape: m.Architecture.InputShape(), Floats: torch.Values[float32](x), Labels: torch.Values[int](y)}, x, y
}

func margins(t *testing.T, s *torch.Session, m *models.Model, images *data.Images, c certify.Settings) []float64 {
	t.Helper()
	out, err := certify.Task{Settings: c, Model: m}.Run(t.Context(), s, images)
	testkit.OK(t, err)
	return out.Margins
}

func TestNoPointOfTheBallIsBelowAProvenMargin(t *testing.T) {
	tight, tighter, trials := 0, 0, 0
	for seed := range 60 {
		testkit.Run(t, func(s *torch.Session) {
			m := randomModel(s, seed, true)
			images, x, y := ownImages(s, m, 5, -0.2, 1.2)
			ball := attacks.Ball{Norm: attacks.Linf, Eps: []float64{0.001, 0.01, 0.1}[seed%3]}
			if seed%2 == 0 {
				ball = attacks.Ball{Norm: attacks.L2, Eps: 5 * ball.Eps}
			}
			f := m.Freeze(torch.Float32)
			pgd, err := attacks.Settings{Name: "pgd", Norm: ball.Norm, Eps: &attacks.Size{Value: ball.Eps}, Loss: "margin", Steps: 20}.Build(attacks.Units{})
			testkit.OK(t, err)
			attacked, err := eval.Pass{Model: f, Attack: pgd}.Run(t.Context(), s, images)
			testkit.OK(t, err)
			least := torch.New(s, attacked.LeastMargins)
			for range 10 {
				least = least.Minimum(attacks.Margin(f(ball.Sample(x)), y))
			}
			clean := torch.Values[float64](attacks.Margin(f(x), y))
			ibp, crown := margins(t, s, m, images, within(certify.IBP, ball.Norm, ball.Eps)), margins(t, s, m, images, within(certify.CROWN, ball.Norm, ball.Eps))
			alpha := margins(t, s, m, images.Select([]int{0}), within(certify.AlphaCROWN, ball.Norm, ball.Eps))[0]
			if found := least.Select(0, 0).Item(); !(ibp[0] <= alpha && alpha <= found) {
				t.Errorf("seed %d: IBP proves %g and α-CROWN %g, and the attack finds %g", seed, ibp[0], alpha, found)
			} else if alpha >= crown[0]-1e-5 {
				tighter++
			}
			for i, found := range torch.Values[float64](least) {
				if !(ibp[i] <= crown[i] && crown[i] <= found) {
					t.Errorf("seed %d, image %d: IBP proves %g and CROWN %g, and the attack finds %g", seed, i, ibp[i], crown[i], found)
				}
				if trials++; clean[i]-crown[i] < 2*(clean[i]-found) {
					tight++
				}
			}
		})
	}
	if tighter < 50 {
		t.Errorf("α-CROWN is as tight as CROWN in only %d of 60 networks", tighter)
	}
	if 2*tight < trials { // A bound of −∞ would be sound too.
		t.Errorf("CROWN's loss of margin is within twice the attack's in only %d of %d trials", tight, trials)
	}
}

// Over a ball that lies within [0,1], a linear function falls by ε times the dual norm of its gradient.
func TestCROWNIsExactOnLinearNetworks(t *testing.T) {
	for seed := range 40 {
		testkit.Run(t, func(s *torch.Session) {
			m := randomModel(s, seed, false)
			images, x, y := ownImages(s, m, 3, 0.3, 0.7)
			for norm, dual := range map[attacks.Norm]attacks.Norm{attacks.Linf: attacks.L1, attacks.L2: attacks.L2} {
				want := s.Full(torch.Float32, math.Inf(1), 3)
				for j := range 3 {
					at := x.Variable()
					logits := m.Forward(at, graph.Evaluation, torch.Float32)
					lead := logits.Gather(1, y.Unsqueeze(1)).Flatten(0).Sub(logits.Select(1, j))
					want = want.Minimum(torch.Where(y.Eq(j), math.Inf(1), lead.Detach().AddScaled(dual.Of(torch.Grad(lead.Sum(), at)[0]), -0.05)))
				}
				for _, method := range []certify.Method{certify.CROWN, certify.AlphaCROWN} {
					for i, got := range margins(t, s, m, images, within(method, norm, 0.05)) {
						exact := want.Select(0, i).Item()
						testkit.Near(t, fmt.Sprint("seed ", seed, " in ", norm, " by ", method), got, exact, 2e-3*max(1, math.Abs(exact)))
					}
				}
			}
		})
	}
}

func TestVerdictsAloneAreTheSame(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m := randomModel(s, 3, true)
		images, _, _ := ownImages(s, m, 70, 0, 1)
		for _, eps := range []float64{0.001, 0.01, 0.03} {
			task := certify.Task{Settings: within(certify.CROWN, attacks.Linf, eps), Model: m}
			all, err := task.Run(t.Context(), s, images)
			testkit.OK(t, err)
			task.VerdictsOnly = true
			quick, err := task.Run(t.Context(), s, images)
			testkit.OK(t, err)
			if fmt.Sprint(all.Proven) != fmt.Sprint(quick.Proven) {
				t.Errorf("at %g the verdicts are %v and %v", eps, all.Proven, quick.Proven)
			}
		}
	})
}

func TestWorstLogitsInTrainingAreTheModelsAtEpsZero(t *testing.T) {
	for seed := range 20 {
		testkit.Run(t, func(s *torch.Session) {
			m, twin := randomModel(s, seed, true), randomModel(s, seed, true)
			_, x, y := ownImages(s, m, 16, 0, 1)
			s.Seed(1)
			logits := twin.Forward(x, graph.Training, torch.Float32)
			s.Seed(1)
			worst := certify.WorstLogits(m, x, y, attacks.Ball{Norm: attacks.Linf}, graph.Training)
			testkit.AllNear(t, fmt.Sprint("seed ", seed), worst, torch.Values[float64](logits.Sub(logits.Gather(1, y.Unsqueeze(1)))), 2e-3)
			for key, w := range twin.Weights {
				testkit.AllNear(t, key, m.Weights[key], torch.Values[float64](w), 1e-4)
			}
		})
	}
}

// The margin of x₀ − x₁ + 10⁶ over 10⁶ is lost in float32, where such numbers are 1/16 apart.
func TestAMarginThatRoundingCouldUndoIsNotCertified(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		a := models.Architecture{Input: []int{1, 1, 2}, Layers: models.Sequence{graph.Flatten{}, graph.Linear{Name: "fc", Out: 2, Bias: true}}}
		images := &data.Images{Shape: a.InputShape(), Floats: []float32{0.55, 0.5}, Labels: []int{0}}
		for bias, certified := range map[float32]bool{0: true, 1e6: false} {
			m := models.Assemble(s, a, models.Normalization{}, models.Weights{
				"fc.weight": torch.New(s, []float32{1, -1, 0, 0}, 2, 2), "fc.bias": torch.New(s, []float32{bias, bias}),
			})
			for _, method := range []certify.Method{certify.CROWN, certify.AlphaCROWN, certify.Complete} {
				if margin := margins(t, s, m, images, within(method, attacks.Linf, 0.02))[0]; margin > 0 != certified {
					t.Errorf("with biases of %g the margin by %s is %g", bias, method, margin)
				}
			}
		}
	})
}

func TestWhatCannotBeProvenIsRefused(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m := randomModel(s, 1, true)
		images, _, _ := ownImages(s, m, 2, 0, 1)
		run := func(ctx context.Context, task certify.Task) error {
			_, err := task.Run(ctx, s, images)
			return err
		}
		usual := within(certify.CROWN, attacks.L2, 0.1)
		for _, layer := range []string{"elu", "gelu", "silu"} {
			other := m.With(nil)
			other.Architecture.Layers = append(models.Sequence{graph.Activation(layer)}, m.Architecture.Layers...)
			testkit.Refused(t, run(t.Context(), certify.Task{Settings: usual, Model: other}), layer, "smooth")
		}
		large := &models.Model{Architecture: models.Architecture{Input: []int{1, 1024, 1024}, Layers: models.Sequence{graph.Flatten{}, graph.Linear{Name: "fc", Out: 2}}}}
		testkit.Refused(t, certify.Task{Settings: within(certify.Complete, attacks.L2, 1), Model: large}.Validate(), "take at most")
		testkit.Refused(t, run(t.Context(), certify.Task{Settings: usual, Classifier: m.Freeze(torch.Float32)}), "smooth")
		testkit.Refused(t, run(t.Context(), certify.Task{Settings: within(certify.IBP, attacks.L1, 1), Model: m}), "l1")
		testkit.Refused(t, run(t.Context(), certify.Task{Settings: within(certify.Smooth, attacks.L2, 1), Model: m}), "sigma")
		for key, w := range m.Weights {
			for _, c := range []certify.Settings{usual, within(certify.Complete, attacks.L2, 0.1)} {
				testkit.Refused(t, run(t.Context(), certify.Task{Settings: c, Model: m.With(models.Weights{key: w.Mul(math.NaN())})}), "not finite")
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := run(ctx, certify.Task{Settings: usual, Model: m}); !errors.Is(err, context.Canceled) {
			t.Errorf("an interrupted run gave %v", err)
		}
	})
}
