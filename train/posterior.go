package train

import (
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// A Posterior makes a run train the mean of Q = N(w, σ²I) for a PAC-Bayes bound. The prior is P = N(w₀, σ²I), where w₀ are the
// weights that the run starts from. Batch-norm statistics stay as they are, dropout is off, and ε has no warm-up.
type Posterior struct {
	Sigma  float64
	Images int // that the bound will be measured on
}

// around turns an objective's loss ℓ, at weights drawn from Q, into the bound (√(ℓ + k) + √k)² with k = KL(Q‖P)/2n
// (Pérez-Ortiz et al., "Tighter Risk Certificates for Neural Networks").
func (p Posterior) around(objective Hook, prior models.Weights, keys []string) Hook {
	var k *torch.Tensor // of the step under way
	h := objective
	h.StepWeights = func(weights models.Weights) {
		s := prior[keys[0]].Session()
		squares := s.Full(torch.Float32, 0)
		for _, key := range keys {
			squares = squares.Add(weights[key].Sub(prior[key]).Square().Sum())
			weights[key] = weights[key].AddScaled(s.Randn(prior[key].Shape()...), p.Sigma)
		}
		const confidence = 10 // about ln(2G√n/δ), which also gives √k a gradient at the start
		k = squares.Div(2 * p.Sigma * p.Sigma).Add(confidence).Div(2 * p.Images)
		if objective.StepWeights != nil {
			objective.StepWeights(weights)
		}
	}
	h.Loss = func(b Batch) (_, _ *torch.Tensor) {
		losses, logits := objective.Loss(b)
		return losses.Mean().Add(k).Sqrt().Add(k.Sqrt()).Square(), logits
	}
	return h
}
