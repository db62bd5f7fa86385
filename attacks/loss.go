package attacks

import (
	"math"

	"github.com/advgap/advgap/torch"
)

// A loss gives each row of logits a value for an attack to raise.
type loss = func(logits *torch.Tensor) *torch.Tensor

// Margin returns each image's logit for its label less its largest other logit.
func Margin(logits, y *torch.Tensor) *torch.Tensor {
	return logits.Session().Compute(func() *torch.Tensor { return logitOf(logits, y).Sub(without(logits, y).Max(1)) })
}

// logitOf picks one class's logit from each row.
func logitOf(logits, classes *torch.Tensor) *torch.Tensor {
	return logits.Gather(1, classes.Unsqueeze(1)).Flatten(0)
}

// without sets one class's logit in each row to −∞.
func without(logits, classes *torch.Tensor) *torch.Tensor {
	return torch.Where(logits.Session().Arange(logits.Shape()[1]).Eq(classes.Unsqueeze(1)), math.Inf(-1), logits)
}

// crossEntropy is ln(1 + Σ exp(zᵢ − z_y)) over i ≠ y. The usual form loses the
// label's share of the gradient once its probability rounds to 1, at a margin of 17.
func crossEntropy(logits, y *torch.Tensor) *torch.Tensor {
	s := logits.Session()
	return s.Call("softplus", s.Call("logsumexp", without(logits, y), []int{1})[0].Sub(logitOf(logits, y)))[0]
}

// lead is z_t − z_y, which is zero on the boundary between the two classes.
func lead(logits, y, target *torch.Tensor) *torch.Tensor {
	return logitOf(logits, target).Sub(logitOf(logits, y))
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

// Divergence returns KL(p‖q) for each row of two sets of logits.
func Divergence(p, q *torch.Tensor) *torch.Tensor {
	return p.Session().Compute(func() *torch.Tensor {
		logP := p.LogSoftmax()
		return logP.Exp().Mul(logP.Sub(q.LogSoftmax())).Sum(1)
	})
}
