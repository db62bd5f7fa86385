package attacks

import (
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

func TestALeastMarginNeverRises(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		x := s.Full(torch.Float32, 0, 1, 1, 1, 1)
		r := newSearch(nil, x, s.Full(torch.Int64, 0, 1))
		r.record(x, s.Full(torch.Float32, -2, 1), s.Full(torch.Bool, 1, 1))
		r.broken.Set(r.broken.Not()) // Even a point that newly counts as wrong must leave the margin.
		r.record(x, s.Full(torch.Float32, -1, 1), s.Full(torch.Bool, 1, 1))
		testkit.AllNear(t, "the least margin", r.least, []float64{-2}, 0)
	})
}
