package experiments

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// A stopwatch times each kind of step once, in seconds, and keeps the first error.
type stopwatch struct {
	ctx      context.Context
	worker   *worker
	onGPU    bool
	training map[string]*trainJob // by ID
	timed    map[string]float64
	counts   map[source]int
	err      error
}

func newStopwatch(ctx context.Context, w *worker, p *plan) *stopwatch {
	c := &stopwatch{
		ctx: progress.To(ctx, io.Discard), worker: w, onGPU: w.session.Device() != torch.CPU,
		training: map[string]*trainJob{}, timed: map[string]float64{}, counts: map[source]int{},
	}
	for _, j := range p.Jobs {
		if c.training[j.ID] = j.Settings.Train; j.Settings.origin() != "" {
			c.training[j.ID] = c.training[j.Settings.origin()]
		}
	}
	return c
}

// A timedModel is as fast as a model that may not be trained yet.
type timedModel struct {
	key    any // equal for networks of equal speed
	images source
	open   func(*dataset) (classifier, error)
}

func (c *stopwatch) trained(j *trainJob) timedModel {
	if j.Posterior != nil {
		j = c.training[j.Start.Job]
	}
	return timedModel{[]any{j.Spec, j.Declared, j.Start}, j.Images, func(d *dataset) (classifier, error) {
		model, err := j.start(c.ctx, c.worker, d)
		return classifier{model: model}, err
	}}
}

func (c *stopwatch) model(ref modelRef, images source) timedModel {
	if ref.Job != "" {
		return c.trained(c.training[ref.Job])
	}
	return timedModel{ref, images, func(d *dataset) (classifier, error) { return c.worker.classifier(c.ctx, ref, d) }}
}

func (c *stopwatch) dataset(src source) *dataset {
	return c.worker.datasets[src.dataRef] // checking the jobs has opened it
}

// sample returns up to n of a source's images, clean; 0 means all.
func (c *stopwatch) sample(src source, n int) *data.Images {
	if src.Examples = ""; n > 0 {
		src.Limit, src.Cut = min(n, cmp.Or(src.Limit, n)), 0
	}
	_, images, err := c.worker.images(c.ctx, src)
	c.err = cmp.Or(c.err, err)
	return images
}

func (c *stopwatch) count(src source) int {
	if src.Examples = ""; c.counts[src] == 0 {
		_, positions, err := c.dataset(src).positions(src)
		c.counts[src], c.err = len(positions), cmp.Or(c.err, err)
	}
	return c.counts[src]
}

func (c *stopwatch) precision(j *trainJob) torch.DType {
	if j.usesBFloat16(c.worker.session.Device()) {
		return torch.BFloat16
	}
	return torch.Float32
}

func (c *stopwatch) modelBytes(j *trainJob) int {
	d := c.dataset(j.Images)
	return int(c.once(c.trained(j), []any{"bytes", len(d.Classes)}, func(m classifier, _ *dataset) (bytes float64, _ error) {
		for _, w := range m.model.Weights {
			bytes += 4 * float64(w.Numel())
		}
		return bytes, nil
	}))
}

// once calls f on the model, unless it has been called for the same network and question.
func (c *stopwatch) once(m timedModel, question any, f func(classifier, *dataset) (float64, error)) float64 {
	d := c.dataset(m.images)
	key := canonical([]any{m.key, d.shape(), question})
	if _, known := c.timed[key]; !known && c.err == nil {
		err := c.worker.session.Scope(func() error {
			opened, err := m.open(d)
			if err == nil {
				c.timed[key], err = f(opened, d)
			}
			return err
		})
		c.err = cmp.Or(c.err, err)
	}
	return c.timed[key]
}

// seconds times f. A quick one is called again, and the first call left out as a warm-up.
// On a GPU so is a slow one, since a first call there loads libraries and times cuDNN's kernels.
func seconds(onGPU bool, f func() error) (float64, error) {
	const slow, enough = 2 * time.Second, 50 * time.Millisecond
	began := time.Now()
	if err := f(); err != nil || !onGPU && time.Since(began) > slow {
		return time.Since(began).Seconds(), err
	}
	calls := 0.0
	for began = time.Now(); calls == 0 || time.Since(began) < enough; calls++ {
		if err := f(); err != nil {
			return 0, err
		}
	}
	return time.Since(began).Seconds() / calls, nil
}

// A network that takes over busy seconds to score an image keeps a device busy
// with fewer images too, so it is timed on fewer.
const busy = 1e-3

// pass is the time to attack and score one image, scaled up from two of the attack's steps by [attacks.Settings.Passes].
func (c *stopwatch) pass(m timedModel, attack attacks.Settings, precision torch.DType) float64 {
	if isGame(attack) { // Its generator costs about as much as a small network.
		return 2 * c.pass(m, attacks.Settings{}, precision)
	}
	n, scoring := eval.DefaultBatchSize, 0.0
	if !attack.IsNone() {
		if scoring = c.pass(m, attacks.Settings{}, precision); scoring > busy {
			n /= 4
		}
	}
	short := attack
	if attack.Name == "auto" { // It has no steps of its own to shorten.
		short = attacks.Settings{Name: "apgd-ce", Norm: attack.Norm, Eps: attack.Eps, Steps: 2}
	}
	short.Steps, short.Exhaustive = min(short.Steps, 2), true
	question := short
	question.Norm, question.Eps, question.StepSize = "", nil, nil
	timed := c.once(m, []any{question, precision}, func(opened classifier, d *dataset) (float64, error) {
		var pass eval.Pass
		images := c.sample(m.images, n)
		built, err := short.Build(d.units(opened.std()))
		if cmp.Or(err, c.err) != nil {
			return 0, err
		}
		if pass.Model, pass.Attack, err = opened.expose(precision, built); err != nil {
			return 0, err
		}
		took, err := seconds(c.onGPU, func() error { _, err := pass.Run(c.ctx, c.worker.session, images); return err })
		return took / float64(images.Len()), err
	})
	if attack.IsNone() {
		return timed
	}
	return scoring + max(0, timed-scoring)*max(attack.Passes()-1, 1)/max(short.Passes()-1, 1)
}

// step is the time to train on one clean image, from the second of two short epochs.
func (c *stopwatch) step(m timedModel, j *trainJob) float64 {
	recipe := train.Settings{Epochs: 2, BatchSize: j.Recipe.BatchSize, Optimizer: j.Recipe.Optimizer, Augment: j.Recipe.Augment, LR: 1e-6, Freeze: j.Recipe.Freeze}
	recipe.Options = j.Recipe.Options // A regulariser may take a second pass.
	for _, o := range train.Objectives() {
		for _, own := range o.Options {
			recipe.Options = recipe.Options.With(own.Key, nil)
		}
	}
	n := 2 * recipe.BatchSize
	if c.pass(m, attacks.Settings{}, torch.Float32) > busy {
		n /= 2
	}
	return c.once(m, []any{recipe, j.Beta.Unclipped(), j.ClipKernel, c.precision(j)}, func(opened classifier, _ *dataset) (float64, error) {
		task := train.Task{
			Settings: recipe, Model: opened.model, Images: c.sample(m.images, n),
			Beta: float64(j.Beta), ClipKernel: j.ClipKernel, BFloat16: c.precision(j) == torch.BFloat16,
		}
		if c.err != nil {
			return 0, c.err
		}
		trained, err := task.Run(c.ctx, c.worker.session)
		if err != nil {
			return 0, err
		}
		return trained.History[1].Seconds / float64(task.Images.Len()), nil
	})
}

// phi is the time to measure Φ after an epoch.
func (c *stopwatch) phi(m timedModel, convention bounds.Convention) float64 {
	if convention == "" {
		return 0
	}
	return c.once(m, convention, func(opened classifier, _ *dataset) (float64, error) {
		return seconds(c.onGPU, func() error { _, err := measurePhi(convention)(opened.model); return err })
	})
}

// norms is the part of the bounds' time that does not grow with the images.
func (c *stopwatch) norms(m timedModel, settings bounds.Settings) float64 {
	return c.once(m, settings, func(opened classifier, _ *dataset) (float64, error) {
		task := bounds.Task{Settings: settings, Model: opened.model, Train: c.sample(m.images, 2), NoBracket: true}
		return seconds(c.onGPU, func() error { _, err := task.Run(c.ctx, c.worker.session); return err })
	})
}
