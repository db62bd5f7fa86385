package train

import (
	"cmp"
	"context"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
)

// A meter moves a run's bar through all that an epoch does. Its unit is one image's forward pass.
type meter struct {
	bar  *progress.Bar
	left int64  // of the epoch under way
	note string // on the last whole epoch

	attackCost float64 // for an image, without the pass that scores it
}

func (t *trainer) startMeter(ctx context.Context) {
	if t.attack != nil {
		t.meter.attackCost = t.resolvedAttack.Passes() - 1
	}
	var done, total int64
	for epoch := 1; epoch <= t.Epochs; epoch++ {
		if total += int64(t.epochCost(epoch)); epoch == len(t.History) {
			done = total
		}
	}
	t.meter.bar = progress.Start(ctx, cmp.Or(t.Name, "training"), total)
	t.meter.bar.Skip(done)
}

// allow begins an epoch, in which the bar moves by exactly its cost, however well that was estimated.
func (m *meter) allow(cost float64) { m.left = int64(cost) }

func (m *meter) spend(cost float64) {
	spent := min(int64(cost), m.left)
	m.left -= spent
	m.bar.Add(spent)
}

// phase names what the run does besides its steps.
func (m *meter) phase(name string) { m.bar.Notef("%s (%s)", m.note, name) }

func (m *meter) endEpoch(note string) {
	m.note = note
	m.bar.Notef("%s", note)
	m.spend(float64(m.left))
}

// counting returns a classifier whose calls move the bar. Most are an attack's, and take a gradient.
func (m *meter) counting(f attacks.Classifier) attacks.Classifier {
	return func(x *torch.Tensor) *torch.Tensor {
		m.spend(2 * float64(x.Len()))
		return f(x)
	}
}

// converging is the divisor by a layer's true norm. It moves the bar.
func (t *trainer) converging(c *reg.Clipper, weight *torch.Tensor) float64 {
	t.meter.phase("converging the norms")
	defer t.meter.spend(t.convergingCost() / float64(len(t.clipping.clippers)))
	return c.ConvergedDivisor(weight)
}

// imageCost is that of training on one of the run's own images.
func (t *trainer) imageCost() float64 {
	cost := 3.0
	if t.Objective != "" { // Clean images pass through as well, or an interval's radius.
		cost *= 2
	}
	if t.RunsAttack() {
		cost += t.meter.attackCost
	}
	return cost / (1 - t.ExtraShare)
}

// operatorNormsCost is a few hundred steps of two passes each, on a batch of one, which is slow.
const operatorNormsCost = 1500

func (t *trainer) convergingCost() float64 {
	switch {
	case t.clipping == nil:
		return 0
	case t.ClipKernel:
		return operatorNormsCost / 20
	}
	return operatorNormsCost
}

func (t *trainer) epochCost(epoch int) float64 {
	cost := float64(t.Images.Len()) * t.imageCost()
	if scored := cmp.Or(t.Validation, t.Watched); scored != nil {
		cost += float64(scored.Len()) * (2 + t.meter.attackCost)
	}
	checks := t.checksOverfitting(Epoch{Epoch: epoch, Loss: t.StopLoss})
	if checks {
		cost += float64(min(watchedImages, t.Images.Len())) * (2*watchedSteps + 4)
	}
	if t.Measure != nil {
		cost += operatorNormsCost
	}
	if checks || epoch == t.Epochs || t.Validation != nil || t.Measure != nil {
		cost += t.convergingCost()
	}
	return cost
}
