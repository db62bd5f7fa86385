// Package device_test checks the device that ADVGAP_TEST_DEVICE names against the
// processor, and CUDA graphs against eager calls.
package device_test

import (
	"os"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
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

// compare checks that a job gives the same numbers on two devices, to a share of their length.
func compare(t *testing.T, name string, first, second torch.Device, share float64, f job) {
	for _, arch := range []string{"alexnet", "inception", "resnet20"} {
		t.Run(name+"/"+arch, func(t *testing.T) {
			var numbers [2][]float64
			for i, on := range []torch.Device{first, second} {
				testkit.OK(t, torch.Run(on, func(s *torch.Session) error {
					numbers[i] = f(t, s, parity.Case{Arch: arch, Width: 0.25}.Model(t, s))
					return nil
				}))
			}
			testkit.Near(t, "the difference", floats.Distance(numbers[0], numbers[1], 2)/floats.Norm(numbers[0], 2), 0, share)
		})
	}
}

// images makes several batches of four, and a last one that is smaller.
func images() *data.Images {
	return parity.Images().Select([]int{0, 1, 2, 3, 4, 5, 5, 4, 3, 2, 1, 0, 1, 3, 5, 0, 2, 4, 3, 3, 0, 1})
}

func pgd(name string, randomStart bool) attacks.Settings {
	return attacks.Settings{Name: name, Eps: &attacks.Size{Value: 0.5}, Steps: 3, RandomStart: randomStart}
}

// perturbations is what an attack adds to the images.
func perturbations(settings attacks.Settings) job {
	return func(t *testing.T, s *torch.Session, m *models.Model) (added []float64) {
		attack, err := settings.Build(attacks.Units{})
		testkit.OK(t, err)
		clean := images()
		out, err := eval.Pass{Model: m.Freeze(torch.Float32), Attack: attack, BatchSize: 4, Keep: true}.Run(t.Context(), s, clean)
		testkit.OK(t, err)
		for i, pixel := range out.Examples.Floats {
			added = append(added, float64(pixel-clean.Floats[i]))
		}
		return added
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

func TestLogitsMatchPyTorch(t *testing.T) {
	device(t, torch.GPUOptions{})
	parity.Each(t, func(t *testing.T, s *torch.Session, c parity.Case) {
		x, _ := parity.Batch(s)
		parity.Near(t, "in fp32", c.Model(t, s).Freeze(torch.Float32)(x), c.Evaluation.Logits, 1e-4)
		parity.Near(t, "in bf16", c.Model(t, s).Freeze(torch.BFloat16)(x), c.Evaluation.Logits, 0.1)
	})
}

// Devices draw different random numbers, so these jobs draw none that matter: training takes one batch an epoch.
func TestTheDeviceMatchesTheProcessor(t *testing.T) {
	on := device(t, torch.GPUOptions{})
	compare(t, "norms", torch.CPU, on, 1e-4, norms)
	compare(t, "pgd", torch.CPU, on, 0.05, perturbations(pgd("pgd", false)))
	compare(t, "mi+ti", torch.CPU, on, 0.05, perturbations(pgd("mi+ti", false)))
	for _, optimizer := range []string{"sgd", "adam"} {
		compare(t, optimizer, torch.CPU, on, 0.05, updates(train.Task{Settings: train.Settings{Optimizer: optimizer}, Attack: pgd("pgd", false), Beta: 2}))
	}
}

func TestGraphsMatchEagerCalls(t *testing.T) {
	eager, graphs := device(t, torch.GPUOptions{Deterministic: true}), device(t, torch.GPUOptions{Deterministic: true, Graphs: true})
	for _, name := range []string{"pgd", "mi+di+ti"} {
		compare(t, name, eager, graphs, 1e-3, perturbations(pgd(name, true)))
	}
	recipe := train.Settings{BatchSize: 4, Augment: true, Schedule: "cosine"}
	compare(t, "clean training", eager, graphs, 1e-2, updates(train.Task{Settings: recipe}))
	compare(t, "clipped training", eager, graphs, 1e-2, updates(train.Task{Settings: recipe, Attack: pgd("pgd", true), Beta: 2}))
	compare(t, "bf16 training", eager, graphs, 0.05, updates(train.Task{Settings: recipe, Attack: pgd("pgd", true), BFloat16: true}))
}
