package attacks

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/parity"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// builtIn returns a narrow built-in network, with the weights that the scripts give it in PyTorch.
func builtIn(t *testing.T, s *torch.Session, arch string) *models.Model {
	cases := parity.Cases(t)
	return cases[slices.IndexFunc(cases, func(c parity.Case) bool { return c.Arch == arch })].Model(t, s)
}

func TestAttacksInsideTheNetworkMatchPyTorch(t *testing.T) {
	results, err := os.ReadFile("testdata/inside.jsonl")
	testkit.OK(t, err)
	for line := range strings.Lines(string(results)) {
		var want struct {
			Archs  []string
			Attack Settings
			Delta  []float64
		}
		testkit.OK(t, json.Unmarshal([]byte(line), &want))
		t.Run(want.Attack.Name+"/"+want.Archs[0], func(t *testing.T) {
			testkit.Run(t, func(s *torch.Session) {
				attack, members := build(t, want.Attack), []Classifier{}
				for _, arch := range want.Archs {
					f, network := builtIn(t, s, arch).Open(torch.Float32)
					attack, members = inside(t, attack, network), append(members, f)
				}
				x, y := parity.Batch(s)
				f := Ensemble(members[0], members[1:]...)
				before := f(x)
				parity.Near(t, "perturbation", attack.Perturb(f, x, y).Images.Sub(x).Flatten(0).Every(0, 769), want.Delta, 0.01)
				same(t, "the logits afterwards", f(x), before, 0)
			})
		})
	}
}

func TestSGMLeavesTheLogitsAndIsMIAtGammaOne(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		x, y := parity.Batch(s)
		for precision, tolerance := range map[torch.DType]float64{torch.Float32: 1e-4, torch.BFloat16: 0.05} {
			f, network := builtIn(t, s, "resnet20").Open(precision)
			c := within("mi", L2, 1)
			c.Steps, c.StepSize = 1, c.Eps
			plain := build(t, c).Perturb(f, x, y)
			c.Name = "sgm"
			same(t, "margins", inside(t, build(t, c), network).Perturb(f, x, y).LeastMargin, plain.LeastMargin, tolerance)
			c.Options = c.Options.With("sgm_gamma", 1)
			same(t, "images", inside(t, build(t, c), network).Perturb(f, x, y).Images, plain.Images, tolerance)
		}
	})
}

func TestILPDShowsTheCleanImagesWithFreshNoise(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		x, y := parity.Batch(s)
		f, network := builtIn(t, s, "resnet20").Open(torch.BFloat16)
		var shown [][]float32
		watched := func(x *torch.Tensor) *torch.Tensor {
			shown = append(shown, torch.Values[float32](x))
			return f(x)
		}
		c := within("ilpd", Linf, 0.1)
		c.Steps = 2
		inside(t, build(t, c), network).Perturb(watched, x, y)
		first, second := torch.New(s, shown[0]).Sub(x.Flatten(0)), torch.New(s, shown[2]).Sub(x.Flatten(0))
		testkit.Near(t, "deviation", second.Square().Mean().Sqrt().Item(), 0.05, 0.001)
		testkit.Near(t, "correlation", first.Mul(second).Mean().Item()/(0.05*0.05), 0, 0.03)
	})
}

func TestAModelWithNoPlaceIsRefused(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		for _, c := range [][3]string{
			{"vgg11", `"name":"sgm"`, "sgm works on residual sums"},
			{"mlp", `"name":"ilpd"`, "name a layer with `ilpd_module`"},
			{"mlp", `"name":"ws"`, "ws scales convolutions"},
			{"mlp", `"name":"lgv"`, "the model has one"},
			{"resnet20", `"name":"sgm","options":{"sgm_modules":"conv1"}`, "conv1, where there is no residual branch"},
			{"resnet20", `"name":"sgm","options":{"sgm_modules":"layer1,layer"}`, "the model has conv1, layer1, layer2, layer3, linear"},
			{"resnet20", `"name":"ilpd","options":{"ilpd_module":"layer2.3"}`, "the model has layer2.0, layer2.1, layer2.2"},
		} {
			_, network := builtIn(t, s, c[0]).Open(torch.Float32)
			_, err := Inside(build(t, parse(t, `{"eps":"1",`+c[1]+`}`)), network)
			testkit.Refused(t, err, c[2])
		}
		_, err := Inside(build(t, within("ti+sgm", L2, 1)), nil)
		testkit.Refused(t, err, "sgm works inside the network")
	})
}

func TestAnAttackOnAnotherNetworkThanItKnowsFails(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		f, _, x, y := residualProblem(t, s, 3, 2, 3, 6, 6)
		_, other, _, _ := residualProblem(t, s, 3, 2, 3, 6, 6)
		for _, name := range []string{"sgm", "ilpd", "bpa", "ws", "lgv"} {
			attack := build(t, within(name, L2, 1))
			for _, attack := range []Attack{attack, inside(t, attack, other)} {
				if err := s.Scope(func() error { attack.Perturb(f, x, y); return nil }); err == nil || !strings.Contains(err.Error(), "attacks.Inside") {
					t.Errorf("%s: got %v", name, err)
				}
			}
		}
	})
}

// With no perturbation and no noise, the two passes of ilpd must see the same image, whatever transforms it.
func TestILPDTransformsTheCleanImageAlike(t *testing.T) {
	for _, name := range []string{"di", "si", "ssm", "bsr", "admix", "zoom"} {
		testkit.Run(t, func(s *torch.Session) {
			f, network, x, y := residualProblem(t, s, 3, 2, 3, 9, 9)
			var shown [][]float32
			watched := func(x *torch.Tensor) *torch.Tensor {
				shown = append(shown, torch.Values[float32](x))
				return f(x)
			}
			c := within(name+"+ilpd", Linf, 0.1)
			c.Steps, c.Options = 1, c.Options.With("ilpd_noise", 0)
			inside(t, build(t, c), network).Perturb(watched, x, y)
			for pair := range slices.Chunk(shown, 2) {
				if !slices.Equal(pair[0], pair[1]) {
					t.Errorf("%s shows other images to the two passes", name)
				}
			}
		})
	}
}

func TestLGVTakesEachSetOfWeightsInTurn(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		x, y := parity.Batch(s)
		m, eps := builtIn(t, s, "resnet20"), 0.5
		var members []Classifier
		for range 2 {
			other := models.New(s, m.Architecture, m.Normalization)
			m.Samples, members = append(m.Samples, other.Weights), append(members, other.Freeze(torch.Float32))
		}
		f, network := m.Open(torch.Float32)
		c, before := within("lgv", L2, eps), f(x)
		c.Steps = 3
		got, nearest := inside(t, build(t, c), network).Perturb(f, x, y).Images, math.Inf(1)
		for first := range 2 {
			want := x
			for step := range 3 {
				g, _ := Gradient(members[(first+step)%2], want, func(z *torch.Tensor) *torch.Tensor { return z.CrossEntropy(y) })
				want = Ball{L2, eps}.Project(want.AddScaled(L2.Direction(g), eps/2), x)
			}
			nearest = min(nearest, L2.Of(got.Sub(want)).Max().Item())
		}
		testkit.Near(t, "the distance", nearest, 0, 0.02*eps)
		same(t, "the logits afterwards", f(x), before, 0)
	})
}
