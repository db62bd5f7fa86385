package device_test

import (
	"math"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// TF32 would be wrong by 3e-4. The GPU check asks for it through the environment, as NVIDIA's containers do.
func TestFP32IsNotRounded(t *testing.T) {
	device(t, torch.GPUOptions{})
	testkit.Run(t, func(s *torch.Session) {
		for name, shape := range map[string][]int{"mm": {256, 256}, "conv2d": {64, 64, 4, 4}} {
			a, b := s.Rand(shape...).Sub(0.5), s.Rand(shape...).Sub(0.5)
			single, double := s.Call(name, a, b)[0], s.Call(name, a.To(torch.Float64), b.To(torch.Float64))[0]
			testkit.Near(t, name+"'s error", apart(torch.Values[float64](double), torch.Values[float64](single)), 0, 2e-5)
		}
	})
}

// On CUDA, NVRTC compiles lgamma's kernel at its first call.
func TestKernelsAreCompiledAtRunTime(t *testing.T) {
	device(t, torch.GPUOptions{})
	testkit.Run(t, func(s *torch.Session) {
		testkit.Near(t, "ln Γ(5)", s.Call("lgamma", s.Full(torch.Float32, 5, 1))[0].Item(), math.Log(24), 1e-5)
	})
}
