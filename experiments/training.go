package experiments

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// Training trains one model on a data set's training split, outside a study.
type Training struct {
	Network Network // with its recipe
	Data    string  // a data set's name or path
	Resize  int
	data.Labels
	data.Resizing
	Limit      int // use only so many images, as in [Selection]
	Attack     attacks.Settings
	Beta       Beta
	ClipKernel bool
	EarlyStop  bool // validate on a tenth of the images, and keep the best epoch
	Seed       int
	Precision  Precision
	Overwrite  bool // replace what the folder holds of a run with other settings
}

// Trained is a finished [Training].
type Trained struct {
	Model     string     `json:"model"` // the file's path
	Images    int        `json:"n"`
	Eps       *float64   `json:"eps"` // in pixel units
	Precision Precision  `json:"precision"`
	Test      *TestScore `json:"test,omitempty"` // nil if the data has no test split
	train.Record
}

// Run trains into dir, and writes dir/model.safetensors. Called again, it
// carries on from the last whole epoch, or does nothing if the model is done.
// With more epochs it carries on from the run's end, unless the schedule would have differed.
func (t Training) Run(ctx context.Context, device torch.Device, dir string) (*Trained, error) {
	outside := files{}
	j, err := t.job(outside)
	if err != nil {
		return nil, err
	}
	here := storeAt(dir)
	here.Sole = true
	err = withWorker(device, here, outside, func(w *worker) error {
		if err := w.keepOpen(t.Network.Reading, t.Network.Start); err != nil {
			return err
		}
		if j, err = t.sampled(ctx, w, j); err != nil {
			return err
		}
		if err := w.check(ctx, []*job{j}); err != nil {
			return err
		}
		if err := cmp.Or(t.claim(dir, j), atomicfile.Check(filepath.Join(dir, modelFile))); err != nil {
			return err
		}
		return w.do(ctx, forEngine(j)[0])
	})
	if errors.Is(err, engine.ErrBusy) {
		err = fault.In(dir, err)
	}
	if err != nil {
		return nil, err
	}
	return ReadTrained(dir)
}

// ReadTrained reads the folder of a [Training], or of a study's training job. Of an unfinished run it
// gives the record so far, and no model. It returns nil if the folder holds neither.
func ReadTrained(dir string) (*Trained, error) {
	out, err := engine.Read[result](filepath.Join(dir, engine.ResultFile))
	if err != nil {
		return nil, err
	}
	if out != nil && out.Training != nil {
		return &Trained{filepath.Join(dir, modelFile), out.Images, out.Eps, out.Precision, out.Test, *out.Training}, nil
	}
	record, err := engine.ReadIntact[train.Record](filepath.Join(dir, historyFile))
	if record == nil || record.History == nil {
		return nil, err
	}
	return &Trained{Record: *record}, nil
}

func (t Training) job(outside files) (*job, error) {
	if t.Network.Model != "" || t.Network.Attacks != nil {
		return nil, fault.Newf("a Training's network takes Arch or Start, and its attack from Training.Attack")
	}
	if t.ClipKernel && t.Beta.Unclipped() {
		return nil, fault.Newf("clipping the kernel needs a beta")
	}
	if t.Limit < 0 {
		return nil, fault.Newf("the limit %d is negative", t.Limit)
	}
	if r := t.Network.Training; r != nil && r.Certified() && t.Attack.Name == "" && t.Attack.Eps != nil {
		t.Attack.Name = "pgd" // It gives the budget, and validates.
	}
	t.Network.Attacks = []attacks.Settings{t.Attack}
	network, err := t.Network.resolve(train.Settings{})
	if err != nil {
		return nil, err
	}
	j, err := newTrainJob(network, outside)
	if err != nil {
		return nil, err
	}
	wanted, err := inputOfNetworks(network)
	if err != nil {
		return nil, err
	}
	if j.Precision, err = t.Precision.resolve(); err != nil {
		return nil, err
	}
	if t.EarlyStop && isGame(j.Attack) {
		return nil, errStoppedGame
	}
	j.Beta, j.ClipKernel, j.Seed, j.Watch = t.Beta, t.ClipKernel, t.Seed, true
	j.Images = source{dataRef: wanted.fill(dataRef{Resize: t.Resize, Resizing: t.Resizing, Channels: wanted.channels, Training: true, Labels: t.Labels}), Part: trainPart, Pool: t.Limit}
	if j.Images.Data, err = outside.add(t.Data, data.Fingerprint); err != nil {
		return nil, err
	}
	if j.Images.dataRef, err = wanted.numberedFor(j.Images.dataRef, t.Data); err != nil {
		return nil, err
	}
	if t.EarlyStop {
		j.Images.Part, j.Images.Seed = fitPart, t.Seed
		j.Validation, j.KeepBest = new(j.Images), true
		j.Validation.Part = holdoutPart
	}
	if err := j.settle(outside); err != nil {
		return nil, err
	}
	return newJob("train "+network.Name, settings{Train: &j}), nil
}

// sampled returns the job with a limit that takes a sample, if the first training images are not a fair one.
func (t Training) sampled(ctx context.Context, w *worker, j *job) (*job, error) {
	own := j.Settings.Train
	d, err := w.dataset(ctx, own.Images.dataRef)
	if err != nil || d.Train == nil || t.Limit == 0 || t.Limit >= d.Train.Len() || !d.Train.Grouped() {
		return j, err
	}
	if own.Images.SampledPool = true; own.Validation != nil {
		own.Validation.SampledPool = true
	}
	return newJob(j.Label, j.Settings), nil
}
