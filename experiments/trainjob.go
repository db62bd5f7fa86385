package experiments

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/experiments/internal/tensorboard"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// A trainJob trains one network, given by exactly one of Spec, Declared and Start.
type trainJob struct {
	Spec          *models.Spec         `json:"network,omitempty"`
	Declared      *models.Architecture `json:"declared,omitempty"`
	Start         *modelRef            `json:"start,omitempty"`
	NewHead       bool                 `json:"new_head,omitempty"`
	Normalization models.Normalization `json:"normalization,omitzero"`

	Images     source  `json:"images"`
	Extra      string  `json:"extra,omitempty"` // a name, or a key of the plan's files
	Validation *source `json:"validation,omitempty"`
	KeepBest   bool    `json:"keep_best,omitempty"` // the early-stopped model is the model, not a second file

	Recipe     train.Settings   `json:"training"`
	Attack     attacks.Settings `json:"attack"`
	Beta       Beta             `json:"beta"`
	ClipKernel bool             `json:"clip_kernel,omitempty"`
	Clipping   int              `json:"clipping_version,omitempty"`
	Exported   int              `json:"exported_version,omitempty"`
	Seed       int              `json:"seed"`
	Precision  Precision        `json:"precision"`

	Posterior *posterior `json:"posterior,omitempty"` // around Start

	// WatchPhi is the convention in which Φ is measured after each epoch. That changes no weight, so it is no part of the job's identity.
	WatchPhi bounds.Convention `json:"watch_phi,omitempty"`
	// Watch has test images scored as the run goes, and at its end. Nothing is chosen by them, so it is no part either.
	Watch bool `json:"watch,omitempty"`
	// TrackPhi is WatchPhi in a job of format version 1, whose identity it is part of.
	TrackPhi bounds.Convention `json:"track_phi,omitempty"`
}

type posterior struct {
	Sigma  float64 `json:"sigma"`
	Unseen source  `json:"unseen"` // the images that the bound will be measured on
}

// newTrainJob returns the job for a resolved network, without images.
func newTrainJob(n Network, outside files) (job trainJob, err error) {
	job = trainJob{Normalization: n.Normalization, Recipe: *n.Training, Attack: n.Attacks[0], NewHead: n.NewHead}
	if n.ExtraData != "" {
		if job.Extra, err = outside.add(n.ExtraData, data.Fingerprint); err != nil {
			return job, fault.In("`extra_data`", err)
		}
	}
	switch {
	case n.Start != "":
		job.Start = &modelRef{Reading: n.Reading}
		job.Start.File, err = outside.add(n.Start, modelDigest)
	case isDeclaration(n.Arch):
		job.Declared = &models.Architecture{}
		*job.Declared, err = models.ReadArchitecture(n.Arch)
	default:
		job.Spec = &n.Spec
	}
	return job, err
}

func (j *trainJob) inputs() ([]modelRef, []source) {
	if j.Posterior != nil {
		return []modelRef{*j.Start}, []source{j.Images, j.Posterior.Unseen}
	}
	if j.Validation != nil {
		return nil, []source{j.Images, *j.Validation}
	}
	return nil, []source{j.Images}
}

func (j *trainJob) versions() string {
	versions := j.Attack.Versions() + j.Recipe.Versions()
	if j.Extra != "" {
		versions += "extra_data 2;" // Held-out images are left out of it.
	}
	return versions
}

func (j *trainJob) check(ctx context.Context, w *worker) error {
	if j.Attack.TargetClass == attacks.DataTarget {
		return fault.Newf("training cannot aim at the data's target classes; set `target_class` to a number, random or least-likely")
	}
	d, err := w.dataset(ctx, j.Images.dataRef)
	if err != nil || j.Posterior != nil { // Its prior's job checks the rest.
		return err
	}
	var a models.Architecture
	if j.Start == nil {
		a, _, err = j.declare(ctx, d)
	} else if start, err := j.start(ctx, w, d); err != nil {
		return err
	} else {
		a = start.Architecture
	}
	if err == nil && j.Start != nil && !j.NewHead {
		err = w.checkModel(ctx, *j.Start, d, d.Train)
	}
	if err == nil && j.Recipe.Certified() {
		err = fault.In("the objective ibp", certify.Check(a))
	}
	if err == nil {
		_, err = j.Recipe.FrozenIn(a)
	}
	if err == nil {
		_, err = j.extraData(ctx, w, d)
	}
	if err == nil {
		_, err = d.tryAttack(ctx, j.Attack)
	}
	return cmp.Or(err, j.Recipe.ValidateWith(j.Attack))
}

func (j *trainJob) usesBFloat16(on torch.Device) bool {
	return j.Precision == BF16 || j.Precision == AutoPrecision && on.HasBFloat16() && !j.Recipe.Certified()
}

func (j *trainJob) task(ctx context.Context, w *worker) (task train.Task, err error) {
	task = train.Task{
		Settings: j.recipe(), Attack: j.Attack, Beta: float64(j.Beta), ClipKernel: j.ClipKernel, Seed: j.Seed,
		BFloat16: j.usesBFloat16(w.session.Device()),
		Measure:  measurePhi(cmp.Or(j.WatchPhi, j.TrackPhi)),
	}
	var d *dataset
	if d, task.Images, err = w.images(ctx, j.Images); err != nil {
		return task, err
	}
	if j.Validation != nil {
		if _, task.Validation, err = w.images(ctx, *j.Validation); err != nil {
			return task, err
		}
	}
	if task.Extra, err = j.extraImages(ctx, w, d); err != nil {
		return task, err
	}
	if j.Watch {
		task.Watched = watched(d.Test, task.Images.Len())
	}
	if j.Posterior != nil {
		_, unseen, err := d.positions(j.Posterior.Unseen)
		if err != nil {
			return task, err
		}
		task.Posterior = &train.Posterior{Sigma: j.Posterior.Sigma, Images: len(unseen)}
	}
	if task.Model, err = j.start(ctx, w, d); err != nil {
		return task, err
	}
	task.Model = task.Model.WithoutSoftmax() // The loss takes logits.
	classes := task.Model.Architecture.Classes()
	if len(d.Classes) == classes { // A start keeps its own names where the data lacks its last classes.
		task.Model.Classes = d.Classes
	}
	task.Model.Resize = j.Images.Resize > 0 && j.Images.Resizing == data.Resizing{}
	if task.Model.Preprocessing = d.Preprocessing; task.Model.Resize {
		task.Model.Preprocessing = data.Preprocessing{}
	}
	err = d.measureFor(ctx, j.Attack)
	task.Units = d.units(nil)
	task.Units.Classes = classes
	return task, err
}

func (j *trainJob) run(ctx context.Context, w *worker, label, dir string) (result, error) {
	task, err := j.task(ctx, w)
	if err != nil {
		return result{}, err
	}
	task.Name, task.StateFile, task.Verify = label, filepath.Join(dir, stateFile), w.unchanged
	task.Log = func(record train.Record) error {
		return cmp.Or(engine.Write(filepath.Join(dir, historyFile), record), tensorboard.Write(filepath.Join(dir, tensorboard.File), record.History))
	}
	if err := j.takeOver(w.store, dir); err != nil {
		return result{}, err
	}
	trained, err := task.Run(ctx, w.session)
	if err == nil { // a kill may have come between the last epoch's state and its history
		err = task.Log(trained.Record)
	}
	if err != nil {
		return result{}, err
	}
	out := result{Training: &trained.Record, Images: task.Images.Len(), Eps: pixels(j.Attack, task.Units), Precision: FP32}
	if task.BFloat16 {
		out.Precision = BF16
	}
	record, err := j.record(ctx, w, task)
	if err == nil {
		err = j.save(ctx, w, dir, task, trained, record, out)
	}
	if err != nil {
		return out, err
	}
	kept := trained.Final
	if task.Units.Generator = trained.Generator; j.KeepBest {
		kept = trained.EarlyStopped
	}
	out.Test, err = j.scoreTest(ctx, w, task, kept, record)
	return out, err
}

// pixels is an attack's ε in pixel units, if it has one.
func pixels(attack attacks.Settings, units attacks.Units) *float64 {
	if attack.Eps == nil {
		return nil
	}
	eps, _ := attack.Eps.Pixels(units) // building the attack has checked it
	return &eps
}
