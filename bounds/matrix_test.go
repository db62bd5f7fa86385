package bounds

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/pretrained"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
)

// unrolled writes a convolution out as a matrix, tap by tap.
func unrolled(conv graph.Conv, in []int, weight []float64) *mat.Dense {
	out, _ := conv.Output(in)
	a, k := mat.NewDense(number.Product(out), number.Product(in), nil), conv.Kernel
	for row := range number.Product(out) {
		o, y, x := row/(out[1]*out[2]), row/out[2]%out[1], row%out[2]
		groups, d := max(conv.Groups, 1), max(conv.Dilation, 1)
		each := in[0] / groups
		for tap := range each * k * k {
			c := o/(conv.Out/groups)*each + tap/(k*k)
			i, j := y*conv.Stride+tap/k%k*d-conv.Padding-conv.Pad[2], x*conv.Stride+tap%k*d-conv.Padding-conv.Pad[0]
			if i >= 0 && i < in[1] && j >= 0 && j < in[2] {
				a.Set(row, (c*in[1]+i)*in[2]+j, weight[o*each*k*k+tap])
			}
		}
	}
	return a
}

func spectralNorm(a mat.Matrix) float64 {
	var svd mat.SVD
	svd.Factorize(a, mat.SVDNone)
	return svd.Values(nil)[0]
}

func drawConv(t *rapid.T, s *torch.Session) matrix {
	conv := graph.Conv{Out: draw(t, "out", 1, 3), Kernel: draw(t, "kernel", 1, 6), Stride: draw(t, "stride", 1, 4), Padding: draw(t, "padding", 0, 4)}
	conv.Groups, conv.Dilation = draw(t, "groups", 1, 2), draw(t, "dilation", 1, min(3, 7-conv.Kernel))
	conv.Out, conv.Pad = conv.Out*conv.Groups, [4]int{draw(t, "left", 0, 2), draw(t, "right", 0, 2), draw(t, "top", 0, 2), draw(t, "bottom", 0, 2)}
	least := max(1, (conv.Kernel-1)*conv.Dilation+1-2*conv.Padding)
	in := []int{conv.Groups * draw(t, "in", 1, 3), draw(t, "height", least, max(least, 8)), draw(t, "width", least, max(least, 8))}
	s.Seed(draw(t, "seed", 0, 1000))
	weight := s.Randn(conv.Out, in[0]/conv.Groups, conv.Kernel, conv.Kernel).To(torch.Float64).Add(draw(t, "mean", 0, 1))
	return matrix{Operator: models.Operator{Layer: conv, In: in}, kind: "conv", weight: weight}
}

func TestNormsMatchTheDenseMatrix(t *testing.T) {
	check(t, 100, func(t *rapid.T, s *torch.Session) {
		m := drawConv(t, s)
		weight := torch.Values[float64](m.weight)
		for convention, a := range map[Convention]*mat.Dense{
			Operator: unrolled(m.Layer.(graph.Conv), m.In, weight),
			Kernel:   mat.NewDense(m.weight.Len(), len(weight)/m.weight.Len(), weight),
		} {
			got, sigma, rowSum := m.measure(convention), spectralNorm(a), 0.0
			for i := range a.RawMatrix().Rows {
				rowSum += mat.Norm(a.RowView(i), 2)
			}
			testkit.Near(t, "units", float64(got.Units), float64(a.RawMatrix().Rows), 0)
			testkit.Near(t, "spectral", got.Spectral, sigma, 1e-4*sigma)
			testkit.Near(t, "Frobenius", got.Frobenius, mat.Norm(a, 2), 1e-9)
			testkit.Near(t, "(2,1)", got.Norm21, rowSum, 1e-9)
			testkit.Near(t, "upper, less its margin", m.upper(convention), sigma*reg.RoundingMargin, 1e-12*sigma)
		}
	})
}

func TestCircularNormIsNeverBelowTheTrueNorm(t *testing.T) {
	check(t, 400, func(t *rapid.T, s *torch.Session) {
		m := drawConv(t, s)
		conv := m.Layer.(graph.Conv)
		sigma := spectralNorm(unrolled(conv, m.In, torch.Values[float64](m.weight)))
		if upper := reg.CircularNorm(conv, m.In, m.weight) * reg.RoundingMargin; upper < sigma {
			t.Fatalf("the bound %.15g is below the norm %.15g", upper, sigma)
		}
	})
}

func TestAnOblongKernelHasTheNormsOfItsMatrix(t *testing.T) {
	check(t, 50, func(t *rapid.T, s *torch.Session) {
		m := drawConv(t, s)
		conv, side := m.Layer.(graph.Conv), m.weight.Shape()[2]
		conv.Kernel, conv.Width = draw(t, "rows", 1, side), draw(t, "columns", 1, side)
		m.Layer, m.weight = conv, m.weight.Slice(2, 0, conv.Kernel).Slice(3, 0, conv.Width).Contiguous()
		columns := number.Product(m.In)
		basis := s.Arange(columns).Unsqueeze(1).Eq(s.Arange(columns)).To(torch.Float64).Reshape(append([]int{-1}, m.In...)...)
		values := torch.Values[float64](conv.Apply(m.weight, basis))
		sigma := spectralNorm(mat.NewDense(columns, len(values)/columns, values))
		testkit.Near(t, "spectral", m.measure(Operator).Spectral, sigma, 1e-4*sigma)
		if upper := reg.CircularNorm(conv, m.In, m.weight) * reg.RoundingMargin; upper < sigma {
			t.Fatalf("the bound %.15g is below the norm %.15g", upper, sigma)
		}
	})
}

// On the unpadded 2×2 torus the filter's two taps would meet and cancel.
func TestCircularNormLeavesRoomForThePadding(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		conv, weight := graph.Conv{Out: 1, Kernel: 3, Stride: 1, Padding: 1}, []float64{0, 0, 0, 1, 0, -1, 0, 0, 0}
		testkit.Near(t, "the norm", spectralNorm(unrolled(conv, []int{1, 2, 2}, weight)), 1, 1e-12)
		testkit.Near(t, "the bound", reg.CircularNorm(conv, []int{1, 2, 2}, torch.New(s, weight, 1, 1, 3, 3)), 2*math.Sin(2*math.Pi/3), 1e-12)
	})
}

// Windows that do not overlap make the layer copies of its reshaped kernel.
func TestCircularNormIsExactForAStrideAsLongAsTheKernel(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		weight := s.Randn(5, 2, 3, 3).To(torch.Float64)
		got := reg.CircularNorm(graph.Conv{Out: 5, Kernel: 3, Stride: 3}, []int{2, 12, 12}, weight)
		testkit.Near(t, "the bound", got, spectralNorm(mat.NewDense(5, 18, torch.Values[float64](weight))), 1e-12)
	})
}

func TestAnUnfoldedBatchNormIsADiagonal(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m := build(t, s, []int{2, 2, 2}, map[string][]float32{"bn.weight": {6, -2}, "bn.running_var": {3.5, -0.25}},
			graph.BatchNorm{Name: "bn", Eps: 0.5}, graph.Flatten{})
		for convention, want := range map[Convention]Layer{ // the scales are 3 and −4, at each of four pixels
			Operator: {"bn", "batch_norm", 4, 4 * reg.RoundingMargin, 10, 28, 8},
			Kernel:   {"bn", "batch_norm", 4, 4 * reg.RoundingMargin, 5, 7, 2},
		} {
			if n, _ := measured(t, s, m, convention); n.layers[0] != want {
				t.Errorf("%s: got %+v, want %+v", convention, n.layers[0], want)
			}
		}
	})
}

// The figures were measured with PyTorch 2.13.
func TestNormsOfPublishedCheckpoints(t *testing.T) {
	for name, layers := range map[string]map[string][3]float64{ // the operator's σ and Frobenius norm, and the kernel's σ
		"resnet2b": {
			"conv1":               {3.21413, 46.72790, 2.05605},
			"layer1.0.conv1":      {2.39802, 30.64369, 1.77796},
			"layer1.0.conv2":      {3.01143, 29.40424, 1.62635},
			"layer1.0.shortcut.0": {1.43170, 18.78105, 1.43170},
			"linear1":             {2.34334, 10.96366, 2.34334},
		},
		"resnet20": {
			"conv1":          {3.69569, 87.72163, 1.52379},
			"layer2.0.conv1": {1.47060, 54.99088, 1.10134},
			"layer3.2.conv2": {28.86419, 249.12226, 11.06363},
		},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.Run(t, func(s *torch.Session) {
				n, _ := measured(t, s, pretrained.Load(t, s, name), Operator)
				seen, loosest, furthest := 0, 0.0, 0.0
				for i, l := range n.layers {
					if loosest = max(loosest, l.SpectralUpper/l.Spectral); l.SpectralUpper < l.Spectral || loosest > 1.15 {
						t.Fatalf("the upper bound is not within 15%% above the norm: %+v", l)
					}
					if want, ok := layers[l.Name]; ok {
						for j, got := range []float64{l.Spectral, l.Frobenius, n.matrices[i].measure(Kernel).Spectral} {
							testkit.Near(t, l.Name, got, want[j], 1e-3*want[j])
							furthest = max(furthest, math.Abs(got/want[j]-1))
						}
						seen++
					}
				}
				testkit.Near(t, "the layers compared", float64(seen), float64(len(layers)), 0)
				t.Logf("norms are off by at most %.1g; upper bounds are at most %.3f times the norm", furthest, loosest)
			})
		})
	}
}
