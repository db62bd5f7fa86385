package train

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

// epoch trains on each image once, and adds a line to the history.
func (t *trainer) epoch(ctx context.Context, each batches) error {
	s, n, began := t.session, t.Images.Len(), time.Now()
	e := Epoch{Epoch: len(t.History) + 1, LR: t.rate(len(t.History))}
	s.Seed(t.Seed, e.Epoch)
	t.finalIsCurrent = false
	t.meter.allow(t.epochCost(e.Epoch))
	order := s.RandPerm(n)
	loss, correct, predicted := s.Full(torch.Float64, 0), s.Full(torch.Int64, 0), s.Full(torch.Int64, 0, n)
	var attack attacks.Attack
	var rate float64
	step := func(batch ...*torch.Tensor) stepResult { return t.step(attack, batch[0], batch[1], rate) }
	if e.Epoch > max(t.EpsWarmup, t.LRWarmup) { // or else each step has its own ε or rate
		step = torch.Repeat(s, step)
	}
	start := 0
	err := each(order, func(x, y *torch.Tensor) (err error) {
		own := min(t.BatchSize-t.extraCount(), n-start)
		end := start + own
		reached := float64(len(t.History)) + float64(end)/float64(n)
		attack, err = t.attackAt(reached)
		rate, t.warmed = e.LR*t.warmupFactor(reached), min(1, reached/float64(t.EpsWarmup))
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		done := step(x, y)
		loss.Set(loss.Add(done.losses.Slice(0, 0, own).Sum()))
		correct.Set(correct.Add(done.correct.Slice(0, 0, own).Sum()))
		predicted.Slice(0, start, end).CopyFrom(done.predicted.Slice(0, 0, own))
		t.meter.spend(float64(own) * t.imageCost())
		start = end
		return nil
	})
	if err := cmp.Or(err, t.budget.check()); err != nil {
		return err
	}
	labels := number.At(t.Images.Labels, torch.Values[int](order))
	seen := eval.Outcome{Labels: labels, Predictions: torch.Values[int](predicted)}
	e.LR, e.Loss, e.Accuracy, t.constant = rate, loss.Item()/float64(n), correct.Item()/float64(n), seen.Constant()
	if math.IsNaN(e.Loss) || math.IsInf(e.Loss, 0) || !t.finite() {
		return fmt.Errorf("training diverged in epoch %d: the loss or a weight is not finite; try a lower learning rate", e.Epoch)
	}
	e.Measures = map[string]float64{}
	for _, h := range t.hooks {
		if h.AfterEpoch != nil {
			if err := h.AfterEpoch(ctx, &e, t.final); err != nil {
				return err
			}
		}
	}
	if e.Seconds = time.Since(began).Seconds(); len(e.Measures) == 0 {
		e.Measures = nil
	}
	t.History = append(t.History, e)
	note := fmt.Sprintf("epoch %d/%d, loss %.3f, accuracy %.3f", e.Epoch, t.Epochs, e.Loss, e.Accuracy)
	if e.ValidationAccuracy != nil {
		note += fmt.Sprintf(", validation %.3f", *e.ValidationAccuracy)
	}
	t.meter.endEpoch(note)
	return nil
}

// finite reports whether every weight is finite.
func (t *trainer) finite() bool {
	faults := t.session.Full(torch.Int64, 0)
	for _, p := range t.Model.Architecture.Params() {
		if !p.Exact {
			t.session.Do(func() { faults.Set(faults.Add(t.Model.Weights[p.Key].IsFinite().Not().Sum())) })
		}
	}
	return faults.Item() == 0
}
