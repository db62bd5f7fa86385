package jobs

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/imageset"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/plugin"
	"github.com/advgap/advgap/internal/version"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

func init() { register[*PythonTrain]("python-train", 1) }

// A PythonTrain calls a user's function as NAME(x, y, seed=…), and stores the export of the module that it returns.
type PythonTrain struct {
	Trainer string        `json:"trainer"` // a key of the plan's files
	Images  inputs.Source `json:"images"`
	Seed    int           `json:"seed"`
}

func (j *PythonTrain) manifest() manifest {
	return manifest{images: []inputs.Source{j.Images}, writes: []string{inputs.ModelFile}}
}

func (*PythonTrain) check(context.Context, *Worker) error { return nil } // Planning has found the function.

// Its time cannot be known without running it. This is ten epochs of a small network.
func (j *PythonTrain) cost(c *Clock) Cost {
	return Cost{30 * smallPass * float64(c.count(j.Images)), bytesAJob}
}

func (j *PythonTrain) run(ctx context.Context, w *Worker, _ *Job, dir string) (out Result, _ error) {
	d, images, err := w.images(ctx, j.Images)
	path, changed := w.PluginPath(j.Trainer)
	if err := cmp.Or(err, changed); err != nil {
		return out, err
	}
	trainer, err := plugin.Open(path)
	if err != nil {
		return out, fault.In(path, err)
	}
	var trained string
	if err := images.Each(w.Session, images.Len(), func(x, y *torch.Tensor) (err error) {
		trained, err = trainer.Train(x, y, j.Seed)
		return err
	}); err != nil {
		return out, err
	}

	exported := filepath.Join(dir, "trained.pt2")
	defer os.Remove(exported)
	if err := d.Options("").ExportPython(w.Session, trained, exported); errors.Is(err, checkpoint.ErrNoExport) {
		return out, fault.Newf("%s: a study stores the module that it returns, and %w; train it yourself, and name it as model: FILE.py:NAME", path, err)
	} else if err != nil {
		return out, err
	}
	m, err := checkpoint.Load(w.Session, exported)
	if err != nil {
		return out, err
	} else if err := d.Fits(m.Architecture); err != nil {
		return out, fault.In(path, err)
	}
	m.Architecture.Name, m.Preprocessing = inputs.ModelName(path), d.Preprocessing
	seen := inputs.SeenImages{Preprocessing: d.Preprocessing}
	if seen.Trained, err = imageset.Of(ctx, images); err != nil {
		return out, err
	}
	made := checkpoint.Provenance{"trained": j, "data": d.Name, "images": images.Len(),
		"seen": inputs.TrainingRecord{seen}, "advgap": version.String()}
	return Result{Images: images.Len()}, cmp.Or(w.Unchanged(),
		checkpoint.Save(filepath.Join(dir, inputs.ModelFile), m, made))
}
