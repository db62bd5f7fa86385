package train

import (
	"maps"

	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

func init() {
	RegisterRegulariser(Regulariser{
		Name: "ema", Usage: "measure and save a moving average of the weights, with this `DECAY`, such as 0.995", Below: 1, New: movingAverage,
	})
}

// movingAverage follows the weights and the running statistics. After t earlier steps its decay is
// at most (1+t)/(10+t), so that the initial weights are soon forgotten.
func movingAverage(decay float64, m *models.Model) Hook {
	average := models.Weights{}
	var steps *torch.Tensor
	for _, p := range m.Architecture.Params() {
		if w := m.Weights[p.Key]; w.DType() == torch.Float32 && !p.Unlisted {
			average[p.Key], steps = w, w
		}
	}
	average, steps = clone(average), steps.Session().Full(torch.Float64, 0)
	state := maps.Clone(average)
	state["steps so far"] = steps
	return Hook{
		State: state,
		AfterStep: func(weights models.Weights) {
			share := steps.Add(1).Div(steps.Add(10)).Minimum(decay).Neg().Add(1).To(torch.Float32)
			for key, mean := range average {
				w := weights[key]
				mean.CopyFrom(torch.Where(mean.Eq(w), w, mean.Add(w.Sub(mean).Mul(share)))) // A buffer may hold infinities.
			}
			steps.CopyFrom(steps.Add(1))
		},
		FinalWeights: func(weights models.Weights) { maps.Copy(weights, average) },
	}
}
