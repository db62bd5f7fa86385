package models

import (
	"testing"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

func TestTheNormalizationInUseIsTheFieldsOwn(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		a, x := Architecture{Input: []int{1, 1, 2}, Layers: Sequence{graph.Flatten{}}}, torch.New(s, []float32{0, 1}, 1, 1, 1, 2)
		check := func(m *Model, want ...float64) {
			testkit.AllNear(t, "forward", m.Forward(x, graph.Evaluation, torch.Float32), want, 0)
			testkit.AllNear(t, "frozen", m.Freeze(torch.Float32)(x), want, 0)
		}
		m := New(s, a, Normalization{Mean: []float64{0.5}, Std: []float64{0.25}})
		check(m, -2, 2)
		m.Normalization.Std[0] = 0.5
		check(m, -1, 1)
		check(&Model{Architecture: a, Normalization: m.Normalization, Weights: Weights{}}, -1, 1)
		m.Normalization = Normalization{}
		check(m, 0, 1)
	})
}
