package attacks

import (
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/torch"
)

func init() {
	Register(member{name: "gfcs", steps: defaultQueries, passes: 1 + gradientPasses, need: needsScores, norm: L2,
		attack: gfcs}.definition(-93, "queries", "restarts"))
}

// gfcsStep is the step's length in units of ε. The paper's is 2 at an ε of 12.3.
const gfcsStep = 1.0 / 6

// gfcs is Lord, Mueller and Bertinetto's "Attacking deep networks with surrogate-based adversarial black-box methods is
// easy". It tries a step each way along the substitute's margin gradient, and keeps one that lowers the model's margin.
// When neither does, it tries the gradients of random mixes of the substitute's logits until one does.
func gfcs(r *search, t try) {
	if r.Substitute == nil {
		torch.Check("gfcs", fault.Newf("it takes its directions from another model; name one as `substitute`"))
	}
	s, n := r.session, r.y.Len()
	x, logits := r.carry(r.clean), r.carry(t.cleanLogits.IndexSelect(0, r.rows))
	margin, direction := r.carry(Margin(logits, r.y)), r.carry(x.ZerosLike())
	backwards, mixing := r.carry(s.Full(torch.Bool, 0, n)), r.carry(s.Full(torch.Bool, 0, n)) // what each image tries next
	for range r.steps(t.steps / max(r.Draws, 1)) {
		// The model's own scores say which class is nearest.
		towards := logit.OneHot(logits, logit.Without(logits, r.y).ArgMax(1)).Sub(logit.OneHot(logits, r.y))
		weights := torch.Where(mixing.Unsqueeze(1), s.Rand(logits.Shape()...).Mul(2).Sub(1), towards)
		gradient, _ := Gradient(r.Substitute, x, func(z *torch.Tensor) *torch.Tensor { return z.Mul(weights) })
		direction.Set(choose(backwards, direction.Neg(), L2.Direction(s.Call("nan_to_num", gradient)[0])))

		candidate := t.Project(x.AddScaled(direction, gfcsStep*t.Eps), r.clean)
		shown := r.show(candidate)
		seen := r.see(candidate, shown)
		better := seen.Lt(margin)
		x.Set(choose(better, candidate, x))
		logits.Set(torch.Where(better.Unsqueeze(1), r.meanLogits(shown), logits))
		margin.Set(margin.Minimum(seen))
		mixing.Set(better.Not().And(mixing.Or(backwards)))
		backwards.Set(better.Not().And(backwards.Not()))
	}
}
