package attacks

import (
	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/torch"
)

// A loss gives each row of logits a value for an attack to raise.
type loss = func(logits *torch.Tensor) *torch.Tensor

// Margin returns each image's logit for its label less its largest other logit.
func Margin(logits, y *torch.Tensor) *torch.Tensor {
	return logits.Session().Compute(func() *torch.Tensor { return logit.Of(logits, y).Sub(logit.Without(logits, y).Max(1)) })
}

// crossEntropy is ln(1 + Σ exp(zᵢ − z_y)) over i ≠ y. The usual form loses the
// label's share of the gradient once its probability rounds to 1, at a margin of 17.
func crossEntropy(logits, y *torch.Tensor) *torch.Tensor {
	return logits.Session().Call("softplus", logit.OddsAgainst(logits, y))[0]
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
