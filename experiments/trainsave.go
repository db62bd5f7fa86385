package experiments

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/experiments/internal/imageset"
	"github.com/advgap/advgap/internal/version"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// record returns the provenance of the model that training starts from, if there is one, with this training's images added.
func (j *trainJob) record(ctx context.Context, w *worker, task train.Task) (made provenance, err error) {
	if j.Start != nil {
		if made, err = w.provenance(*j.Start); err != nil {
			return made, err
		}
	}
	d, clean, err := w.images(ctx, j.Images.attackedBy("")) // An adversarial example stands for its clean image.
	if err != nil {
		return made, err
	}
	own := seenImages{Preprocessing: d.Preprocessing}
	own.Trained, err = imageset.Of(ctx, clean, task.Extra)
	made.Seen = append(slices.Clip(made.Seen), own)
	return made, err
}

func (j *trainJob) save(ctx context.Context, w *worker, dir string, task train.Task, trained *train.Result, record provenance, out result) error {
	validated, err := imageset.Of(ctx, task.Validation)
	if err := cmp.Or(w.unchanged(), err); err != nil {
		return err
	}
	stopped := slices.Clone(record.Seen) // Validation images have chosen only the early-stopped model.
	stopped[len(stopped)-1].Validated = validated
	initialPath := filepath.Join(dir, initialFile)
	if err := checkpoint.Save(initialPath, task.Model, checkpoint.Provenance{"epoch": 0}); err != nil {
		return err
	}
	initialDigest, err := engine.Digest(initialPath)
	if err != nil {
		return err
	}
	generatorDigest, err := saveGenerator(dir, trained.Generator)
	if err != nil {
		return err
	}
	save := func(file string, m *models.Model, epoch int, seen trainingRecord) error {
		made := checkpoint.Provenance{
			"trained": j, "data": w.datasets[j.Images.dataRef].Name, "images": out.Images, "seen": seen, "epoch": epoch, "eps": out.Eps, "precision": out.Precision,
			"initial_sha256": initialDigest, "advgap": version.String(), "libtorch": torch.Library().Version,
		}
		if record.ImageSums != nil || record.TestStops > 0 {
			made["image_sums"], made["test_stops"] = record.ImageSums, record.TestStops
		}
		if generatorDigest != "" && epoch == len(trained.History) {
			made["generator_sha256"] = generatorDigest
		}
		if j.Posterior != nil {
			made["objective"] = trained.History[epoch-1].Loss
		}
		return checkpoint.Save(filepath.Join(dir, file), m, made)
	}
	if j.KeepBest {
		return save(modelFile, trained.EarlyStopped, trained.Best.Epoch, stopped)
	}
	if j.Validation != nil {
		if err := save(earlyStopFile, trained.EarlyStopped, trained.Best.Epoch, stopped); err != nil {
			return err
		}
	}
	return save(modelFile, trained.Final, len(trained.History), record.Seen)
}
