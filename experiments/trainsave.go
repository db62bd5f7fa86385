package experiments

import (
	"path/filepath"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/version"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// imageSums are those of a few of the images that the model and its start were trained on.
func (j *trainJob) imageSums(w *worker, images *data.Images) ([]string, error) {
	if j.Start == nil {
		return remember(nil, images)
	}
	path, err := w.modelPath(*j.Start)
	if err != nil {
		return nil, err
	}
	made, err := provenanceOf(path)
	if err != nil {
		return nil, err
	}
	return remember(made.ImageSums, images)
}

func (j *trainJob) save(w *worker, dir string, task train.Task, trained *train.Result, out result) error {
	sums, err := j.imageSums(w, task.Images)
	if err != nil {
		return err
	}
	initialPath := filepath.Join(dir, initialFile)
	if err := checkpoint.Save(initialPath, task.Model, checkpoint.Provenance{"epoch": 0}); err != nil {
		return err
	}
	initialDigest, err := engine.Digest(initialPath)
	if err != nil {
		return err
	}
	save := func(file string, m *models.Model, epoch int) error {
		made := checkpoint.Provenance{
			"trained": j, "data": w.datasets[j.Images.dataRef].Name, "images": out.Images, "image_sums": sums, "epoch": epoch, "eps": out.Eps, "precision": out.Precision,
			"initial_sha256": initialDigest, "advgap": version.String(), "libtorch": torch.Library().Version,
		}
		if j.Posterior != nil {
			made["objective"] = trained.History[epoch-1].Loss
		}
		return checkpoint.Save(filepath.Join(dir, file), m, made)
	}
	if j.KeepBest {
		return save(modelFile, trained.EarlyStopped, trained.Best.Epoch)
	}
	if j.Validation != nil {
		if err := save(earlyStopFile, trained.EarlyStopped, trained.Best.Epoch); err != nil {
			return err
		}
	}
	return save(modelFile, trained.Final, len(trained.History))
}
