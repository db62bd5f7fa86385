// Package eval measures the accuracy, the margins and the transfer rates of any
// classifier under any attack. It checks each example against the attack's
// budget. Every accuracy and margin that advgap reports comes from here.
package eval

import (
	"cmp"
	"context"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/torch"
)

// DefaultBatchSize is the batch size where none is given.
const DefaultBatchSize = 128

// linkImages are enough to tell logits from probabilities.
const linkImages = 4

// A Pass is one run over some images.
type Pass struct {
	Name      string // of its progress bar; "" shows none
	Model     attacks.Classifier
	Attack    attacks.Attack // nil leaves the images clean
	Defence   attacks.Defence
	BatchSize int  // 0 means DefaultBatchSize
	Keep      bool // whether to return the attacked images, in memory

	// Smooth says that the model is known to be continuous, with its true gradients, so that a [Checker] need not test
	// that.
	Smooth bool

	// Raw takes the model's outputs for its logits. Otherwise an attack sees them as [attacks.Logits] gives them.
	Raw bool

	// Save, if set, is given the attacked images a batch at a time, as floats.
	Save func(batch *data.Images) error
}

// Run makes the pass. Random attacks draw from the session as it is seeded. It fails if an example
// leaves [0,1], or the budget of an [attacks.Bounded] attack.
func (p Pass) Run(ctx context.Context, s *torch.Session, images *data.Images) (*Outcome, error) {
	if images.Len() == 0 {
		return &Outcome{}, fault.Newf("there are no images")
	}
	barContext := ctx
	if p.Name == "" {
		barContext = context.Background()
	}
	bar := progress.Start(barContext, p.Name, int64(images.Len())*progress.Fine)
	defer bar.Finish()
	out := &Outcome{Labels: images.Labels}
	if p.Keep {
		out.Examples = &data.Images{Shape: images.Shape, Labels: images.Labels, Names: images.Names,
			Floats: make([]float32, 0, images.Len()*images.Shape.Size())}
	}
	// One batch of a strong attack can take minutes, so each call looks for an interrupt.
	model := func(x *torch.Tensor) *torch.Tensor {
		if ctx.Err() != nil {
			panic(&torch.Error{Op: "attack", Message: "interrupted"})
		}
		return p.Model(x)
	}
	lastLabel := slices.Max(images.Labels)
	err := s.Scope(func() error {
		var link logit.Link
		var done progress.Part
		attack := torch.Repeat(s, func(batch ...*torch.Tensor) attacked {
			return p.attack(model, link, done, batch[0], batch[1], batch[2:]...)
		})
		return images.Each(s, cmp.Or(p.BatchSize, DefaultBatchSize), func(x, y *torch.Tensor) error {
			if ctx.Err() != nil { // A CUDA graph is replayed with no call of the model.
				return ctx.Err()
			}
			if out.Predictions == nil && !p.Raw {
				few := x.Slice(0, 0, min(x.Len(), linkImages))
				if link = logit.FindLink(model, few, model(few.Clone())); link != logit.Identity {
					out.Probabilities = images.Len()
				}
			}
			done = bar.Part(int64(y.Len()) * progress.Fine)
			defer done(1)
			inputs := []*torch.Tensor{x, y}
			if images.Targets != nil {
				inputs = append(inputs, torch.New(s, images.Targets[len(out.Predictions):][:y.Len()]))
			}
			batch := attack(inputs...)
			if err := out.add(p.Attack, batch, x, y, lastLabel); err != nil || p.Save == nil {
				return err
			}
			return p.Save(&data.Images{Shape: images.Shape, Floats: torch.Values[float32](batch.Images),
				Labels: torch.Values[int](y)})
		})
	})
	return out, cmp.Or(ctx.Err(), err)
}

// attacked is a batch after the attack, the model's outputs for it, and the logits that those stand for.
type attacked struct {
	attacks.Result
	outputs, logits *torch.Tensor
	draws           *torch.Tensor // as [Outcome.Draws], or nil
	wavers          *torch.Tensor // whether a second call gave another label, or nil
}

func (p Pass) attack(f attacks.Classifier, link logit.Link, done progress.Part, x, y *torch.Tensor, targets ...*torch.Tensor) attacked {
	result := attacks.Result{Images: x}
	if len(targets) > 0 {
		p.Attack = attacks.Aim(p.Attack, targets[0])
	}
	if p.Attack != nil {
		logits := func(x *torch.Tensor) *torch.Tensor {
			return x.Session().Compute(func() *torch.Tensor { return link.Logits(f(x)) })
		}
		// An attack that changed x would move its own budget.
		result = attacks.Follow(p.Attack, logits, p.Defence, x.Clone(), y.Clone(), done)
	}
	if result.Images == nil || !slices.Equal(result.Images.Shape(), x.Shape()) {
		panic(&torch.Error{Op: "attack", Message: "it did not return images of the shape that it was given"})
	}
	outputs := logit.Unmask(f(result.Images))
	logits := link.Logits(outputs)
	if !slices.Equal(outputs.Shape(), logits.Shape()) { // A single output has no argmax.
		outputs = logits
	}
	batch := attacked{Result: result, outputs: outputs, logits: logits}
	if p.Defence.Draws > 0 {
		batch.draws = scoreDraws(func(x *torch.Tensor) *torch.Tensor { return link.Logits(f(x)) }, result.Images, y)
	} else if p.Defence.NoScores {
		batch.wavers = f(result.Images).ArgMax(1).Ne(outputs.ArgMax(1))
	}
	return batch
}

// scoreDraws returns [Outcome.Draws], from fresh draws that no attack has seen. The images of one call may share their
// draw. With fewer images in a call than there are draws, a mean still varies less than a count would, so Wilson's
// interval holds.
func scoreDraws(f attacks.Classifier, x, y *torch.Tensor) *torch.Tensor {
	const together = ScoringDraws / 2
	s, groups := x.Session(), []*torch.Tensor{}
	for start := 0; start < x.Len(); start += together {
		end := min(start+together, x.Len())
		bits := s.Full(torch.Int64, 0, end-start)
		for draw := range ScoringDraws {
			s.Do(func() {
				correct := f(x.Slice(0, start, end)).ArgMax(1).Eq(y.Slice(0, start, end))
				bits.Set(bits.Add(correct.To(torch.Int64).Mul(1 << draw)))
			})
		}
		groups = append(groups, bits)
	}
	return torch.Cat(0, groups...)
}

func (out *Outcome) add(attack attacks.Attack, batch attacked, x, y *torch.Tensor, last int) error {
	result, outputs, logits := batch.Result, batch.outputs, batch.logits
	if shape := logits.Shape(); len(shape) != 2 || shape[0] != y.Len() || shape[1] <= max(last, 1) {
		return fault.Newf("the model makes %v of %d images, not a row of logits for each with room for the label %d",
			shape, y.Len(), last)
	}
	if count(outputs.IsFinite().Not()) > 0 {
		return fault.Newf("the model gives logits that are not finite, and not a mask of −∞; its weights or its gradients hold NaN or overflow")
	}
	if count(outputs.Max(1).Le(logit.Masked)) > 0 {
		return fault.Newf("the model gives every class of an image a logit of −∞, so it predicts none")
	}
	if attack != nil {
		if err := attacks.CheckBudget(attack, x, result.Images); err != nil {
			return err
		}
	}
	predictions, least := outputs.ArgMax(1), attacks.Margin(logits, y)
	if result.LeastMargin != nil {
		least = least.Minimum(result.LeastMargin)
	}
	out.addNotes(result, predictions.Ne(y))
	out.widenRange(outputs)
	out.Loss += logits.To(torch.Float64).CrossEntropy(y).Sum().Item() / float64(len(out.Labels))
	out.Surprise += logits.To(torch.Float64).CrossEntropy(predictions).Sum().Item() / float64(len(out.Labels))
	out.Predictions = append(out.Predictions, torch.Values[int](predictions)...)
	out.Margins = append(out.Margins, torch.Values[float64](attacks.Margin(outputs, y))...)
	out.LeastMargins = append(out.LeastMargins, torch.Values[float64](least)...)
	out.Wavers = out.Wavers || batch.wavers != nil && count(batch.wavers) > 0
	if batch.draws != nil {
		out.Draws = append(out.Draws, torch.Values[int64](batch.draws)...)
	}
	if out.Examples != nil {
		out.Examples.Floats = append(out.Examples.Floats, torch.Values[float32](result.Images)...)
	}
	return nil
}

func (out *Outcome) widenRange(logits *torch.Tensor) {
	low, high := logits.Min().Item(), logits.Max().Item()
	if out.Predictions != nil {
		low, high = min(low, out.Range[0]), max(high, out.Range[1])
	}
	out.Range = [2]float64{low, high}
}

// addNotes keeps what an attack says of its own work.
func (out *Outcome) addNotes(result attacks.Result, wrong *torch.Tensor) {
	zero := result.ZeroGradient
	if result.NaNGradient != nil {
		out.NaNGradients += count(result.NaNGradient)
		if zero != nil {
			zero = zero.And(result.NaNGradient.Not())
		}
	}
	if zero != nil {
		out.ZeroGradients += count(zero)
	}
	if result.Targets != nil {
		out.Targets = append(out.Targets, torch.Values[int](result.Targets)...)
	}
	if out.Gradients += result.Gradients; result.Queries != nil {
		out.Queries = append(out.Queries, torch.Values[int](result.Queries)...)
	}
	if result.Residual != nil {
		out.Residuals = append(out.Residuals, torch.Values[float64](result.Residual)...)
	}
	for i, stage := range result.Stages {
		if i == len(out.Stages) {
			out.Stages = append(out.Stages, Stage{Name: stage.Name})
		}
		out.Stages[i].Removed += count(stage.Removed.And(wrong))
	}
}

func count(condition *torch.Tensor) int { return int(condition.Sum().Item()) }
