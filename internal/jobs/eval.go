package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/examples"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

func init() { register[*Eval]("eval", 2) }

// An Eval shows images to a model, under an attack on that model or none.
// A target is scored by an Eval whose images are another job's adversarial examples.
type Eval struct {
	Model     inputs.ModelRef   `json:"model"`
	Ensemble  []inputs.ModelRef `json:"ensemble,omitempty"` // further models, whose logits are averaged with Model's
	Images    inputs.Source     `json:"images"`
	OwnImages bool              `json:"own_images,omitempty"` // Images gives way to the outside model's own training images
	Attack    attacks.Settings  `json:"attack,omitzero"`
	Seed      int               `json:"seed,omitempty"`
	Keep      bool              `json:"keep,omitempty"` // the attacked images
	BatchSize int               `json:"batch_size,omitempty"`
	Precision Precision         `json:"precision,omitempty"`

	Substitute *inputs.ModelRef `json:"substitute,omitempty"` // that gives the attack its gradients
	Checks     bool             `json:"checks,omitempty"`     // for masked gradients, after the attack
}

// members lists the models whose logits are averaged.
func (j *Eval) members() []inputs.ModelRef { return append([]inputs.ModelRef{j.Model}, j.Ensemble...) }

func (j *Eval) manifest() manifest {
	m := manifest{models: j.members(), images: []inputs.Source{j.Images}, attack: &j.Attack,
		versions: j.Attack.Versions()}
	if j.Substitute != nil {
		m.models = append(m.models, *j.Substitute)
	}
	if j.Keep {
		m.writes = []string{examples.File}
	}
	return m
}

func (j *Eval) check(ctx context.Context, w *Worker) error {
	d, attack, err := w.checkAttack(ctx, j.Images, j.Attack, j.BatchSize)
	for _, ref := range j.manifest().models {
		if ref.File != "" && attack != nil && err == nil {
			err = w.tryModel(ctx, ref, d, j, func(m inputs.Model) error { return j.checkAccess(m, ref) })
		}
		if j.Precision == BF16 {
			err = cmp.Or(err, w.Need(ref, checkpoint.Graph, "`precision` bf16"))
		}
	}
	if err != nil {
		return err
	} else if IsGame(j.Attack) && j.Model.Job == "" {
		_, err := w.generator(j.Model)
		return err
	} else if _, needsGraph := attacks.Inside(attack, nil); needsGraph == nil {
		return nil
	}
	return w.tryModel(ctx, *cmp.Or(j.Substitute, &j.Model), d, j.Attack, func(m inputs.Model) error {
		_, _, err := m.Expose(torch.Float32, attack)
		return err
	})
}

// checkAccess refuses a model that does not give what the attack needs.
func (j *Eval) checkAccess(m inputs.Model, ref inputs.ModelRef) error {
	work := "the attack " + j.Attack.Label()
	switch {
	case j.Substitute != nil && ref == *j.Substitute:
		return fault.In(m.Path, m.Need(checkpoint.Gradients, "a substitute"))
	case j.Attack.NeedsScores() && m.Access < checkpoint.Scores:
		return fault.Newf("%s: %w; take auto, rays or hsja", m.Path, m.Need(checkpoint.Scores, work))
	case j.Attack.NeedsGradients() && m.Access < checkpoint.Gradients && j.Substitute == nil:
		return fault.Newf("%s: %w; take auto, or give eval a differentiable `substitute`", m.Path,
			m.Need(checkpoint.Gradients, work))
	}
	return nil
}

func (j *Eval) cost(c *Clock) Cost {
	n, seconds, bytes := c.count(j.Images), 0.0, bytesAnImage
	if images := c.dataset(j.Images).Split(j.Images.Part); j.Keep {
		bytes += 4*images.Shape.Size() + images.First(1).Bytes() // attacked, and clean
	}
	for _, ref := range j.manifest().models {
		seconds += c.pass(subject{ref, j.Images}, j.Attack, torch.Float32)
	}
	return Cost{float64(n) * seconds, int64(bytesAJob + n*bytes)}
}

func (j *Eval) run(ctx context.Context, w *Worker, job *Job, _ string) (out Result, err error) {
	src, known := j.Images, true
	if j.OwnImages {
		if src, known, err = w.TrainingImages(ctx, j.Model, src); err != nil {
			return out, err
		}
	}
	d, images, err := w.images(ctx, src)
	if err != nil {
		return out, err
	}
	path := w.Files.Locate(j.Model.File)
	if !known {
		w.WarnOfInput(ctx, path, d.NoGap())
		return out, nil
	}
	out, attacked, err := j.measure(ctx, w, job.Label, d, images)
	switch isClean := src.Examples == "" || src.Clean; {
	case err != nil:
		return out, err
	case !j.Attack.IsNone():
		out.Weaknesses = j.weaknesses(d)
		w.Warn(ctx, inputs.About(job.Label, append(out.Outcome.Warnings(), out.Weaknesses...))...)
	case isClean && j.Model.Job == "" && len(j.Ensemble) == 0:
		if err = w.RefuseLabels(ctx, d, path, out.Outcome); err == nil {
			w.Warn(ctx, inputs.About(path, out.Outcome.CleanWarnings())...)
		}
	}
	if err == nil && j.Model.Job != "" {
		err = w.WarnOfDuplicates(ctx, j.Model, d, src)
	}
	if err == nil && j.Keep {
		err = w.Examples.Put(ctx, job.ID, examples.Set{Clean: images, Attacked: attacked})
	}
	return out, err
}

// measure makes the job's pass over some images. It returns the attacked ones, if the job keeps them.
func (j *Eval) measure(ctx context.Context, w *Worker, label string, d *inputs.Dataset, images *data.Images) (out Result, attacked *data.Images, _ error) {
	out = Result{Images: images.Len(), Precision: FP32, Classes: d.Classes, Preprocessing: d.Preprocessing}
	precision := torch.Float32
	if j.Precision == BF16 {
		precision, out.Precision = torch.BFloat16, BF16
	}
	if err := d.MeasureFor(ctx, j.Attack); err != nil {
		return out, nil, err
	}
	pass := eval.Pass{Name: label, BatchSize: j.BatchSize}
	units, err := j.open(ctx, w, d, precision, &pass)
	if err := cmp.Or(err, d.CheckTargets(images, j.Attack, units.Classes)); err != nil {
		return out, nil, err
	}
	out.Eps, attacked = pixels(j.Attack, units), images
	run := func() (*eval.Outcome, error) {
		if recording := new(examples.Recording); j.Keep && !j.Attack.IsNone() {
			pass.Save = recording.Add
			defer func() { attacked = recording.Images(images) }()
		}
		w.Session.Seed(j.Seed)
		return pass.Run(ctx, w.Session, images)
	}
	if out.Outcome, err = run(); err == nil && out.Outcome.Wavers {
		progress.Printf(ctx, "%s: the model gives other labels when it is asked again, so it is measured anew as a random one", label)
		pass.Defence.Draws = j.Attack.Draws()
		out.Outcome, err = run()
	}
	if err == nil && j.Checks {
		out.Checks, err = eval.Checker{Pass: pass, Settings: j.Attack, Units: units}.Run(ctx, w.Session, images,
			out.Outcome)
	}
	return out, attacked, err
}

// open gives a pass the job's models as one classifier, and its attack. It returns the units of that attack.
func (j *Eval) open(ctx context.Context, w *Worker, d *inputs.Dataset, precision torch.DType, pass *eval.Pass) (units attacks.Units, _ error) {
	refs := j.members()
	members := make([]attacks.Classifier, len(refs))
	for i, ref := range refs {
		m, err := w.Model(ctx, ref, d)
		switch {
		case err != nil:
			return units, err
		case i == 0:
			units = d.Units(m.Std())
			if units.Classes = m.Outputs; IsGame(j.Attack) {
				if units.Generator, err = w.generator(ref); err != nil {
					return units, err
				}
			}
			if pass.Attack, err = j.Attack.Build(units); err != nil {
				return units, err
			}
		case IsGame(j.Attack):
			return units, fault.Newf("the attack game uses one model's generator, so it takes no ensemble")
		case m.Outputs != units.Classes:
			return units, fault.Newf("%s has %d classes, and the models before it %d; an ensemble needs the same classes", m.Path, m.Outputs, units.Classes)
		case j.Attack.Takes("lambda") && !slices.Equal(units.Std, m.Std()):
			return units, fault.Newf("the attack lambda works in a model's normalised units, and %s has other units than the models before it", m.Path)
		}
		if j.Substitute != nil { // An attack works inside the network that gives its gradients.
			members[i], _, err = m.Expose(precision, nil)
		} else {
			members[i], pass.Attack, err = m.Expose(precision, pass.Attack)
		}
		if err != nil {
			return units, err
		}
		own := m.Defence(j.Attack)
		if len(refs) == 1 && precision == torch.Float32 && j.Attack.IsSuite() {
			own.Prove = m.Prover(ctx)
		}
		if i > 0 { // One member's straight-through form is not the ensemble's.
			own.StraightThrough, own.Draws = nil, max(own.Draws, pass.Defence.Draws)
			own.NoGradients, own.NoScores = own.NoGradients || pass.Defence.NoGradients, own.NoScores ||
				pass.Defence.NoScores
		}
		pass.Defence, pass.Smooth = own, m.IsSmooth() && (i == 0 || pass.Smooth)
	}
	if pass.Model = attacks.Ensemble(members[0], members[1:]...); j.Substitute == nil {
		return units, nil
	}
	return units, j.openSubstitute(ctx, w, d, units.Classes, pass)
}

func (j *Eval) openSubstitute(ctx context.Context, w *Worker, d *inputs.Dataset, classes int, pass *eval.Pass) error {
	m, err := w.Model(ctx, *j.Substitute, d)
	if err != nil {
		return err
	} else if m.Outputs != classes && !pass.Defence.NoScores {
		return fault.Newf("the substitute %s has %d classes, and the model %d; they need the same classes", m.Path,
			m.Outputs, classes)
	}
	f, attack, err := m.Expose(torch.Float32, pass.Attack)
	// Its gradients are not meant to explain the model's outputs.
	pass.Attack, pass.Defence.Substitute, pass.Smooth = attack, attacks.Logits(f), true
	return err
}

func (j *Eval) weaknesses(d *inputs.Dataset) (warnings []string) {
	a := j.Attack
	if eps := pixels(a, d.Units(nil)); a.StepSize != nil && eps != nil {
		step, _ := a.StepSize.Pixels(d.Units(nil)) // The attack has been built with it.
		if reach := step * float64(a.Steps); reach < 0.99**eps {
			warnings = append(warnings, fmt.Sprintf("%d × the step size is %.4g, short of eps, %.4g, "+
				"so the attack leaves part of its budget unused; take more or larger steps", a.Steps, reach, *eps))
		}
	}
	return warnings
}
