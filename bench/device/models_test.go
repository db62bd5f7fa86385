package device_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/parity"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// Rounding turns a few ReLUs off, so a gradient is held tightly in float64, and loosely in fp32, which has other kernels.
func TestEveryNetworkMatchesPyTorch(t *testing.T) {
	device(t, torch.GPUOptions{})
	parity.Each(t, func(t *testing.T, s *torch.Session, c parity.Case) {
		m := c.Model(t, s)
		x, y := parity.Batch(s)
		loss := func(logits *torch.Tensor) *torch.Tensor { return logits.CrossEntropy(y) }
		parity.Near(t, "the logits in bf16", m.Freeze(torch.BFloat16)(x), c.Evaluation.Logits, 0.1)
		single, logits := attacks.Gradient(m.Freeze(torch.Float32), x, loss)
		parity.Near(t, "the logits in fp32", logits, c.Evaluation.Logits, 1e-4)
		double, _ := attacks.Gradient(inFloat64(m).Freeze(torch.Float64), x.To(torch.Float64), loss)
		parity.Near(t, "the gradient in float64", parity.Sample(double), c.Evaluation.Gradient, 1e-8)
		testkit.Near(t, "the gradient's error in fp32", apart(torch.Values[float64](double), torch.Values[float64](single)), 0, 0.03)
	})
}

func inFloat64(m *models.Model) *models.Model {
	for key, w := range m.Weights {
		m.Weights[key] = w.To(torch.Float64)
	}
	return m
}

// weightGradients is a sample of each weight's gradient in training mode.
func weightGradients(_ *testing.T, s *torch.Session, m *models.Model) (samples []float64) {
	var variables []*torch.Tensor
	for _, p := range inFloat64(m).Architecture.Params() {
		if p.Trained {
			m.Weights[p.Key] = m.Weights[p.Key].Variable()
			variables = append(variables, m.Weights[p.Key])
		}
	}
	x, y := parity.Batch(s)
	for _, gradient := range torch.Grad(m.Forward(x.To(torch.Float64), graph.Training, torch.Float64).CrossEntropy(y).Sum(), variables...) {
		samples = append(samples, torch.Values[float64](parity.Sample(gradient))...)
	}
	return samples
}

func TestEveryNetworksWeightGradientsMatchTheCPUs(t *testing.T) {
	on := device(t, torch.GPUOptions{})
	for _, c := range parity.Cases(t) {
		t.Run(c.Arch, func(t *testing.T) {
			agree(t, torch.CPU, on, 1e-6, func(t *testing.T, s *torch.Session) *models.Model { return c.Model(t, s) }, weightGradients)
		})
	}
}

const exports = "../../models/checkpoint/testdata/exported/"

// matchesPyTorch checks a classifier against stored results. Its third and fourth calls are graphs, where there are any.
func matchesPyTorch(t *testing.T, s *torch.Session, f attacks.Classifier, results string) {
	content, err := os.ReadFile(results)
	testkit.OK(t, err)
	want, _, err := tensorfile.Parse(content)
	testkit.OK(t, err)
	pass := torch.Repeat(s, func(in ...*torch.Tensor) map[string]*torch.Tensor {
		gradient, logits := attacks.Gradient(f, in[0].ChannelsLast(), func(z *torch.Tensor) *torch.Tensor { return z.Select(1, 0) })
		return map[string]*torch.Tensor{"gradient": gradient, "logits": logits}
	})
	for range 4 {
		for name, got := range pass(want["x"].Upload(s)) {
			testkit.Near(t, "the error of the "+name, apart(torch.Values[float64](want[name].Upload(s)), torch.Values[float64](got)), 0, 1e-3)
		}
	}
}

func TestExportsMatchPyTorch(t *testing.T) {
	all, _ := filepath.Glob(exports + "*.safetensors")
	if len(all) == 0 {
		t.Fatalf("%s has no exports", exports)
	}
	for _, results := range all {
		path := strings.TrimSuffix(results, ".safetensors") + ".pt2"
		for name, graphs := range map[string]bool{"eager": false, "graphs": true} {
			t.Run(filepath.Base(path)+"/"+name, func(t *testing.T) {
				testkit.OK(t, torch.Run(device(t, torch.GPUOptions{Graphs: graphs}), func(s *torch.Session) error {
					m, err := checkpoint.Load(s, path)
					if err == nil {
						matchesPyTorch(t, s, m.Freeze(torch.Float32), results)
					}
					return err
				}))
			})
		}
	}
}

func TestATraceMadeOnTheCPURuns(t *testing.T) {
	device(t, torch.GPUOptions{})
	testkit.Run(t, func(s *torch.Session) {
		script, err := s.LoadScript(exports + "pooled.pt")
		testkit.OK(t, err)
		matchesPyTorch(t, s, script.Forward, exports+"pooled.safetensors")
	})
}
