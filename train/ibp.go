package train

import (
	"cmp"
	"math"

	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// Certified training lowers the cross-entropy of IBP's worst-case logits, by the recipe of
// Shi et al., "Fast Certified Robust Training with Short Warmup".
func init() {
	byIntervals := &certification{check: certify.Check, defaults: ibpDefaults, ramp: ibpRamp, longRamp: true, init: models.IBPInit}
	RegisterObjective(Objective{Name: "ibp", Usage: "certified training by interval bounds", NeedsAttack: true, certified: byIntervals, New: func(_ Settings, m *models.Model) Hook {
		return Hook{
			Loss: func(b Batch) (_, _ *torch.Tensor) {
				logits := certify.WorstLogits(m.With(b.Weights), b.Clean, b.Labels, b.ball, b.mode)
				return logits.CrossEntropy(b.Labels), logits
			},
			Gradients: func(gradients []*torch.Tensor) { clipNorm(gradients, 10) },
		}
	}})
}

// ibpDefaults fills in Shi et al.'s recipe, scaled to the epochs: of 70, ε rises over 20, and the rate falls after 50 and 60.
func ibpDefaults(c *Settings) {
	c.Epochs, c.BatchSize, c.Schedule = cmp.Or(c.Epochs, 70), cmp.Or(c.BatchSize, 256), cmp.Or(c.Schedule, "step")
	sevenths := func(n int) int { return (n*c.Epochs + 6) / 7 }
	if !c.Zero.EpsWarmup {
		c.EpsWarmup = cmp.Or(c.EpsWarmup, sevenths(2))
	}
	if c.Optimizer != "sgd" && c.Optimizer != "muon" {
		c.LR = cmp.Or(c.LR, 5e-4)
	}
	if c.Schedule == "step" {
		if c.Decay = cmp.Or(c.Decay, 0.2); c.Milestones == nil {
			c.Milestones = []int{sevenths(5), sevenths(6)}
		}
	}
}

// ibpRamp begins its first quarter as t⁴, since ReLUs that meet wide intervals before they have learnt die.
func ibpRamp(done, epochs float64) float64 {
	quarters := 4 * done / epochs
	return epochs * (math.Pow(min(quarters, 1), 4) + 4*max(quarters-1, 0)) / 13
}

// clipNorm scales gradients down to a joint L2 norm, as PyTorch's clip_grad_norm_ does.
func clipNorm(gradients []*torch.Tensor, most float64) {
	scale := jointNorm(gradients).Add(1e-6).Pow(-1).Mul(most).Clamp(0, 1)
	for i, g := range gradients {
		gradients[i] = g.Mul(scale)
	}
}
