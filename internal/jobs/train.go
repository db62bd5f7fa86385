package jobs

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs/internal/tensorboard"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

func init() { register[*Train]("train", 1) }

// The files of a training, besides its models.
const (
	HistoryFile   = "history.json"
	StateFile     = "state.safetensors"
	InitialFile   = "initial.safetensors"
	GeneratorFile = "generator.safetensors"
	BoardFile     = tensorboard.File
)

// A Train trains one network, given by exactly one of Spec, Declared and Start.
type Train struct {
	Spec          *models.Spec         `json:"network,omitempty"`
	Declared      *models.Architecture `json:"declared,omitempty"`
	Start         *inputs.ModelRef     `json:"start,omitempty"`
	NewHead       bool                 `json:"new_head,omitempty"`
	Normalization models.Normalization `json:"normalization,omitzero"`

	Images     inputs.Source  `json:"images"`
	Extra      string         `json:"extra,omitempty"` // a name, or a key of the plan's files
	Validation *inputs.Source `json:"validation,omitempty"`
	KeepBest   bool           `json:"keep_best,omitempty"` // the early-stopped model is the model, not a second file

	Recipe     train.Settings   `json:"training"`
	Attack     attacks.Settings `json:"attack"`
	Beta       Beta             `json:"beta"`
	ClipKernel bool             `json:"clip_kernel,omitempty"`
	Clipping   int              `json:"clipping_version,omitempty"`
	Exported   int              `json:"exported_version,omitempty"`
	Seed       int              `json:"seed"`
	Precision  Precision        `json:"precision"`

	Posterior *Posterior      `json:"posterior,omitempty"` // around Start
	DataFree  *train.DataFree `json:"data_free,omitempty"`

	// WatchPhi is the convention in which Φ is measured after each epoch. That changes no weight, so it is no part of the job's identity.
	WatchPhi bounds.Convention `json:"watch_phi,omitempty"`
	// Watch has test images scored as the run goes, and at its end. Nothing is chosen by them, so it is no part either.
	Watch bool `json:"watch,omitempty"`
}

// A Posterior is a Gaussian around a prior's weights, for the PAC-Bayes bound.
type Posterior struct {
	Sigma  float64       `json:"sigma"`
	Unseen inputs.Source `json:"unseen"` // the images that the bound will be measured on
}

func (j *Train) manifest() manifest {
	unwatched := *j
	unwatched.WatchPhi, unwatched.Watch = "", false
	m := manifest{
		start: j.Start, attack: &j.Attack, images: []inputs.Source{j.Images}, identity: &unwatched, versions: j.Attack.Versions() + j.Recipe.Versions(),
		writes: []string{inputs.ModelFile, InitialFile}, resumes: []string{StateFile, HistoryFile, BoardFile},
	}
	if j.Posterior != nil {
		m.start, m.models, m.images = nil, []inputs.ModelRef{*j.Start}, append(m.images, j.Posterior.Unseen)
	}
	if j.Validation != nil {
		if m.images = append(m.images, *j.Validation); !j.KeepBest {
			m.writes = append(m.writes, inputs.EarlyStopFile)
		}
	}
	if IsGame(j.Attack) {
		m.writes = append(m.writes, GeneratorFile)
	}
	if !j.CanLengthen() {
		m.scratch = []string{StateFile}
	}
	if j.Extra != "" {
		m.versions += "extra_data 2;" // Held-out images are left out of it.
	}
	return m
}

func (j *Train) check(ctx context.Context, w *Worker) error {
	if j.Attack.TargetClass == attacks.DataTarget {
		return fault.Newf("training cannot aim at the data's target classes; set `target_class` to a number, random or least-likely")
	}
	d, err := w.Dataset(ctx, j.Images.DataRef)
	if err != nil || j.Posterior != nil { // Its prior's job checks the rest.
		return err
	}
	if j.Recipe.Samples() > 0 && (j.KeepBest || j.DataFree != nil) {
		return fault.Newf("`lgv` keeps the weights of the last epochs, which belong to no early-stopped or drawn model; leave it out")
	}
	if j.DataFree != nil && d.Unsplit {
		return errUnsplit(d)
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
		err = w.CheckModel(ctx, *j.Start, d, d.Train)
	}
	if err == nil {
		err = j.Recipe.CheckNetwork(a)
	}
	if err == nil {
		_, err = j.Recipe.FrozenIn(a)
	}
	if err == nil {
		_, err = j.extraData(ctx, w, d)
	}
	if err == nil {
		_, err = d.TryAttack(ctx, j.Attack)
	}
	return cmp.Or(err, j.Recipe.ValidateWith(j.Attack))
}

func (j *Train) usesBFloat16(on torch.Device) bool {
	return j.Precision == BF16 || j.Precision == AutoPrecision && on.HasBFloat16() && !j.Recipe.Certified()
}

func (j *Train) task(ctx context.Context, w *Worker) (task train.Task, err error) {
	task = train.Task{
		Settings: j.recipe(), Attack: j.Attack, Beta: j.Beta.Value, ClipKernel: j.ClipKernel, Seed: j.Seed,
		BFloat16: j.usesBFloat16(w.Session.Device()),
		Measure:  measurePhi(j.WatchPhi), DataFree: j.DataFree,
	}
	if j.Beta.Percent {
		task.Beta, task.Relative, task.NewHead = j.Beta.Value/100, true, j.NewHead
	}
	var d *inputs.Dataset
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
		_, unseen, err := d.Positions(j.Posterior.Unseen)
		if err != nil {
			return task, err
		}
		task.Posterior = &train.Posterior{Sigma: j.Posterior.Sigma, Images: len(unseen)}
	}
	start, err := j.start(ctx, w, d)
	if err != nil {
		return task, err
	}
	task.Model = start.Network.WithoutSoftmax() // The loss takes logits.
	task.Model.Samples = nil                    // They belong to the start's own training, and not to the initial weights.
	classes := task.Model.Architecture.Classes()
	if len(d.Classes) == classes { // A start keeps its own names where the data lacks its last classes.
		task.Model.Classes = d.Classes
	}
	if task.Model.Preprocessing = d.Preprocessing; j.Images.Resize > 0 && j.Images.Resizing == (data.Resizing{}) {
		task.Model.Preprocessing = task.Model.Architecture.Resizing()
	}
	err = d.MeasureFor(ctx, j.Attack)
	task.Units = d.Units(nil)
	task.Units.Classes = classes
	return task, err
}

// recipe is the stored recipe, in which no weight decay means 0.
func (j *Train) recipe() train.Settings {
	r := j.Recipe
	r.Given("weight_decay")
	return r
}

func (j *Train) run(ctx context.Context, w *Worker, job *Job, dir string) (Result, error) {
	task, err := j.task(ctx, w)
	if err != nil {
		return Result{}, err
	}
	task.Name, task.StateFile, task.Verify = job.Label, filepath.Join(dir, StateFile), w.Unchanged
	task.Log = func(record train.Record) error {
		return cmp.Or(engine.Write(filepath.Join(dir, HistoryFile), record), tensorboard.Write(filepath.Join(dir, BoardFile), record.History))
	}
	if err := j.resumeShorter(w.Store, dir); err != nil {
		return Result{}, err
	}
	trained, err := task.Run(ctx, w.Session)
	if err == nil { // A kill may have come between the last epoch's state and its history.
		err = task.Log(trained.Record)
	}
	if err != nil {
		return Result{}, err
	}
	out := Result{Training: &trained.Record, Images: task.Images.Len(), Eps: pixels(j.Attack, task.Units), Precision: FP32}
	if trained.LogRatio != nil {
		out.Draw = &Drawn{LogRatio: *trained.LogRatio}
	}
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
