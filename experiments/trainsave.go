package experiments

import (
	"path/filepath"

	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/version"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// inherited is the provenance of the model that training starts from, if there is one.
func (j *trainJob) inherited(w *worker) (provenance, error) {
	if j.Start == nil {
		return provenance{}, nil
	}
	path, err := w.modelPath(*j.Start)
	if err != nil {
		return provenance{}, err
	}
	return provenanceOf(path)
}

func (j *trainJob) save(w *worker, dir string, task train.Task, trained *train.Result, out result) error {
	start, err := j.inherited(w)
	if err != nil {
		return err
	}
	sums, err := remember(start.ImageSums, task.Images)
	if err == nil && task.Extra != nil {
		sums, err = remember(sums, task.Extra)
	}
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
	generatorDigest, err := saveGenerator(dir, trained.Generator)
	if err != nil {
		return err
	}
	save := func(file string, m *models.Model, epoch int) error {
		made := checkpoint.Provenance{
			"trained": j, "data": w.datasets[j.Images.dataRef].Name, "images": out.Images, "image_sums": sums, "epoch": epoch, "eps": out.Eps, "precision": out.Precision,
			"initial_sha256": initialDigest, "advgap": version.String(), "libtorch": torch.Library().Version,
		}
		if file == earlyStopFile {
			made["test_stops"] = start.TestStops + 1
		} else if start.TestStops > 0 {
			made["test_stops"] = start.TestStops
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
		return save(modelFile, trained.EarlyStopped, trained.Best.Epoch)
	}
	if j.Validation != nil {
		if err := save(earlyStopFile, trained.EarlyStopped, trained.Best.Epoch); err != nil {
			return err
		}
	}
	return save(modelFile, trained.Final, len(trained.History))
}
