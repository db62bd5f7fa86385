package jobs

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/models"
)

// Check opens the data and the outside models of some jobs, so that a user's mistakes show before any work starts.
func (w *Worker) Check(ctx context.Context, jobs []*Job) error {
	var notes, warnings []string // They are held back, so that a refusal stays one line.
	w.plan(jobs)
	for _, j := range jobs {
		m := j.Settings.manifest()
		d, err := w.Dataset(ctx, m.images[0].DataRef)
		if err != nil {
			return err
		}
		for _, src := range m.images {
			err = cmp.Or(err, w.Once(func() error {
				ownNotes, ownWarnings, err := w.CheckSource(ctx, src)
				notes, warnings = lists.AddNew(notes, ownNotes...), append(warnings, ownWarnings...)
				return err
			}, "source", src.ExamplesOf("")))
		}
		for _, model := range m.models {
			if split := d.Split(m.images[0].Part); model.Job == "" && split != nil {
				err = cmp.Or(err, w.Once(func() error { return w.CheckModel(ctx, model, d, split) }, "model", model, m.images[0].DataRef))
			}
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if err := w.Session.Scope(func() error { return j.Settings.check(ctx, w) }); err != nil {
			return err
		}
	}
	for _, note := range notes {
		progress.Printf(ctx, "%s", note)
	}
	w.Warn(ctx, warnings...)
	return nil
}

func (w *Worker) plan(jobs []*Job) {
	w.planned = map[string]*Job{}
	for _, j := range jobs {
		w.planned[j.ID] = j
	}
}

// trainingOf returns the planned training whose network a job's model has, or nil.
func (w *Worker) trainingOf(ref inputs.ModelRef) *Train {
	j := w.planned[ref.Job]
	if j == nil {
		return nil
	} else if from := j.Settings.manifest().models; from != nil {
		return w.trainingOf(from[0])
	}
	training, _ := j.Settings.Work.(*Train) // The network of a PythonTrain is not known before it has run.
	return training
}

// tryModel calls try, once for a question, on a model or on its untrained network if a planned job is yet to train it.
func (w *Worker) tryModel(ctx context.Context, ref inputs.ModelRef, d *inputs.Dataset, question any, try func(inputs.Model) error) error {
	return w.Once(func() error {
		if ref.Job != "" && w.trainingOf(ref) == nil {
			return nil
		}
		m, err := w.untrained(ctx, ref, d)
		if err != nil {
			return err
		}
		return try(m)
	}, "try", ref, question)
}

// untrained opens an outside model, or the network with which a planned job will start.
func (w *Worker) untrained(ctx context.Context, ref inputs.ModelRef, d *inputs.Dataset) (inputs.Model, error) {
	if ref.Job == "" {
		return w.Model(ctx, ref, d)
	}
	training := w.trainingOf(ref)
	m, err := training.start(ctx, w, d)
	if err != nil {
		return m, err
	}
	m.Network = m.Network.With(nil)
	if m.Network.Samples = nil; training.Recipe.Samples() > 0 && !ref.EarlyStop {
		m.Network.Samples = []models.Weights{m.Network.Weights}
	}
	return m, nil
}

// checkAttack refuses an attack that cannot be made on some images.
func (w *Worker) checkAttack(ctx context.Context, src inputs.Source, attack attacks.Settings, batchSize int) (*inputs.Dataset, attacks.Attack, error) {
	d, err := w.Dataset(ctx, src.DataRef)
	if err != nil || attack.IsNone() {
		return d, nil, err
	}
	split, positions, err := d.Positions(src)
	if slices.Contains(strings.Split(attack.Name, "+"), "admix") && (batchSize == 1 || len(positions) == 1) {
		err = fault.Newf("admix mixes in other images of the batch, and a batch of one has none; take more images, or a larger `batch_size`")
	}
	if err := cmp.Or(err, d.CheckTargets(split, attack, math.MaxInt)); err != nil {
		return d, nil, err
	}
	built, err := d.TryAttack(ctx, attack)
	return d, built, err
}
