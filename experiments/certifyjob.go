package experiments

import (
	"cmp"
	"context"
	"fmt"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/torch"
)

// Certified is what was proven of a model on some images, and the bound on its true robust error that follows.
type Certified struct {
	certify.Result
	ErrorBound *float64 `json:"error_bound"`        // holds with probability 1 − δ; nil if an assumption fails
	NoBound    string   `json:"no_bound,omitempty"` // which one
	Broken     *int     `json:"broken,omitempty"`   // how many images a study's attack left wrong

	Preprocessing data.Preprocessing `json:"preprocessing,omitzero"`
}

// A certifyJob certifies one model.
type certifyJob struct {
	certify.Settings
	Model     modelRef `json:"model"`
	Images    source   `json:"images"`
	Seed      int      `json:"seed,omitempty"`
	BatchSize int      `json:"batch_size,omitempty"`

	Unseen   bool `json:"unseen,omitempty"`   // the images are training images that the plan has kept from the model
	Verdicts bool `json:"verdicts,omitempty"` // are all that is kept of each image
	Attacked bool `json:"attacked,omitempty"` // PGD is run on the same images
}

func (j *certifyJob) inputs() ([]modelRef, []source) { return []modelRef{j.Model}, []source{j.Images} }

func (j *certifyJob) versions() string { return "" }

// attackWithin is the attack that limits the robust accuracy from above, within a certificate's budget.
func attackWithin(c certify.Settings) attacks.Settings {
	pgd, _ := attacks.Settings{Name: "pgd", Norm: c.Norm, Eps: c.Eps, Steps: 20}.Resolve() // The budget is resolved.
	return pgd
}

func (j *certifyJob) check(ctx context.Context, w *worker) error {
	return cmp.Or((&evalJob{Images: j.Images, Attack: attackWithin(j.Settings)}).check(ctx, w), w.checkLabels(ctx, j.Model, j.Images))
}

// task returns the job's task, if its method can take the classifier.
func (j *certifyJob) task(c classifier, d *dataset) (certify.Task, error) {
	task := certify.Task{Settings: j.Settings, Model: c.model, Units: d.units(nil), VerdictsOnly: j.Verdicts, Seed: j.Seed, BatchSize: j.BatchSize}
	task.Classifier = c.script
	return task, fault.In(c.path, task.Validate())
}

func (j *certifyJob) run(ctx context.Context, w *worker, label, _ string) (out result, err error) {
	d, images, err := w.images(ctx, j.Images)
	if err != nil {
		return out, err
	}
	c, err := w.classifier(ctx, j.Model, d)
	if err := cmp.Or(err, d.measureFor(ctx, attackWithin(j.Settings))); err != nil {
		return out, err
	}
	task, err := j.task(c, d)
	if err != nil {
		return out, err
	}
	bound, noBound, err := j.errorBound(ctx, w, d)
	if err != nil {
		return out, err
	} else if noBound != "" && j.Model.Job == "" { // Certifying a user's model can take hours, and may be wanted only for the bound.
		progress.Printf(ctx, "%s will have no bound on its true robust error: %s", c.path, noBound)
	}
	task.Name = label
	proven, err := task.Run(ctx, w.session, images)
	if fault.Is(err) {
		return out, fault.In(c.path, err)
	} else if err != nil {
		return out, err
	}
	found := &Certified{Result: *proven, NoBound: noBound, Preprocessing: d.Preprocessing}
	if noBound == "" {
		found.ErrorBound = new(bound(*proven))
	}
	if j.Attacked {
		found.Broken, err = j.attack(ctx, w, task, images, proven.Proven)
	}
	if j.Verdicts {
		found.Margins, found.Radii = nil, nil
	}
	return result{Images: proven.N, Eps: &proven.Eps, Precision: FP32, Certified: found}, err
}

// attack counts the images that PGD breaks, none of which may be certified.
func (j *certifyJob) attack(ctx context.Context, w *worker, task certify.Task, images *data.Images, proven []bool) (*int, error) {
	pgd, err := attackWithin(j.Settings).Build(task.Units)
	if err != nil {
		return nil, err
	}
	w.session.Seed(j.Seed)
	out, err := eval.Pass{Name: task.Name + ", attacking", Model: task.Model.Freeze(torch.Float32), Attack: pgd}.Run(ctx, w.session, images)
	if err != nil {
		return nil, err
	}
	broken := 0
	for i, margin := range out.LeastMargins {
		if margin <= 0 && proven[i] {
			return nil, fmt.Errorf("an attack broke image %d, which %s had certified; this is a fault of advgap's, so please report it", i, j.Method)
		} else if margin <= 0 {
			broken++
		}
	}
	return &broken, nil
}

func (j *certifyJob) cost(c *stopwatch) Cost {
	model := c.model(j.Model, j.Images)
	perImage := c.once(model, j.Settings, func(opened classifier, d *dataset) (float64, error) {
		task, err := j.task(opened, d)
		images := c.sample(j.Images, 16)
		if err := cmp.Or(err, c.err); err != nil {
			return 0, err
		}
		took, err := seconds(c.onGPU, func() error { _, err := task.Run(c.ctx, c.worker.session, images); return err })
		return took / float64(images.Len()), err
	})
	if j.Attacked {
		perImage += c.pass(model, attackWithin(j.Settings), torch.Float32)
	}
	return Cost{float64(c.count(j.Images)) * perImage, bytesAJob}
}
