package device_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/plugin"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// The model's logits are the sums of squares of its channels, on the GPU if Python has one.
const plugIns = `
import torch

def model(x):
    return x.to("cuda" if torch.cuda.is_available() else "cpu").square().sum((2, 3))

def attack(model, x, y, eps, norm):
    x.requires_grad_()
    return x + eps * torch.autograd.grad(model(x).sum(), x)[0]
`

func TestPlugInsAgainstPyTorch(t *testing.T) {
	on, python := device(t, torch.GPUOptions{Graphs: true}), os.Getenv("ADVGAP_TEST_PYTHON")
	if python == "" {
		t.Skip("needs ADVGAP_TEST_PYTHON, an interpreter with torch")
	}
	t.Setenv("ADVGAP_PYTHON", python)
	file := filepath.Join(t.TempDir(), "own.py")
	testkit.OK(t, os.WriteFile(file, []byte(plugIns), 0o600))
	defer plugin.Stop()
	testkit.OK(t, torch.Run(on, func(s *torch.Session) error {
		x := s.Rand(4, 3, 8, 8)
		served := testkit.Must(testkit.Must(plugin.Open(file+":model")).Model(x, ""))
		f := func(x *torch.Tensor) *torch.Tensor { return served.Forward(x, nil) }
		gradient := torch.Repeat(s, func(in ...*torch.Tensor) *torch.Tensor {
			g, _ := attacks.Gradient(f, in[0], func(z *torch.Tensor) *torch.Tensor { return z.Sum(1) })
			return g
		})
		for range 4 {
			x = s.Rand(4, 3, 8, 8)
			testkit.Near(t, "the gradient's distance from 2x", gradient(x).Sub(x.Mul(2)).Abs().Max().Item(), 0, 1e-6)
		}

		own := func(x *torch.Tensor) *torch.Tensor { return x.Mul(x).Sum(2, 3) }
		examples, gradients := testkit.Must(plugin.Open(file+":attack")).Attack(own, x, s.Arange(4), 0.5, "l2")
		testkit.Near(t, "the examples' distance from 2x", examples.Sub(x.Mul(2)).Abs().Max().Item(), 0, 1e-6)
		testkit.Near(t, "the gradients", float64(gradients), 4, 0)
		return nil
	}))
}
