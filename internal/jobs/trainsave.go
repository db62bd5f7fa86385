package jobs

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/imageset"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/internal/version"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// record returns the provenance of the model that training starts from, if there is one, with this training's images added.
func (j *Train) record(ctx context.Context, w *Worker, task train.Task) (made inputs.Provenance, err error) {
	if j.Start != nil {
		if made, err = w.Provenance(*j.Start); err != nil {
			return made, err
		}
	}
	d, clean, err := w.Images(ctx, j.Images) // An adversarial example stands for its clean image.
	if err != nil {
		return made, err
	}
	own := inputs.SeenImages{Preprocessing: d.Preprocessing}
	own.Trained, err = imageset.Of(ctx, clean, task.Extra)
	made.Seen = append(slices.Clip(made.Seen), own)
	return made, err
}

func (j *Train) save(ctx context.Context, w *Worker, dir string, task train.Task, trained *train.Result, record inputs.Provenance, out Result) error {
	validated, err := imageset.Of(ctx, task.Validation)
	d, unread := w.Dataset(ctx, j.Images.DataRef)
	if err := cmp.Or(w.Unchanged(), err, unread); err != nil {
		return err
	}
	stopped := slices.Clone(record.Seen) // Validation images have chosen only the early-stopped model.
	stopped[len(stopped)-1].Validated = validated
	initialPath := filepath.Join(dir, InitialFile)
	if err := checkpoint.Save(initialPath, task.Model, checkpoint.Provenance{"epoch": 0}); err != nil {
		return err
	}
	initialDigest, err := atomicfile.Digest(initialPath)
	if err != nil {
		return err
	}
	generatorDigest, err := saveGenerator(dir, trained.Generator)
	if err != nil {
		return err
	}
	save := func(file string, m *models.Model, epoch int, seen inputs.TrainingRecord) error {
		made := checkpoint.Provenance{
			"trained": j, "data": d.Name, "images": out.Images, "seen": seen, "epoch": epoch, "eps": out.Eps, "precision": out.Precision,
			"initial_sha256": initialDigest, "advgap": version.String(), "libtorch": torch.Library().Version,
		}
		if record.ImageSums != nil || record.TestStops > 0 {
			made["image_sums"], made["test_stops"] = record.ImageSums, record.TestStops
		}
		if generatorDigest != "" && epoch == len(trained.History) {
			made["generator_sha256"] = generatorDigest
		}
		if out.Draw != nil {
			made["drawn"] = out.Draw
		}
		if j.Posterior != nil {
			made["objective"] = trained.History[epoch-1].Loss
		}
		return checkpoint.Save(filepath.Join(dir, file), m, made)
	}
	if j.KeepBest {
		return save(inputs.ModelFile, trained.EarlyStopped, trained.Best.Epoch, stopped)
	}
	if j.Validation != nil {
		if err := save(inputs.EarlyStopFile, trained.EarlyStopped, trained.Best.Epoch, stopped); err != nil {
			return err
		}
	}
	return save(inputs.ModelFile, trained.Final, len(trained.History), record.Seen)
}

const generatorVersion = "1"

// IsGame reports whether an attack is the one that trains a generator.
func IsGame(attack attacks.Settings) bool { return attack.Name == "game" }

// ErrStoppedGame refuses early stopping with that attack.
var ErrStoppedGame = fault.Newf("the attack game keeps only its last generator, which does not belong to an earlier epoch; leave `early_stop` out")

// saveGenerator writes a run's generator, if it has one, and returns the file's digest.
func saveGenerator(dir string, generator attacks.Generator) (string, error) {
	if generator == nil {
		return "", nil
	}
	path := filepath.Join(dir, GeneratorFile)
	if err := tensorfile.Write(path, generator, map[string]string{"generator_version": generatorVersion}); err != nil {
		return "", err
	}
	return atomicfile.Digest(path)
}

// generator reads the file beside a model that was trained with the attack game. It counts only if the model holds its digest.
func (w *Worker) generator(ref inputs.ModelRef) (attacks.Generator, error) {
	model, err := w.ModelPath(ref)
	made, _ := w.Provenance(ref) // It fails only as that does.
	if err != nil {
		return nil, err
	}
	if made.GeneratorDigest == "" {
		return nil, fault.Newf("%s was not trained with the attack game, so it has no generator; train one with `attack` game", model)
	}
	path := filepath.Join(filepath.Dir(model), GeneratorFile)
	if digest, err := atomicfile.Digest(path); err != nil || digest != made.GeneratorDigest {
		return nil, fault.Newf("%s is missing, or is not the generator that %s was trained with; keep the two files together", path, model)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	stored, metadata, err := tensorfile.Parse(content)
	if version := metadata["generator_version"]; err == nil && version != generatorVersion {
		return nil, fault.Newf("%s has format version %q; upgrade advgap", path, version)
	}
	generator := attacks.Generator{}
	for key, raw := range stored {
		generator[key] = raw.Upload(w.Session)
	}
	return generator, fault.In(path, err)
}
