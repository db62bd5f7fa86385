package torch_test

import (
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

func TestAStridedConvOfOneRow(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		x, w := s.Arange(15).To(torch.Float32).Reshape(1, 1, 3, 5), torch.New(s, []float32{100, 10, 1}, 1, 1, 1, 3)
		testkit.AllNear(t, "1×3", x.Conv2d(w, nil, 2, 0, 1), []float64{12, 234, 1122, 1344}, 0)
		testkit.AllNear(t, "3×1", x.Conv2d(w.Reshape(1, 1, 3, 1), nil, 2, 0, 1), []float64{60, 282, 504}, 0)
	})
}

func TestTheAdjointIsAWindowOfLibtorchsTransposedConvolution(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		for i := range 60 {
			images, out, in, kernel, stride, dilation := 1+i%7, 1+i%4, 1+i%19, 1+i%5, 1+i%3, 1+i/30
			y, weight := s.Randn(images, out, 4, 5).To(torch.Float64), s.Randn(out, in, kernel, kernel).To(torch.Float64)
			whole := s.Call("conv_transpose2d.input", y, weight, nil, []int{stride}, []int{0}, []int{0}, 1, []int{dilation})[0]
			top, left, bottom, right := i%2, i%3, whole.Shape()[2]-i/20, whole.Shape()[3]-i%2
			got := s.Call("advgap::conv_adjoint", y, weight, stride, dilation, 1, []int{top, left, bottom - top, right - left})[0]
			testkit.AllNear(t, "the adjoint", got, torch.Values[float64](whole.Slice(2, top, bottom).Slice(3, left, right)), 1e-12)
		}
	})
}
