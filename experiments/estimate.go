package experiments

import (
	"cmp"
	"context"
	"time"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/torch"
)

// A Cost is what some work is expected to take, on one device.
type Cost struct {
	Seconds float64 `json:"seconds"`
	Bytes   int64   `json:"bytes"` // left on disk
}

// Estimate returns the cost of each job that is not done, by its ID. It opens the
// data, times a few steps of each network and attack, and writes nothing.
// Training is counted to its last epoch, and a search is taken to break most images.
func (r *Run) Estimate(ctx context.Context, device torch.Device) (map[string]Cost, error) {
	costs, pending := map[string]Cost{}, r.pending()
	err := withWorker(device, r.store(), r.plan.Files, func(w *worker) error {
		if err := w.check(ctx, pending); err != nil {
			return err
		}
		clock, said := newStopwatch(ctx, w, r.plan), time.Time{}
		for _, j := range pending {
			if time.Since(said) > 15*time.Second { // most jobs reuse a timing, so a bar's ETA would mislead
				said = time.Now()
				progress.Printf(ctx, "timing a few steps: %s", j.Label)
			}
			_, work := j.Settings.work()
			costs[j.ID] = work.cost(clock)
			if err := cmp.Or(ctx.Err(), clock.err); err != nil {
				return err
			}
		}
		return nil
	})
	return costs, err
}

// Typical sizes of a job's JSON files, in bytes.
const (
	bytesAJob    = 2_000
	bytesAnImage = 24
	bytesAnEpoch = 500
	bytesABound  = 20_000
)

func (j *trainJob) cost(c *stopwatch) Cost {
	model, files := c.trained(j), 2 // the initial weights too
	step := c.step(model, j)
	if j.Recipe.Objective != "" { // clean images pass through as well, or an interval's radius
		step *= 2
	}
	if isGame(j.Attack) { // Each of the generator's steps goes through both networks.
		step *= 1 + 1.5*float64(j.Attack.Steps)
	} else if !j.Attack.IsNone() && !j.Recipe.Certified() {
		step += c.pass(model, j.Attack, c.precision(j)) - c.pass(model, attacks.Settings{}, c.precision(j))
	}
	if j.Recipe.PredictedLabels {
		step += c.pass(model, attacks.Settings{}, c.precision(j))
	}
	epoch := float64(c.count(j.Images))/(1-j.Recipe.ExtraShare)*step + c.phi(model, j.WatchPhi)
	if j.Validation != nil {
		epoch += float64(c.count(*j.Validation)) * c.pass(model, j.Attack, torch.Float32)
		files++
	}
	if j.canLengthen() { // Its state stays: about as much again, less the initial weights, and Adam's two moments.
		files += files + 1
	}
	return Cost{float64(j.Recipe.Epochs) * epoch, int64(bytesAJob + j.Recipe.Epochs*bytesAnEpoch + files*c.modelBytes(j))}
}

func (j *evalJob) cost(c *stopwatch) Cost {
	n, perImage := c.count(j.Images), bytesAnImage
	if images := c.sample(j.Images, 1); j.Keep && images != nil {
		perImage += 4*images.Shape.Size() + images.Bytes() // attacked, and clean
	}
	return Cost{float64(n) * c.pass(c.model(j.Model, j.Images), j.Attack, torch.Float32), int64(bytesAJob + n*perImage)}
}

func (j *boundJob) cost(c *stopwatch) Cost {
	model := c.model(j.Model, j.Train)
	perImage := c.pass(model, attacks.Settings{}, torch.Float32)
	if !j.Attack.IsNone() {
		perImage += c.pass(model, j.Attack, torch.Float32)
	}
	took := c.norms(model, j.Settings) + float64(c.count(j.Train)+c.count(*j.Test))*perImage
	if !j.NoBracket {
		took += j.bracketSeconds(c, model)
	}
	return Cost{took, bytesABound}
}

// A bracket's bisection takes about 20 steps on each of 500 images, and IBP and CROWN each try them at about two budgets.
func (j *boundJob) bracketSeconds(c *stopwatch, model timedModel) (took float64) {
	n := min(500, c.count(*j.Test))
	if j.Attack.Eps != nil {
		took = float64(n) * c.pass(model, attacks.Settings{Name: "pgd", Norm: j.Attack.Norm, Eps: j.Attack.Eps, Steps: 20}, torch.Float32)
	}
	for _, method := range []certify.Method{certify.IBP, certify.CROWN} {
		took += c.once(model, []any{method, n}, func(opened classifier, _ *dataset) (float64, error) {
			if opened.model == nil || certify.Check(opened.model.Architecture) != nil {
				return 0, nil
			}
			trials := min(2*n, bounds.BracketTrials(method, opened.model.Architecture))
			images := c.sample(*j.Test, min(trials/50+1, 16))
			if trials == 0 || c.err != nil {
				return 0, c.err
			}
			task := certify.Task{Settings: certify.Settings{Method: method, Eps: &attacks.Size{Value: 0.1}}, Model: opened.model}
			each, err := seconds(c.onGPU, func() error { _, err := task.Run(c.ctx, c.worker.session, images); return err })
			return each * float64(trials) / float64(images.Len()), err
		})
	}
	return took
}
