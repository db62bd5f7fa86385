package train

import (
	"context"
	"fmt"
	"slices"

	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

const mostSamples = 100

func init() {
	RegisterRegulariser(Regulariser{
		Name: "lgv", Usage: "keep the weights after each of the last `N` epochs, for the attack lgv",
		Below: mostSamples + 1, whole: true, New: keeping,
	})
}

// keeping holds the weights of the last epochs, newest first (Gubri et al., "LGV: Boosting Adversarial Example
// Transferability from Large Geometric Vicinity").
func keeping(count float64, m *models.Model) Hook {
	h := Hook{State: map[string]*torch.Tensor{}}
	for i := range int(count) {
		h.samples = append(h.samples, clone(m.Weights))
		for key, w := range h.samples[i] {
			h.State[fmt.Sprint(i, ".", key)] = w
		}
	}
	h.AfterEpoch = func(_ context.Context, _ *Epoch, model func() *models.Model) error {
		newer := slices.Concat([]models.Weights{model().Weights}, h.samples)
		for i, sample := range slices.Backward(h.samples) {
			for key, w := range sample {
				w.CopyFrom(newer[i][key])
			}
		}
		return nil
	}
	return h
}

// samples returns the weights that the hooks have kept of the epochs so far.
func (t *trainer) samples() (all []models.Weights) {
	for _, h := range t.hooks {
		all = append(all, h.samples[:min(len(h.samples), len(t.History))]...)
	}
	return all
}

// Samples is how many sets of weights a recipe keeps for the attack lgv.
func (c Settings) Samples() int { return int(option.Get[float64](c.Options, "lgv")) }
