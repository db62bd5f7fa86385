package reg_test

import (
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
)

func TestOrthogonalizeIsTheQOfLibtorchsQR(t *testing.T) {
	for _, shape := range [][]int{{3, 7}, {7, 3}, {32, 40}, {6, 6}} {
		for dtype, tolerance := range map[torch.DType]float64{torch.Float64: 1e-7, torch.Float32: 2e-3} {
			testkit.Run(t, func(s *torch.Session) {
				eye := s.Call("eye.m", shape[0], shape[1])[0]
				v, along := s.Randn(shape...).AddScaled(eye, 4).To(dtype).Variable(), s.Randn(shape...).To(dtype)
				byQR := func(tall *torch.Tensor) *torch.Tensor {
					factors := s.Call("linalg_qr", tall)
					return factors[0].Mul(s.Call("diagonal", factors[1])[0].Sign())
				}
				got, want := reg.Orthogonalize(v), (*torch.Tensor)(nil)
				if shape[0] > shape[1] {
					want = byQR(v)
				} else {
					want = byQR(v.Permute(1, 0)).Permute(1, 0)
				}
				testkit.AllNear(t, "W", got.Detach(), torch.Values[float64](want.Detach()), tolerance)
				testkit.AllNear(t, "its gradient", torch.Grad(got.Mul(along).Sum(), v)[0], torch.Values[float64](torch.Grad(want.Mul(along).Sum(), v)[0]), tolerance)
			})
		}
	}
}

func TestASingularMatrixBecomesAContraction(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		for _, v := range []*torch.Tensor{s.Full(torch.Float32, 0, 4, 4), s.Randn(16, 2).MatMul(s.Randn(2, 16))} {
			if norm := reg.SingularValues(reg.Orthogonalize(v)).Max().Item(); !(norm < 1.02) {
				t.Errorf("its norm is %g", norm)
			}
		}
	})
}
