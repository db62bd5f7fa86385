package train

import (
	"cmp"
	"math"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

const ibp = "ibp"

// Certified training lowers the cross-entropy of IBP's worst-case logits, by the recipe of
// Shi et al., "Fast Certified Robust Training with Short Warmup". Of the attack it takes only the budget.
func init() {
	RegisterObjective(Objective{Name: ibp, Usage: "certified training", NeedsAttack: true, New: func(_ Settings, m *models.Model) Hook {
		return Hook{
			Loss: func(b Batch) (_, _ *torch.Tensor) {
				logits := certify.WorstLogits(m.With(b.Weights), b.Clean, b.Labels, b.ball, b.mode)
				return logits.CrossEntropy(b.Labels), logits
			},
			Gradients: func(gradients []*torch.Tensor) { clipNorm(gradients, 10) },
		}
	}})
}

// Certified reports whether the objective is ibp. Such a run is in fp32, and is best begun from [models.IBPInit].
func (c Settings) Certified() bool {
	o, _ := c.objective() // An unknown one is not.
	return o.Name == ibp
}

// certifiedDefaults fills in Shi et al.'s recipe, scaled to the epochs: of 70, ε rises over 20, and the rate falls after 50 and 60.
func (c *Settings) certifiedDefaults() {
	c.Epochs, c.BatchSize = cmp.Or(c.Epochs, 70), cmp.Or(c.BatchSize, 256)
	sevenths := func(n int) int { return (n*c.Epochs + 6) / 7 }
	if !c.Zero.EpsWarmup {
		c.EpsWarmup = cmp.Or(c.EpsWarmup, sevenths(2))
	}
	if c.Optimizer != "sgd" {
		c.LR = cmp.Or(c.LR, 5e-4)
	}
	if c.Schedule == "step" {
		if c.Decay = cmp.Or(c.Decay, 0.2); c.Milestones == nil {
			c.Milestones = []int{sevenths(5), sevenths(6)}
		}
	}
}

// ramp is how far a warm-up has come, in epochs of a linear one. Certified training begins
// its first quarter as t⁴, since ReLUs that meet wide intervals before they have learnt die.
func (c Settings) ramp(done float64) float64 {
	if !c.Certified() {
		return done
	}
	quarters := 4 * done / float64(c.EpsWarmup)
	return float64(c.EpsWarmup) * (math.Pow(min(quarters, 1), 4) + 4*max(quarters-1, 0)) / 13
}

func (t *trainer) checkCertified() error {
	if !t.Certified() {
		return nil
	}
	if _, bounded := t.attack.(attacks.Bounded); !bounded || t.BFloat16 {
		return fault.Newf("the objective ibp trains in fp32, over the ball of an attack such as pgd")
	}
	return fault.In("the objective ibp", certify.Check(t.Model.Architecture))
}

// clipNorm scales gradients down to a joint L2 norm, as PyTorch's clip_grad_norm_ does.
func clipNorm(gradients []*torch.Tensor, most float64) {
	scale := jointNorm(gradients).Add(1e-6).Pow(-1).Mul(most).Clamp(0, 1)
	for i, g := range gradients {
		gradients[i] = g.Mul(scale)
	}
}
