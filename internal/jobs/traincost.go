package jobs

import (
	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

func (j *Train) cost(c *Clock) Cost {
	s, precision := subject{inputs.ModelRef{Job: Settings{j}.ID()}, j.Images}, torch.Float32
	if j.usesBFloat16(c.worker.Session.Device()) {
		precision = torch.BFloat16
	}
	step, forward := j.stepTime(c, s, precision), c.pass(s, attacks.Settings{}, precision)
	if j.Recipe.Objective != "" { // Clean images pass through as well, or an interval's radius.
		step *= 2
	}
	if IsGame(j.Attack) { // Each of the generator's steps goes through both networks.
		step *= 1 + 1.5*float64(j.Attack.Steps)
	} else if !j.Attack.IsNone() && j.Recipe.RunsAttack() {
		step += c.pass(s, j.Attack, precision) - forward
	}
	if j.Recipe.PredictedLabels {
		step += forward
	}
	epoch, files := float64(c.count(j.Images))/(1-j.Recipe.ExtraShare)*step, 2 // the initial weights too
	if j.WatchPhi != "" {
		epoch += c.once(s, j.WatchPhi, 100, func(m inputs.Model, _ *inputs.Dataset) (float64, error) {
			return c.seconds(func() error { _, err := measurePhi(j.WatchPhi)(m.Network); return err })
		})
	}
	if j.Validation != nil {
		epoch += float64(c.count(*j.Validation)) * c.pass(s, j.Attack, torch.Float32)
		files++
	}
	if files += j.Recipe.Samples(); j.CanLengthen() { // Its state stays: about as much again, less the initial weights, and Adam's two moments.
		files += files + 1
	}
	return Cost{float64(j.Recipe.Epochs) * epoch, int64(bytesAJob + j.Recipe.Epochs*bytesAnEpoch + files*c.modelBytes(s))}
}

// stepTime is the time to train on one clean image, from the second of two short epochs.
func (j *Train) stepTime(c *Clock, s subject, precision torch.DType) float64 {
	recipe := train.Settings{Epochs: 2, BatchSize: j.Recipe.BatchSize, Optimizer: j.Recipe.Optimizer, Augment: j.Recipe.Augment, LR: 1e-6, Freeze: j.Recipe.Freeze}
	recipe.Options = j.Recipe.Options // A regulariser may take a second pass.
	for _, o := range train.Objectives() {
		for _, own := range o.Options {
			recipe.Options = recipe.Options.With(own.Key, nil)
		}
	}
	n := 2 * recipe.BatchSize
	if c.isSlow(s) {
		n /= 2
	}
	return c.once(s, []any{recipe, j.Beta.Unclipped(), j.ClipKernel, precision}, 3, func(m inputs.Model, _ *inputs.Dataset) (float64, error) {
		task := train.Task{
			Settings: recipe, Model: m.Network, Images: c.sample(s.images, n),
			Beta: j.Beta.Value, ClipKernel: j.ClipKernel, BFloat16: precision == torch.BFloat16,
		}
		if c.err != nil {
			return 0, c.err
		}
		trained, err := task.Run(c.ctx, c.worker.Session)
		if err != nil {
			return 0, err
		}
		return trained.History[1].Seconds / float64(task.Images.Len()), nil
	})
}

func (c *Clock) modelBytes(s subject) int {
	return int(c.once(s, []any{"bytes", len(c.dataset(s.images).Classes)}, 0, func(m inputs.Model, _ *inputs.Dataset) (bytes float64, _ error) {
		for _, w := range m.Network.Weights {
			bytes += 4 * float64(w.Numel())
		}
		return bytes, nil
	}))
}
