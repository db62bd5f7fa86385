// Package logit holds the functions of N×K logits that attacks, training and the bounds share.
package logit

import (
	"math"

	"github.com/advgap/advgap/torch"
)

// Of picks one class's logit from each row.
func Of(logits, classes *torch.Tensor) *torch.Tensor {
	return logits.Gather(1, classes.Unsqueeze(1)).Flatten(0)
}

// Without sets one class's logit in each row to −∞.
func Without(logits, classes *torch.Tensor) *torch.Tensor {
	return torch.Where(marks(logits, classes), math.Inf(-1), logits)
}

// OneHot has the shape of logits, with 1 at one class of each row and 0 elsewhere.
func OneHot(logits, classes *torch.Tensor) *torch.Tensor {
	return marks(logits, classes).To(logits.DType())
}

func marks(logits, classes *torch.Tensor) *torch.Tensor {
	return logits.Session().Arange(logits.Shape()[1]).Eq(classes.Unsqueeze(1))
}

// OddsAgainst is ln Σ exp(zᵢ − z_y) over i ≠ y: the log-odds against each row's label.
func OddsAgainst(logits, y *torch.Tensor) *torch.Tensor {
	return logits.Session().Call("logsumexp", Without(logits, y), []int{1})[0].Sub(Of(logits, y))
}

// Divergence returns KL(p‖q) for each row of two sets of logits.
func Divergence(p, q *torch.Tensor) *torch.Tensor {
	return p.Session().Compute(func() *torch.Tensor {
		logP := p.LogSoftmax()
		return logP.Exp().Mul(logP.Sub(q.LogSoftmax())).Sum(1)
	})
}
