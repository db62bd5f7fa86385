package experiments

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

// An evalJob shows images to a model, under an attack on that model or none.
// A target is scored by a job whose images are another job's examples.
type evalJob struct {
	Model     modelRef         `json:"model"`
	Ensemble  []modelRef       `json:"ensemble,omitempty"` // further models, whose logits are averaged with Model's
	Images    source           `json:"images"`
	OwnImages bool             `json:"own_images,omitempty"` // Images gives way to the outside model's own training images
	Attack    attacks.Settings `json:"attack,omitzero"`
	Seed      int              `json:"seed,omitempty"`
	Keep      bool             `json:"keep,omitempty"` // the attacked images
	BatchSize int              `json:"batch_size,omitempty"`
	Precision Precision        `json:"precision,omitempty"`
}

func (j *evalJob) inputs() ([]modelRef, []source) { return j.models(), []source{j.Images} }

func (j *evalJob) models() []modelRef { return append([]modelRef{j.Model}, j.Ensemble...) }

func (j *evalJob) versions() string { return j.Attack.Versions() }

func (j *evalJob) check(ctx context.Context, w *worker) error {
	d, err := w.dataset(ctx, j.Images.dataRef)
	if err != nil {
		return err
	}
	split, positions, err := d.positions(j.Images)
	if slices.Contains(strings.Split(j.Attack.Name, "+"), "admix") && (j.BatchSize == 1 || len(positions) == 1) {
		err = fault.Newf("admix mixes in other images of the batch, and a batch of one has none; take more images, or a larger `batch_size`")
	}
	if err = cmp.Or(err, d.checkTargets(split, j.Attack, math.MaxInt)); err == nil {
		_, err = d.tryAttack(ctx, j.Attack)
	}
	return err
}

func (j *evalJob) run(ctx context.Context, w *worker, label, dir string) (result, error) {
	src, known, err := j.Images, true, error(nil)
	if j.OwnImages {
		if src, known, err = w.trainingImages(ctx, j.Model, src); err != nil {
			return result{}, err
		}
	}
	d, images, err := w.images(ctx, src)
	if err != nil {
		return result{}, err
	}
	path := w.files.locate(j.Model.File)
	if !known {
		w.warnOfInput(ctx, path, d.noGap())
		return result{}, nil
	}
	out, err := j.measure(ctx, w, label, d, images)
	if err == nil && j.Model.Job == "" && j.Ensemble == nil && j.Attack.IsNone() && j.Images.Examples == "" {
		if err = w.refuseLabels(ctx, d, path, out.Outcome); err == nil {
			w.warnOf(ctx, path, out.Outcome.CleanWarnings()...)
		}
	}
	if err == nil && j.Model.Job != "" {
		err = w.warnOfDuplicates(ctx, j.Model, d, src)
	}
	if err == nil && !j.Attack.IsNone() {
		out.Weaknesses = j.weaknesses(d)
		w.warnOf(ctx, label, append(out.Outcome.Warnings(), out.Weaknesses...)...)
	}
	if err == nil && j.Keep {
		err = writeExamples(ctx, filepath.Join(dir, examplesFile), images, out.Outcome.Examples)
	}
	return out, err
}

// measure is the job on images that are at hand.
func (j *evalJob) measure(ctx context.Context, w *worker, label string, d *dataset, images *data.Images) (out result, err error) {
	out = result{Images: images.Len(), Precision: FP32, Classes: d.Classes, Preprocessing: d.Preprocessing}
	precision := torch.Float32
	if j.Precision == BF16 {
		precision, out.Precision = torch.BFloat16, BF16
	}
	if err := d.measureFor(ctx, j.Attack); err != nil {
		return out, err
	}
	err = w.session.Scope(func() error {
		pass := eval.Pass{Name: label, BatchSize: j.BatchSize}
		units, err := j.open(ctx, w, d, precision, &pass)
		if err != nil {
			return err
		}
		if err := d.checkTargets(images, j.Attack, units.Classes); err != nil {
			return err
		}
		var examples recording
		if j.Keep {
			pass.Save = examples.add
		}
		w.session.Seed(j.Seed)
		out.Eps = pixels(j.Attack, units)
		if out.Outcome, err = pass.Run(ctx, w.session, images); j.Keep {
			out.Outcome.Examples = examples.images(images)
		}
		return err
	})
	return out, err
}

// open gives a pass the job's models as one classifier, and its attack. It returns the units of that attack.
func (j *evalJob) open(ctx context.Context, w *worker, d *dataset, precision torch.DType, pass *eval.Pass) (units attacks.Units, _ error) {
	members := make([]attacks.Classifier, len(j.models()))
	for i, ref := range j.models() {
		c, err := w.classifier(ctx, ref, d)
		switch {
		case err != nil:
			return units, err
		case c.script != nil && precision != torch.Float32:
			return units, fault.Newf("%s is TorchScript, which runs in the precision that it was saved in; leave `precision` out", c.path)
		case i == 0:
			units = d.units(c.std())
			if units.Classes = c.classes; isGame(j.Attack) {
				if units.Generator, err = w.generator(c); err != nil {
					return units, err
				}
			}
			if pass.Attack, err = j.Attack.Build(units); err != nil {
				return units, err
			}
		case isGame(j.Attack):
			return units, fault.Newf("the attack game uses one model's generator, so it takes no ensemble")
		case c.classes != units.Classes:
			return units, fault.Newf("%s has %d classes, and the models before it %d; an ensemble needs the same classes", c.path, c.classes, units.Classes)
		case j.Attack.Takes("lambda") && !slices.Equal(units.Std, c.std()):
			return units, fault.Newf("the attack lambda works in a model's normalised units, and %s has other units than the models before it", c.path)
		}
		if members[i], pass.Attack, err = c.expose(precision, pass.Attack); err != nil {
			return units, err
		}
	}
	pass.Model = attacks.Ensemble(members[0], members[1:]...)
	return units, nil
}

// weaknesses gives the settings that make the attack weaker than its budget suggests, as a published protocol may do on purpose.
func (j *evalJob) weaknesses(d *dataset) (warnings []string) {
	a := j.Attack
	if eps := pixels(a, d.units(nil)); a.StepSize != nil && eps != nil {
		step, _ := a.StepSize.Pixels(d.units(nil)) // The attack has been built with it.
		if reach := step * float64(a.Steps); reach < 0.99**eps {
			warnings = append(warnings, fmt.Sprintf("%d × the step size is %.4g, short of eps, %.4g, "+
				"so the attack leaves part of its budget unused; take more or larger steps", a.Steps, reach, *eps))
		}
	}
	return warnings
}
