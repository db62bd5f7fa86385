package train

import (
	"math"

	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/reg"
)

// newClippers returns a clipper for each conv and linear weight, or none if beta clips nothing.
func newClippers(m *models.Model, beta float64, kernel bool) map[string]*reg.Clipper {
	if beta == 0 || math.IsInf(beta, 1) {
		return nil
	}
	clippers := map[string]*reg.Clipper{}
	for _, layer := range m.Architecture.Operators() {
		key := layer.Name + ".weight"
		weight := m.Weights[key]
		var op reg.Operator = layer
		if kernel {
			op = reg.Matrix{Columns: weight.Numel() / weight.Len()}
		}
		clippers[key] = reg.NewClipper(op, weight, beta)
	}
	return clippers
}

// converged is the model as it is measured and saved: really within β.
func (t *trainer) converged() *models.Model {
	clipped := models.Weights{}
	for key, clipper := range t.clippers {
		clipped[key] = clipper.Converged(t.Model.Weights[key])
	}
	return t.Model.With(clipped)
}
