package torch_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/cpu"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// activations are the kernels', in their order.
var activations = []string{"alias", "relu", "relu6", "hardswish", "silu", "gelu"}

// A layer is an activation, perhaps after a scale and a shift, then a conv and a sum.
type layer struct {
	images, in, out, height, width  int
	kernel, stride, padding, groups int
	activation                      int
	affine                          bool
}

func randomLayer(r *rand.Rand) layer {
	l := layer{images: 1 + r.IntN(3), in: 8 + 8*r.IntN(10), out: 8 + 8*r.IntN(10), groups: 1}
	l.kernel, l.stride, l.activation = 1+2*r.IntN(4), 1+r.IntN(2), r.IntN(len(activations))
	l.padding, l.affine = l.kernel/2, l.activation > 0 && r.IntN(2) == 0
	if r.IntN(3) == 0 {
		l.padding = r.IntN(l.kernel)
	}
	if l.kernel > 1 && r.IntN(2) == 0 {
		l.out, l.groups = l.in, l.in
	}
	least := max(l.kernel-2*l.padding, 1)
	l.height, l.width = least+r.IntN(12), least+r.IntN(19)
	return l
}

// operands are in fp32. The images are not contiguous in any layout.
type operands struct{ x, weight, bias, scale, shift *torch.Tensor }

func (l layer) draw(s *torch.Session) (o operands) {
	o.x = s.Randn(l.images, l.in, l.height, 2*l.width).Mul(3).Every(3, 2)
	o.weight, o.bias = s.Randn(l.out, l.in/l.groups, l.kernel, l.kernel), s.Randn(l.out)
	if l.affine {
		o.scale, o.shift = s.Randn(l.in), s.Randn(l.in)
	}
	return o
}

// ours returns the layer's output, and its input as a later reader gets it.
func (l layer) ours(o operands) (y, again *torch.Tensor) {
	results := o.x.Session().Call("advgap::conv", o.x, o.weight, o.bias, nil, l.stride, l.padding, 1, l.groups,
		0, false, l.activation, o.scale, o.shift)
	return results[0], results[1]
}

// libtorchs is the same by libtorch's operators, in float64.
func (l layer) libtorchs(o operands) (y, again *torch.Tensor) {
	x := o.x.To(torch.Float64)
	z := x
	if l.affine {
		z = x.Mul(o.scale.Reshape(-1, 1, 1)).Add(o.shift.Reshape(-1, 1, 1))
	}
	active := x.Session().Call(activations[l.activation], z)[0]
	return active.Conv2d(o.weight.To(torch.Float64), o.bias.To(torch.Float64), l.stride, l.padding, l.groups), x
}

// derivatives returns a layer's output, its gradients, and the gradients of their length.
func derivatives(o operands, f func(operands) (y, again *torch.Tensor)) []*torch.Tensor {
	s := o.x.Session()
	o.x, o.weight, o.bias = o.x.Variable(), o.weight.Variable(), o.bias.Variable()
	y, again := f(o)
	s.Seed(1)
	loss := y.Square().Mul(s.Randn(y.Shape()...)).Sum().Add(again.Mul(s.Randn(again.Shape()...)).Sum())
	results := append(torch.RetainedGrad(loss, o.x, o.weight, o.bias), y)
	first := torch.DifferentiableGrad(loss, o.x, o.weight)
	return append(results, torch.Grad(first[0].Square().Sum().Add(first[1].Square().Sum()), o.x, o.weight)...)
}

func apart(got, want *torch.Tensor) float64 {
	return got.To(torch.Float64).Sub(want).Norm(2).Item() / max(want.Norm(2).Item(), 1e-30)
}

func withKernels(t *testing.T, f func(s *torch.Session)) {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasFMA {
		t.Skip("the kernels need AVX2")
	}
	testkit.OK(t, torch.Run(torch.CPU, func(s *torch.Session) error { f(s); return nil }))
}

func (l layer) check(t *testing.T, s *torch.Session, seed int) {
	s.Do(func() {
		s.Seed(seed)
		o := l.draw(s)
		got, want := derivatives(o, l.ours), derivatives(o, l.libtorchs)
		for i := range want {
			testkit.Near(t, fmt.Sprintf("result %d of %+v", i, l), apart(got[i], want[i]), 0, 2e-5)
		}
	})
}

func TestKernelsMatchLibtorch(t *testing.T) {
	withKernels(t, func(s *torch.Session) {
		r := rand.New(rand.NewPCG(1, 2))
		for i := range 120 {
			randomLayer(r).check(t, s, i)
		}
	})
}

// The kernels choose their vectors by the channels on one side, which those on the other may not fill.
func TestKernelsMatchLibtorchOnFewChannels(t *testing.T) {
	withKernels(t, func(s *torch.Session) {
		for i := range 36 {
			l := layer{images: 2, in: 8 + i%3*8, out: 8 + i/3%3*8, height: 8, width: 15, groups: 1, affine: true}
			l.padding, l.stride, l.activation = i/9%2, 1+i/18, 1+i%5
			l.kernel = 1 + 2*l.padding
			l.check(t, s, i)
		}
	})
}

// Minimal filtering takes a strided conv only on images that nearly fill their tiles.
func TestKernelsMatchLibtorchOnStridedTiles(t *testing.T) {
	withKernels(t, func(s *torch.Session) {
		for i, sides := range [][2]int{{8, 16}, {15, 7}, {16, 16}, {13, 15}, {32, 14}, {23, 21}, {43, 31}, {29, 46}} {
			l := layer{images: 1 + i%3, in: 8 << (i % 3), out: 16 + 16*(i%5), height: sides[0], width: sides[1]}
			l.kernel, l.stride, l.padding, l.groups, l.activation = 3, 2, 1, 1, i%len(activations)
			l.check(t, s, i)
		}
	})
}

// Each value passes through a conv that changes nothing, so no sum hides the error of one.
func TestKernelsActivateAnyValueAsLibtorchDoes(t *testing.T) {
	withKernels(t, func(s *torch.Session) {
		values := []float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e-30, 1e15, -1e15, 1e38, -1e38}
		for i := -1600; i <= 1600; i++ { // These include each kink.
			values = append(values, float64(i)/16)
		}
		for activation, name := range activations {
			l := layer{kernel: 3, stride: 1, padding: 1, groups: 24, activation: activation}
			x := torch.New(s, values, len(values), 1, 1, 1).To(torch.Float32).Expand(-1, 24, 1, 1).Variable()
			o := operands{x: x, weight: s.Full(torch.Float32, 1, 24, 1, 3, 3), bias: s.Full(torch.Float32, 0, 24)}
			y, _ := l.ours(o)
			exact := s.Call(name, x.To(torch.Float64))[0]
			slope := func(y *torch.Tensor) *torch.Tensor { return torch.Grad(y.Sum(), x)[0].Slice(0, 3, len(values)) }
			for _, pair := range [][2]*torch.Tensor{{y, exact}, {slope(y), slope(exact)}} {
				got := torch.Values[float64](pair[0].To(torch.Float64))
				for i, want := range torch.Values[float64](pair[1].To(torch.Float64)) {
					bothLost := math.IsNaN(want) && math.IsNaN(got[i]) || got[i] == want
					if !bothLost && !(math.Abs(got[i]-want) <= 1e-6*max(1, math.Abs(want))) {
						t.Fatalf("%s gives %g at place %d, not %g", name, got[i], i/24, want)
					}
				}
			}
		}
	})
}

func TestKernelsSpreadNaNAsADepthwiseConvDoes(t *testing.T) {
	withKernels(t, func(s *torch.Session) {
		l := layer{images: 2, in: 24, out: 24, height: 9, width: 11, kernel: 5, padding: 2, groups: 24}
		for l.stride = 1; l.stride <= 2; l.stride++ {
			o := l.draw(s)
			o.x.Select(0, 1).Select(0, 12).Select(0, 4).Select(0, 10).CopyFrom(s.Full(torch.Float32, math.NaN()))
			got, want := derivatives(o, l.ours), derivatives(o, l.libtorchs)
			for _, i := range []int{0, 3} {
				differ := got[i].IsFinite().Ne(want[i].IsFinite())
				testkit.Near(t, "values that are finite in one alone", differ.Sum().Item(), 0, 0)
			}
		}
	})
}

func TestKernelsKeepAConstantsFiltersOnlyWhileTheyHold(t *testing.T) {
	withKernels(t, func(s *torch.Session) {
		weight := s.Randn(16, 16, 3, 3)
		constant := s.Call("advgap::constant", weight)[0]
		for i := range 24 { // Images of one pixel do not suit minimal filtering, and so need other filters.
			l := layer{images: 2, in: 16, out: 16, kernel: 3, stride: 1 + i/2%2, padding: 1, groups: 1}
			l.height, l.width = 1+i%2*7, 1+i%2*7
			if i == 12 {
				weight.CopyFrom(s.Randn(16, 16, 3, 3))
			}
			o := l.draw(s)
			o.x = o.x.Variable()
			pass := func(w *torch.Tensor) *torch.Tensor {
				o.weight = w
				y, _ := l.ours(o)
				return torch.Grad(y.Square().Sum(), o.x)[0]
			}
			testkit.Near(t, fmt.Sprint("call ", i), apart(pass(constant), pass(weight)), 0, 0)
		}
	})
}

func TestAVX2KernelsMatchOnThreeThreads(t *testing.T) {
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestKernels")
	command.Env = append(os.Environ(), "ATEN_CPU_CAPABILITY=avx2", "OMP_NUM_THREADS=3", "MKL_DYNAMIC=false",
		"OMP_WAIT_POLICY=passive")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
