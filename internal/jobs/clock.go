package jobs

import (
	"cmp"
	"context"
	"io"
	"strings"
	"time"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/torch"
)

// A Cost is what some work is expected to take, on one device.
type Cost struct {
	Seconds float64 `json:"seconds"`
	Bytes   int64   `json:"bytes"` // left on disk
}

const (
	bytesAJob    = 2_000
	bytesAnImage = 24
	bytesAnEpoch = 500
	bytesABound  = 20_000

	smallPass = 3e-4 // the seconds that a small network takes for an image, where there is none to time
)

// A Clock gives the time of each kind of step, from which a job adds up its cost. It keeps the first error.
type Clock struct {
	ctx    context.Context
	worker *Worker
	onGPU  bool
	timing bool // whether it times steps in seconds; otherwise it counts them in forward passes of one image
	timed  map[string]float64
	counts map[inputs.Source]int
	asked  []string // by the current job
	err    error
}

// Clock returns a clock for a plan's jobs. If timing, it times a few steps of each network and attack.
// Otherwise it runs nothing, and the Seconds of a cost are in forward passes.
func (w *Worker) Clock(ctx context.Context, planned []*Job, timing bool) *Clock {
	w.plan(planned)
	return &Clock{ctx: progress.To(ctx, io.Discard), worker: w, onGPU: w.Session.Device() != torch.CPU, timing: timing,
		timed: map[string]float64{}, counts: map[inputs.Source]int{}}
}

// Cost returns the cost of a job that has been checked. Jobs with the same pace take the same kinds of step.
func (c *Clock) Cost(j *Job) (_ Cost, pace string, _ error) {
	c.asked = nil
	cost := j.Settings.cost(c)
	return cost, strings.Join(c.asked, ""), c.err
}

// A subject is a model, which may not be trained yet, and the images to time it on.
type subject struct {
	model  inputs.ModelRef
	images inputs.Source
}

func (c *Clock) dataset(src inputs.Source) *inputs.Dataset {
	d, _ := c.worker.Dataset(c.ctx, src.DataRef) // Checking the job has opened it.
	return d
}

// sample returns up to n of a source's clean images.
func (c *Clock) sample(src inputs.Source, n int) *data.Images {
	src.Limit, src.Cut = min(n, cmp.Or(src.Limit, n)), 0
	_, images, err := c.worker.Images(c.ctx, src)
	c.err = cmp.Or(c.err, err)
	return images
}

func (c *Clock) count(src inputs.Source) int {
	if src.Examples = ""; c.counts[src] == 0 {
		_, positions, err := c.dataset(src).Positions(src)
		c.counts[src], c.err = len(positions), cmp.Or(c.err, err)
	}
	return c.counts[src]
}

// once calls f on the subject, unless it has been called for the same network and question.
// passes is the answer of a clock that is not timing.
func (c *Clock) once(s subject, question any, passes float64, f func(inputs.Model, *inputs.Dataset) (float64, error)) float64 {
	d, network := c.dataset(s.images), any(s.model)
	if t := c.worker.trainingOf(s.model); t != nil {
		network = []any{t.Spec, t.Declared, t.Start}
	}
	key := canon.JSON([]any{network, d.Shape(), question})
	if c.asked = append(c.asked, key); !c.timing {
		return passes
	} else if s.model.Job != "" && c.worker.trainingOf(s.model) == nil { // Python is yet to make it.
		return passes * smallPass
	}
	if _, known := c.timed[key]; !known && c.err == nil {
		err := c.worker.Session.Scope(func() error {
			m, err := c.worker.untrained(c.ctx, s.model, d)
			if err == nil {
				c.timed[key], err = f(m, d)
			}
			return err
		})
		c.err = cmp.Or(c.err, err)
	}
	return c.timed[key]
}

// seconds times f. A quick one is called again, and the first call left out as a warm-up.
// On a GPU so is a slow one, since a first call there loads libraries and times cuDNN's kernels.
func (c *Clock) seconds(f func() error) (float64, error) {
	const slow, enough = 2 * time.Second, 50 * time.Millisecond
	began := time.Now()
	if err := f(); err != nil || !c.onGPU && time.Since(began) > slow {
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

// perImage times f on up to n of a source's images, and divides by their number.
func (c *Clock) perImage(src inputs.Source, n int, f func(*data.Images) error) (float64, error) {
	images := c.sample(src, n)
	if c.err != nil {
		return 0, c.err
	}
	took, err := c.seconds(func() error { return f(images) })
	return took / float64(images.Len()), err
}

// isSlow reports whether a network keeps a device busy with fewer images too, so that it can be timed on fewer.
func (c *Clock) isSlow(s subject) bool { return c.forward(s) > 1e-3 }

// forward is the time to score one image.
func (c *Clock) forward(s subject) float64 { return c.pass(s, attacks.Settings{}, torch.Float32) }

// pass is the time to attack and score one image, scaled up from two of the attack's steps by [attacks.Settings.Passes].
func (c *Clock) pass(s subject, attack attacks.Settings, precision torch.DType) float64 {
	if IsGame(attack) { // Its generator costs about as much as a small network.
		return 2 * c.pass(s, attacks.Settings{}, precision)
	}
	n := eval.DefaultBatchSize
	if !attack.IsNone() && c.isSlow(s) {
		n /= 4
	}
	short := attack
	if attack.IsSuite() { // It has no steps of its own to shorten.
		short = attacks.Settings{Name: "apgd-ce", Norm: attack.Norm, Eps: attack.Eps, Steps: 2, EOT: attack.EOT}
	}
	if attack.IsQuery() { // A query costs a forward pass.
		return attack.Passes() * c.pass(s, attacks.Settings{}, precision)
	}
	short.Steps, short.Exhaustive = min(short.Steps, 2), true
	question := short
	question.Norm, question.Eps, question.StepSize = "", nil, nil
	timed := c.once(s, []any{question, precision}, short.Passes(), func(m inputs.Model, d *inputs.Dataset) (float64, error) {
		pass := eval.Pass{Defence: m.Defence(short)}
		built, err := short.Build(d.Units(m.Std()))
		if err == nil {
			pass.Model, pass.Attack, err = m.Expose(precision, built)
		}
		if err != nil {
			return 0, err
		}
		return c.perImage(s.images, n, func(images *data.Images) error { _, err := pass.Run(c.ctx, c.worker.Session, images); return err })
	})
	if attack.IsNone() {
		return timed
	}
	scoring := c.pass(s, attacks.Settings{}, precision)
	return scoring + max(0, timed-scoring)*max(attack.Passes()-1, 1)/max(short.Passes()-1, 1)
}

// certificate is the time to certify one image, timed on n.
func (c *Clock) certificate(task certify.Task, src inputs.Source, n int) (float64, error) {
	return c.perImage(src, n, func(images *data.Images) error { _, err := task.Run(c.ctx, c.worker.Session, images); return err })
}
