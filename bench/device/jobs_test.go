// Package device_test checks the device that ADVGAP_TEST_DEVICE names against the
// CPU, and CUDA graphs against eager calls. Under the build tag mockgpu, cuda needs no GPU.
package device_test

import (
	"os"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/parity"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

func device(t *testing.T, options torch.GPUOptions) torch.Device {
	name := os.Getenv("ADVGAP_TEST_DEVICE")
	if name == "" {
		t.Skip("needs ADVGAP_TEST_DEVICE, such as cuda")
	}
	on, err := torch.FindDevice(name)
	testkit.OK(t, err)
	if on, err = on.With(options); err != nil {
		t.Skip(err)
	}
	return on
}

// A job computes some numbers from a model.
type job = func(t *testing.T, s *torch.Session, m *models.Model) []float64

// A network makes a model.
type network = func(t *testing.T, s *torch.Session) *models.Model

func builtIn(arch string) network {
	return func(t *testing.T, s *torch.Session) *models.Model {
		return parity.Case{Arch: arch, Width: 0.25}.Model(t, s)
	}
}

// tiny is quick enough for every attack and certificate, and has the branches that some of them need.
func tiny(t *testing.T, s *torch.Session) *models.Model {
	a := models.Architecture{Input: []int{3, 32, 32}, Layers: models.Sequence{
		graph.Conv{Name: "first", Out: 4, Kernel: 4, Stride: 4}, graph.ReLU, graph.MaxPool{Kernel: 3, Stride: 1, Padding: 1},
		models.Sum{{graph.Conv{Name: "branch", Out: 4, Kernel: 3, Stride: 1, Padding: 1}, graph.ReLU}, {}},
		graph.AvgPool{Kernel: 3, Stride: 2, Padding: 1, CountPadding: true},
		graph.Flatten{}, graph.Linear{Name: "last", Out: 3, Bias: true},
	}}
	testkit.OK(t, a.Validate())
	return parity.Fill(s, a, parity.Normalization)
}

// lipschitz has every layer of a Lipschitz network.
func lipschitz(t *testing.T, s *torch.Session) *models.Model {
	a, err := models.ReadArchitecture("../../models/checkpoint/testdata/lipschitz-layers.yaml")
	testkit.OK(t, err)
	return parity.Fill(s, a, parity.Normalization)
}

func runProgram(t *testing.T, on torch.Device, seed int, model network, f job) (numbers []float64) {
	testkit.OK(t, torch.Run(on, func(s *torch.Session) error {
		s.Seed(seed)
		numbers = f(t, s, model(t, s))
		return nil
	}))
	return numbers
}

// apart is the distance between two lists of numbers, as a share of the first's length.
func apart(a, b []float64) float64 { return floats.Distance(a, b, 2) / floats.Norm(a, 2) }

// agree checks that a job gives the same numbers on two devices, to a share of their length.
func agree(t *testing.T, first, second torch.Device, share float64, model network, f job) {
	t.Helper()
	testkit.Near(t, "the difference", apart(runProgram(t, first, 0, model, f), runProgram(t, second, 0, model, f)), 0, share)
}

// agreeByChance is agree for a job that may draw random numbers. Devices draw different ones, so they may differ as seeds do.
func agreeByChance(t *testing.T, on torch.Device, model network, f job) {
	t.Helper()
	want := runProgram(t, torch.CPU, 0, model, f)
	testkit.Near(t, "the difference", apart(want, runProgram(t, on, 0, model, f)), 0, 0.05+3*apart(want, runProgram(t, torch.CPU, 1, model, f)))
}

// compare calls agree on networks that between them have every kind of layer.
func compare(t *testing.T, name string, first, second torch.Device, share float64, f job) {
	for _, arch := range []string{"alexnet", "inception", "resnet20"} {
		t.Run(name+"/"+arch, func(t *testing.T) { agree(t, first, second, share, builtIn(arch), f) })
	}
}

// images makes several batches of four, and a last one that is smaller.
func images() *data.Images {
	return parity.Images().Select([]int{0, 1, 2, 3, 4, 5, 5, 4, 3, 2, 1, 0, 1, 3, 5, 0, 2, 4, 3, 3, 0, 1})
}

func pgd(name string, randomStart bool) attacks.Settings {
	return attacks.Settings{Name: name, Eps: &attacks.Size{Value: 0.5}, Steps: 3, RandomStart: randomStart}
}

// eachAttack runs a subtest for every attack in each norm that it takes, with few steps.
func eachAttack(t *testing.T, test func(t *testing.T, c attacks.Settings)) {
	for _, name := range append(attacks.Names(), "mi+di+ti") {
		for norm, eps := range map[attacks.Norm]float64{"": 0, attacks.L1: 10, attacks.L2: 0.5, attacks.Linf: 0.01} {
			c := attacks.Settings{Name: name, Norm: norm}
			if norm != "" {
				c.Eps = &attacks.Size{Value: eps}
			}
			if name != "fgm" && c.Takes("steps") {
				c.Steps = 3
			}
			if c.IsQuery() && !c.Takes("steps") && norm != "" { // So few queries break images only in a wide ball.
				c.Queries, c.Eps.Value = 30, 50*eps
			}
			if c.Takes("neighbors") {
				c.Options = c.Options.With("neighbors", 2)
			}
			if c.Takes("copies") {
				c.Options = c.Options.With("copies", 2)
			}
			if c.Takes("lambda") {
				c.Options = c.Options.With("lambda", 1)
			}
			if !c.IsNone() && c.Takes("eps") == (norm != "") && c.Validate() == nil {
				t.Run(name+"/"+string(norm), func(t *testing.T) { test(t, c) })
			}
		}
	}
}

func attacked(t *testing.T, s *torch.Session, m *models.Model, settings attacks.Settings, batchSize int) *eval.Outcome {
	attack, err := settings.Build(attacks.Units{Std: m.Normalization.Std, Generator: attacks.NewGenerator(s, m.Architecture.Input, m.Architecture.Classes())})
	testkit.OK(t, err)
	m.Samples = []models.Weights{m.Weights}
	f, inside := m.Open(torch.Float32)
	attack, err = attacks.Inside(attack, inside)
	testkit.OK(t, err)
	pass := eval.Pass{Model: f, Attack: attack, BatchSize: batchSize, Keep: true}
	if settings.Name == "gfcs" {
		pass.Defence.Substitute = f
	}
	out, err := pass.Run(t.Context(), s, images())
	testkit.OK(t, err)
	return out
}

// perturbations is what an attack adds to the images.
func perturbations(settings attacks.Settings) job {
	return func(t *testing.T, s *torch.Session, m *models.Model) (added []float64) {
		clean := images()
		for i, pixel := range attacked(t, s, m, settings, 4).Examples.Floats {
			added = append(added, float64(pixel-clean.Floats[i]))
		}
		return added
	}
}

// harm is how far an attack lowers each image's margin.
func harm(settings attacks.Settings) job {
	return func(t *testing.T, s *torch.Session, m *models.Model) []float64 {
		margins := attacked(t, s, m, attacks.Settings{}, 0).Margins
		floats.Sub(margins, attacked(t, s, m, settings, 0).Margins)
		return margins
	}
}

// updates is how two epochs change the last layer.
func updates(task train.Task) job {
	return func(t *testing.T, s *torch.Session, m *models.Model) []float64 {
		task.Model, task.Images, task.Epochs = m, images(), 2
		trained, err := task.Run(t.Context(), s)
		testkit.OK(t, err)
		operators := m.Architecture.Operators()
		key := operators[len(operators)-1].Name + ".bias"
		return torch.Values[float64](trained.Final.Weights[key].Sub(m.Weights[key]))
	}
}

func norms(_ *testing.T, _ *torch.Session, m *models.Model) (sigmas []float64) {
	for _, op := range m.Architecture.Operators() {
		sigmas = append(sigmas, reg.Norm(op, m.Weights[op.Name+".weight"]))
	}
	return sigmas
}
