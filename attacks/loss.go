package attacks

import (
	"math"

	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/torch"
)

// A loss gives each row of logits a value for an attack to raise.
type loss = func(logits *torch.Tensor) *torch.Tensor

// Margin returns each image's logit for its label less its largest other logit.
func Margin(logits, y *torch.Tensor) *torch.Tensor {
	return logits.Session().Compute(func() *torch.Tensor { return logit.Of(logits, y).Sub(logit.Without(logits, y).Max(1)) })
}

// saturated is the log-odds against a label below which cross-entropy's gradient, e⁻⁴⁰ of theirs, is about to underflow.
const saturated = -40

// crossEntropy is softplus(t), for the log-odds t against the label. Its gradient is sigmoid(t)·∇t, so an attack that needs
// only a direction climbs t itself. This is for those that weigh gradients against each other. Once saturated it goes on
// as a line, so that no weight is zero.
func crossEntropy(logits, y *torch.Tensor) *torch.Tensor {
	t := logit.OddsAgainst(logits, y)
	return torch.Where(t.Gt(saturated), logits.Session().Call("softplus", t)[0], t.Add(1-saturated).Mul(math.Exp(saturated)))
}

// divergenceFrom is KL(clean‖z). Where the clean prediction's probability rounds to 1, that is the prediction's
// cross-entropy, and it takes the form whose gradient survives.
func divergenceFrom(clean *torch.Tensor) loss {
	predicted := clean.ArgMax(1)
	certain := logit.OddsAgainst(clean, predicted).Lt(math.Log(0x1p-24))
	return func(z *torch.Tensor) *torch.Tensor {
		return torch.Where(certain, crossEntropy(z, predicted), logit.Divergence(clean, z))
	}
}

// lead is z_t − z_y, which is zero on the boundary between the two classes.
func lead(logits, y, target *torch.Tensor) *torch.Tensor {
	return logit.Of(logits, target).Sub(logit.Of(logits, y))
}

// logitRatio is the targeted difference-of-logits ratio, (z_t − z_y)/(z₍₁₎ − (z₍₃₎+z₍₄₎)/2),
// which no scaling of the logits changes. With under four classes it is the lead alone.
func logitRatio(logits, y, target *torch.Tensor) *torch.Tensor {
	if logits.Shape()[1] < 4 {
		return lead(logits, y, target)
	}
	top := logits.Session().Call("topk", logits, 4, 1)[0]
	spread := top.Select(1, 0).Sub(top.Slice(1, 2, 4).Mean(1))
	return lead(logits, y, target).Div(torch.Where(spread.Gt(0), spread, 1))
}

// marginRatio is the difference-of-logits ratio, −(z_y − max_{j≠y} z_j)/(z₍₁₎ − z₍₃₎). With two classes it is the numerator alone.
func marginRatio(logits, y *torch.Tensor) *torch.Tensor {
	if logits.Shape()[1] < 3 {
		return Margin(logits, y).Neg()
	}
	top := logits.Session().Call("topk", logits, 3, 1)[0]
	spread := top.Select(1, 0).Sub(top.Select(1, 2))
	return Margin(logits, y).Neg().Div(torch.Where(spread.Gt(0), spread, 1))
}
