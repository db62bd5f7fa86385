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
