package experiments

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
)

// A boundJob computes one model's bounds.
type boundJob struct {
	bounds.Settings
	Model     modelRef         `json:"model"`
	Targets   []modelRef       `json:"targets,omitempty"`
	Initial   *modelRef        `json:"initial,omitempty"` // nil means the file that the model vouches for
	Train     source           `json:"train"`
	Test      *source          `json:"test"`
	Attack    attacks.Settings `json:"attack"`
	Seed      int              `json:"seed"`
	BatchSize int              `json:"batch_size,omitempty"`
	NoBracket bool             `json:"no_bracket,omitempty"`
}

func (j *boundJob) inputs() ([]modelRef, []source) {
	refs := append([]modelRef{j.Model}, j.Targets...)
	if j.Test != nil {
		return refs, []source{j.Train, *j.Test}
	}
	return refs, []source{j.Train}
}

func (j *boundJob) versions() string { return j.Attack.Versions() }

func (j *boundJob) check(ctx context.Context, w *worker) error {
	if err := refuseScripts(w.files[j.Model.File]); err != nil {
		return err
	}
	if path := w.files[j.Model.File]; path != "" {
		if description, err := j.Model.describe(path); err == nil && bounds.Check(description.Architecture) != nil {
			return fault.In(path, bounds.Check(description.Architecture))
		}
	}
	return cmp.Or((&evalJob{Images: j.Train, Attack: j.Attack}).check(ctx, w), w.checkLabels(ctx, j.Model, j.Train))
}

func refuseScripts(paths ...string) error {
	if i := slices.IndexFunc(paths, checkpoint.IsScript); i >= 0 {
		return fault.Newf("%s is TorchScript, a program that does not say which layers follow which, and the bounds are made of "+
			"each layer's norms; save its state_dict and make a model of that with advgap import", paths[i])
	}
	return nil
}

func (j *boundJob) run(ctx context.Context, w *worker, _, _ string) (out result, err error) {
	task := bounds.Task{Settings: j.Settings, Attack: j.Attack, Seed: j.Seed, BatchSize: j.BatchSize, NoBracket: j.NoBracket}
	trainedOn, known, err := w.trainingImages(ctx, j.Model, j.Train)
	if err != nil {
		return out, err
	}
	var d *dataset
	if d, task.Train, err = w.images(ctx, trainedOn); err != nil {
		return out, err
	}
	var notes []bounds.Note
	if task.OnTest = j.Test == nil && trainedOn.Part == testPart; !known && !task.OnTest {
		notes = append(notes, bounds.Note{Kind: bounds.AssumptionNote, Text: "For this model, " + d.noGap() + "."})
	}
	if err := d.measureFor(ctx, j.Attack); err != nil {
		return out, err
	}
	if j.Test != nil && known {
		if _, task.Test, err = w.images(ctx, *j.Test); err != nil {
			return out, err
		}
	}
	own, err := w.classifier(ctx, j.Model, d)
	if err != nil {
		return out, err
	}
	if task.Initial, err = j.initial(w, own); err != nil {
		return out, err
	}
	for _, ref := range j.Targets {
		switch target, err := w.classifier(ctx, ref, d); {
		case err != nil:
			return out, err
		case target.model == nil: // a study's targets are there for transfer first
			text := fmt.Sprintf("R_V leaves out the target %s, as TorchScript does not list its layers.", modelName(target.path))
			notes = append(notes, bounds.Note{Kind: bounds.UndefinedNote, Text: text})
		case bounds.Check(target.model.Architecture) != nil:
			text := fmt.Sprintf("R_V leaves out the target %s, as %v.", modelName(target.path), bounds.Check(target.model.Architecture))
			notes = append(notes, bounds.Note{Kind: bounds.UndefinedNote, Text: text})
		default:
			task.Targets = append(task.Targets, target.model)
		}
	}
	task.Model, task.Units = own.model, d.units(nil)
	out = result{Images: task.Train.Len(), Eps: pixels(j.Attack, task.Units), Precision: FP32}
	if out.Bounds, err = task.Run(ctx, w.session); fault.Is(err) {
		return out, fault.In(own.path, err)
	} else if err == nil {
		out.Bounds.Notes = append(out.Bounds.Notes, notes...)
	}
	return out, err
}

// initial returns the model as it was before training, or nil. A file beside the
// model counts only if the model holds its digest, as it may be another run's.
func (j *boundJob) initial(w *worker, own classifier) (*models.Model, error) {
	if j.Initial != nil {
		m, err := w.model(*j.Initial, j.Initial.File, own.model.Architecture.InputShape())
		if err == nil && !slices.EqualFunc(m.Architecture.Params(), own.model.Architecture.Params(), sameTensor) {
			err = fault.Newf("%s is not the network of %s, so it cannot be that model before training", j.Initial.File, own.path)
		}
		return m, err
	}
	beside := filepath.Join(filepath.Dir(own.path), initialFile)
	if found, unreadable := engine.Digest(beside); unreadable != nil || found != provenanceOf(own.path).InitialDigest {
		return nil, nil //nolint:nilerr // Most models have no such file beside them.
	}
	return checkpoint.Load(w.session, beside)
}

func sameTensor(a, b graph.Param) bool { return a.Key == b.Key && slices.Equal(a.Shape, b.Shape) }
