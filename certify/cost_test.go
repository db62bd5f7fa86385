package certify_test

import (
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// A form over all the classes for each class would be 10¹⁰ values an image here.
func TestCROWNIsLinearInTheClasses(t *testing.T) {
	network := func(classes int) models.Architecture {
		return models.Architecture{Input: []int{1, 2, 2}, Layers: models.Sequence{
			graph.Flatten{}, graph.Linear{Name: "h", Out: 4}, graph.ReLU, graph.Linear{Name: "fc", Out: classes, Bias: true},
		}}
	}
	testkit.Near(t, "the ratio of costs", certify.CROWN.Cost(network(100_000))/certify.CROWN.Cost(network(10_000)), 10, 0.1)
	testkit.Run(t, func(s *torch.Session) {
		m := models.New(s, network(100_000), models.Normalization{})
		images, x, y := ownImages(s, m, 2, 0, 1)
		testkit.AllNear(t, "margins", attacks.Margin(m.Freeze(torch.Float32)(x), y), margins(t, s, m, images, within(certify.CROWN, attacks.Linf, 0)), 1e-4)
	})
}
