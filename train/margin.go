package train

import (
	"cmp"

	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

var (
	marginScale       = option.Spec{Key: "margin_scale", Default: 1.5, Rule: "natural", Usage: "margin asks for a radius of `K` times eps"}
	marginTemperature = option.Spec{Key: "margin_temperature", Default: 0.25, Rule: "positive", Usage: "margin divides the logits by `T`"}
	marginSaturation  = option.Spec{Key: "margin_saturation", Default: 0.0, Rule: "natural",
		Usage: "margin lowers (1 − exp(−S·loss))/S, which gives up on hopeless images; `S` of 0 leaves the loss as it is"}
)

// The objective margin lowers the cross-entropy of (z_j + κ·ε·L·‖h_y − h_j‖₂)/T, where h are the last layer's rows and
// L is the Lipschitz constant of all before it. Those are the worst logits that the Lipschitz certificate allows at κε.
func init() {
	RegisterObjective(Objective{
		Name: "margin", Usage: "certified training of a Lipschitz network", NeedsAttack: true,
		Options:   []option.Spec{marginScale, marginTemperature, marginSaturation},
		certified: &certification{check: checkConstrained, defaults: marginDefaults}, New: margin,
	})
}

func margin(c Settings, m *models.Model) Hook {
	get := func(spec option.Spec) float64 { return option.Get[float64](c.Options, spec.Key) }
	slopes := certify.Slopes(m)
	return Hook{Loss: func(b Batch) (_, _ *torch.Tensor) {
		logits, moved := b.Forward(b.Clean), slopes(b.Weights, b.Labels, b.ball)
		losses := logits.AddScaled(moved, get(marginScale)).Div(get(marginTemperature)).CrossEntropy(b.Labels)
		if s := get(marginSaturation) * b.warmed; s > 0 { // From the start, it would give up on whole classes.
			losses = losses.Mul(-s).Exp().Sub(1).Div(-s)
		}
		return losses, logits.Add(moved)
	}}
}

// checkConstrained refuses a network whose Lipschitz constant would move as it is trained.
func checkConstrained(a models.Architecture) error {
	if err := certify.CheckLipschitz(a); err != nil {
		return err
	}
	a, _ = a.WithoutSoftmax()
	for _, n := range a.Graph().Nodes {
		if c := n.Constraint(); n.Params() != nil && n.Name() != a.Head() && c != graph.Orthogonal && c != graph.Contraction {
			return fault.Newf("the %v has no bound on its norm; take the network lip-mlp or lip-conv, "+
				"or give each conv and linear layer before the last the constraint orthogonal or contraction", n)
		}
	}
	return nil
}

// marginDefaults is a recipe under which lip-mlp and lip-conv learn: ε rises over a third of the epochs.
func marginDefaults(c *Settings) {
	c.Epochs, c.BatchSize, c.Schedule = cmp.Or(c.Epochs, 30), cmp.Or(c.BatchSize, 256), cmp.Or(c.Schedule, "cosine")
	if c.Optimizer = cmp.Or(c.Optimizer, "muon"); c.Optimizer == "muon" {
		c.LR = cmp.Or(c.LR, 0.03)
	}
	if !c.Zero.EpsWarmup {
		c.EpsWarmup = cmp.Or(c.EpsWarmup, (c.Epochs+2)/3)
	}
}
