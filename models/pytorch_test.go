package models_test

import (
	"slices"
	"testing"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/parity"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

var cifar = data.Shape{Channels: 3, Height: 32, Width: 32}

// In float64 the comparison is tight enough to see even the LRN, which moves a
// logit by about one part in 10,000.
func TestLogitsAndGradientsMatchPyTorch(t *testing.T) {
	parity.Each(t, func(t *testing.T, s *torch.Session, c parity.Case) {
		m := c.Model(t, s)
		single := m.Freeze(torch.Float32)
		for key, w := range m.Weights {
			m.Weights[key] = w.To(torch.Float64)
		}
		images, y := parity.Batch(s)
		check := func(what string, want parity.Pass, f func(*torch.Tensor) *torch.Tensor) {
			x := images.To(torch.Float64).Variable()
			logits := f(x)
			parity.Near(t, what+": logits", logits.Detach(), want.Logits, 1e-8)
			parity.Near(t, what+": gradient", parity.Sample(torch.Grad(logits.CrossEntropy(y).Sum(), x)[0]), want.Gradient, 1e-8)
		}
		in := func(mode graph.Mode) func(*torch.Tensor) *torch.Tensor {
			return func(x *torch.Tensor) *torch.Tensor { return m.Forward(x, mode, torch.Float64) }
		}
		parity.Near(t, "frozen, in float32", single(images), c.Evaluation.Logits, 1e-5)
		check("evaluation", c.Evaluation, in(graph.Evaluation))
		check("frozen", c.Evaluation, m.Freeze(torch.Float64))
		check("training", c.Training, in(graph.Training))
	})
}

func parameters(t *testing.T, arch string, classes int) (total int) {
	a, err := models.Spec{Arch: arch}.Build(cifar, classes)
	testkit.OK(t, err)
	for _, p := range a.Params() {
		n := 1
		for _, length := range p.Shape {
			n *= length
		}
		if p.Trained {
			total += n
		}
	}
	return total
}

func TestEveryNetworkHasPyTorchsParameterCount(t *testing.T) {
	var covered []string
	for _, c := range parity.Cases(t) {
		if got := parameters(t, c.Arch, 3); got != c.Parameters {
			t.Errorf("%s has %d parameters, want %d", c.Arch, got, c.Parameters)
		}
		covered = append(covered, c.Arch)
	}
	for _, name := range models.Names() {
		if !slices.Contains(covered, name) {
			t.Errorf("%s has no fixture; add it to internal/testkit/parity/testdata/networks.py", name)
		}
	}
}

func TestPublishedParameterCounts(t *testing.T) {
	for arch, want := range map[string]int{"vgg16": 14_728_266, "resnet18": 11_173_962, "resnet20": 269_722, "wrn-28-10": 36_479_194} {
		if got := parameters(t, arch, 10); got != want {
			t.Errorf("%s has %d parameters, want %d", arch, got, want)
		}
	}
}
