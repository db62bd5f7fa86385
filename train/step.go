package train

import (
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/torch"
)

// A stepResult is a batch's summed loss and its predictions.
type stepResult struct{ loss, predicted *torch.Tensor }

// step makes one update, and reads nothing back from the device.
func (t *trainer) step(attack attacks.Attack, x, y *torch.Tensor, rate float64) stepResult {
	if t.Augment {
		x = augment(x)
	}
	model, variables := t.Model.With(nil), make([]*torch.Tensor, len(t.keys))
	for i, key := range t.keys {
		variables[i] = model.Weights[key].Variable()
		model.Weights[key] = variables[i]
	}
	for _, h := range t.hooks {
		if h.StepWeights != nil {
			h.StepWeights(model.Weights)
		}
	}
	batch := Batch{Clean: x, Attacked: x, Labels: y, Weights: model.Weights, mode: t.mode}
	batch.Forward = func(x *torch.Tensor) *torch.Tensor { return model.Forward(x, t.mode, t.precision) }
	if t.Certified() {
		batch.ball = attack.(attacks.Bounded).Budget()
	} else if attack != nil {
		batch.Attacked = t.session.Compute(func() *torch.Tensor {
			f, attack := freeze(model, t.precision, attack)
			return t.perturb(attack, f, x, y)
		})
	}
	for _, h := range t.hooks {
		if h.Batch != nil {
			h.Batch(&batch)
		}
	}
	losses, logits := t.losses(batch)
	gradients := torch.Grad(losses.Mean(), variables...)
	for _, h := range t.hooks {
		if h.Gradients != nil {
			h.Gradients(gradients)
		}
	}
	t.optimizer.step(gradients, rate)
	for _, h := range t.hooks {
		if h.AfterStep != nil {
			h.AfterStep(t.Model.Weights)
		}
	}
	return stepResult{losses.Detach().Sum(), logits.ArgMax(1)}
}

// losses returns each image's loss with all the penalties, and the logits.
func (t *trainer) losses(b Batch) (losses, logits *torch.Tensor) {
	for _, h := range slices.Backward(t.hooks) {
		if h.Loss != nil {
			if losses, logits = h.Loss(b); losses.Numel() == 1 { // It is the batch's mean, as PyTorch's losses are.
				losses = losses.Reshape(1).Expand(b.Labels.Len())
			}
			losses = losses.Reshape(b.Labels.Len())
			break
		}
	}
	for _, h := range t.hooks {
		if h.Penalty != nil {
			losses = losses.Add(h.Penalty(b, logits).Reshape(-1))
		}
	}
	return losses, logits
}
