package jobs

import (
	"cmp"
	"context"
	"fmt"

	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

func init() { register[*Certify]("certify", 4) }

// Certified is what was proven of a model on some images, and the bound on its true robust error that follows.
type Certified struct {
	certify.Result
	ErrorBound *float64 `json:"error_bound"`        // holds with probability 1 − δ; nil if an assumption fails
	NoBound    string   `json:"no_bound,omitempty"` // which one

	Preprocessing data.Preprocessing `json:"preprocessing,omitzero"`
}

// A Certify proves images robust for a model, and bounds its true robust error.
type Certify struct {
	certify.Settings
	Model     inputs.ModelRef `json:"model"`
	Images    inputs.Source   `json:"images"`
	Seed      int             `json:"seed,omitempty"`
	BatchSize int             `json:"batch_size,omitempty"`

	Unseen   bool `json:"unseen,omitempty"`   // the images are training images that the plan has kept from the model
	Verdicts bool `json:"verdicts,omitempty"` // are all that is kept of each image
	Attacked bool `json:"attacked,omitempty"` // PGD is run on the same images
}

func (j *Certify) manifest() manifest {
	return manifest{models: []inputs.ModelRef{j.Model}, images: []inputs.Source{j.Images}}
}

func (j *Certify) check(ctx context.Context, w *Worker) error {
	d, _, err := w.checkAttack(ctx, j.Images, AttackWithin(j.Settings), 0)
	if err := cmp.Or(err, w.CheckLabels(ctx, j.Model, j.Images)); err != nil {
		return err
	}
	if j.forPACBayes() {
		if repeated, err := w.Repeated(ctx, j.Images); err != nil {
			return err
		} else if inputs.Overlaps(repeated) {
			return fault.Newf("%s: %d of %d training images have an exact copy, and `pac_bayes` needs a random sample; "+
				"remove the copies", d.Path, inputs.CountTrue(repeated), len(repeated))
		}
	}
	return w.tryModel(ctx, j.Model, d, j.Method, func(m inputs.Model) error {
		_, err := j.task(m, d)
		return err
	})
}

// forPACBayes reports whether a study certifies training images, which it does only for that bound and the prior's.
func (j *Certify) forPACBayes() bool { return j.Verdicts && j.Images.Part.Split() == inputs.TrainPart }

// task returns the job's task, if its method can take the model.
func (j *Certify) task(m inputs.Model, d *inputs.Dataset) (certify.Task, error) {
	task := certify.Task{Settings: j.Settings, Model: m.Network, Units: d.Units(nil), VerdictsOnly: j.Verdicts, Seed: j.Seed, BatchSize: j.BatchSize}
	if m.Access < checkpoint.Graph {
		task.Classifier, _ = m.Function(torch.Float32)
		// No probe can show that a function never mixes a batch's images, or never makes one rare draw for them all.
		task.BatchSize = cmp.Or(j.BatchSize, 1)
	}
	if m.Random && j.Method != certify.Smooth {
		return task, fault.Newf("%s is random, so only `method` smooth can certify it", m.Path)
	} else if m.Random { // A batch may share one draw, and the certificate counts on independent ones.
		task.BatchSize = 1
	}
	if err := m.Need(checkpoint.Graph, "the method "+string(j.Method)); err != nil && j.Method != certify.Smooth {
		return task, fault.In(m.Path, err)
	}
	return task, fault.In(m.Path, task.Validate())
}

// passesACertificate is roughly the forward passes that certifying an image costs.
const passesACertificate = 50

// shareOfTimeout is a guess at what branch and bound takes for an image, since timing it would take as long as doing it.
const shareOfTimeout = 0.1

func (j *Certify) cost(c *Clock) Cost {
	s := subject{j.Model, j.Images}
	perImage := c.once(s, j.Settings, passesACertificate, func(m inputs.Model, d *inputs.Dataset) (float64, error) {
		task, err := j.task(m, d)
		if err != nil {
			return 0, err
		}
		switch {
		case j.Radius:
			return j.Timeout, nil
		case j.Method == certify.Complete:
			return j.Timeout * shareOfTimeout, nil
		case j.Method == certify.AlphaCROWN:
			return c.certificate(task, j.Images, 1)
		}
		return c.certificate(task, j.Images, 16)
	})
	if j.Attacked {
		perImage += c.pass(s, AttackWithin(j.Settings), torch.Float32)
	}
	return Cost{float64(c.count(j.Images)) * perImage, bytesAJob}
}

func (j *Certify) run(ctx context.Context, w *Worker, job *Job, _ string) (out Result, err error) {
	d, images, err := w.Images(ctx, j.Images)
	if err != nil {
		return out, err
	}
	m, err := w.Model(ctx, j.Model, d)
	if err := cmp.Or(err, d.MeasureFor(ctx, AttackWithin(j.Settings))); err != nil {
		return out, err
	}
	task, err := j.task(m, d)
	if err != nil {
		return out, err
	}
	repeated, err := w.Repeated(ctx, j.Images)
	if err != nil {
		return out, err
	}
	bound, noBound, err := j.errorBound(ctx, w, d, repeated)
	if err != nil {
		return out, err
	} else if noBound != "" && j.Model.Job == "" { // Certifying a user's model can take hours, and may be wanted only for the bound.
		progress.Printf(ctx, "%s will have no bound on its true robust error: %s", m.Path, noBound)
	}
	task.Name = job.Label
	proven, err := task.Run(ctx, w.Session, images)
	if fault.Is(err) {
		return out, fault.In(m.Path, err)
	} else if err != nil {
		return out, err
	}
	found := &Certified{Result: *proven, NoBound: noBound, Preprocessing: d.Preprocessing}
	if j.forPACBayes() {
		found.Result = proven.Without(repeated)
	}
	if noBound == "" {
		found.ErrorBound = new(bound(proven.Without(repeated)))
	}
	if j.Attacked {
		err = j.attack(ctx, w, task, images, &found.Result)
	}
	if j.Verdicts {
		found.Margins, found.Radii = nil, nil
	}
	return Result{Images: proven.N, Eps: &proven.Eps, Precision: FP32, Certified: found}, err
}

// attack counts the images that PGD breaks, none of which may be certified.
func (j *Certify) attack(ctx context.Context, w *Worker, task certify.Task, images *data.Images, found *certify.Result) error {
	pgd, err := AttackWithin(j.Settings).Build(task.Units)
	if err != nil {
		return err
	}
	w.Session.Seed(j.Seed)
	out, err := eval.Pass{Name: task.Name + ", attacking", Model: task.Model.Freeze(torch.Float32), Attack: pgd}.Run(ctx, w.Session, images)
	if err != nil {
		return err
	}
	broken := 0
	for i, margin := range out.LeastMargins {
		if margin <= 0 && found.Proven[i] {
			return fmt.Errorf("an attack broke image %d, which %s had certified; this is a fault of advgap's, so please report it", i, j.Method)
		} else if margin <= 0 {
			broken++
		}
		if margin <= 0 && found.Refuted != nil {
			found.Refuted[i] = true
		}
	}
	found.Broken = &broken
	found.CountBroken()
	return nil
}

// errorBound returns the held-out bound on the true robust error, or else the assumption of it that is known to fail.
// It returns a function, since it is known before hours of certifying whether there will be a bound.
func (j *Certify) errorBound(ctx context.Context, w *Worker, d *inputs.Dataset, repeated []bool) (bound func(certify.Result) float64, noBound string, _ error) {
	if j.Unseen {
		return func(proven certify.Result) float64 { return proven.HeldOutBound() }, "", nil
	} else if j.Images.Part.Split() == inputs.TrainPart {
		return nil, "these are training images, and the bound needs images that nothing was fitted to", nil
	}
	made, err := w.Provenance(j.Model)
	seen, unread := w.Seen(ctx, made.Seen, j.Images)
	if j.Model.EarlyStop { // Its own study has kept those validation images apart.
		made.TestStops--
	}
	switch err = cmp.Or(err, unread); {
	case err != nil:
		return nil, "", err
	case inputs.HoldsExamples(d.Path):
		return nil, "these are adversarial examples, and the bound needs a random sample of clean images", nil
	case d.Unsplit && d.Train != nil:
		return nil, d.NoPlainSample(), nil
	case inputs.Overlaps(repeated):
		return nil, "over 1% of these images have an exact copy among them, and the bound needs a random sample", nil
	case made.TestStops > 0:
		return nil, "a study stopped this model or its start early, by validation images from the test split; a study's key certify leaves those images out", nil
	case j.Images.Without != "" || inputs.Overlaps(seen) || made.SampledFrom(d.Test): // Training may have picked its images by their labels.
		return nil, fmt.Sprintf("the model was trained on images of %s, or stopped early by them, and the bound needs a random sample that nothing was fitted to; "+
			"keep one apart, in a test split or a file of its own", d.Path), nil
	}
	if made.Images > 0 && (made.Seen == nil || made.ImageSums != nil) && j.Model.File != "" && (d.Unsplit || !w.TrainedOnData(ctx, made, j.Images.DataRef)) {
		return nil, "an earlier advgap trained this model or its start, and kept too few checksums to tell that it has not seen these images; " +
			"certify it on the test split of its own data, or train it again", nil
	}
	return func(proven certify.Result) float64 {
		proven = proven.Without(seen) // The few duplicates of training images count as errors.
		return proven.HeldOutBound()
	}, "", nil
}
