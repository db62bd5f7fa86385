package run

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/torch"
)

// Train trains into dir, and writes dir/model.safetensors. Called again, it resumes from the last whole epoch, or does
// nothing if the model is done. With more epochs it resumes from the run's end, unless the schedule would have differed.
func Train(ctx context.Context, device torch.Device, t plan.Training, dir string) error {
	here := jobs.StoreAt(dir)
	here.Sole = true
	err := inputs.With(device, here, inputs.Files{}, func(o *inputs.Opener) error {
		p, err := t.Plan(ctx, o)
		if err != nil {
			return err
		}
		w, j := jobs.NewWorker(o), p.Jobs[0]
		if err := keepOpenAndCheck(ctx, w, p.Jobs); err != nil {
			return err
		}
		if err := cmp.Or(claim(t, dir, j), atomicfile.Check(filepath.Join(dir, inputs.ModelFile))); err != nil {
			return err
		}
		return w.Do(ctx, j.ForEngine())
	})
	if errors.Is(err, engine.ErrBusy) {
		return fault.In(dir, err)
	}
	return err
}

// trainingFiles are all that a training writes in its folder, besides job.json.
var trainingFiles = []string{
	inputs.ModelFile, jobs.InitialFile, jobs.GeneratorFile, jobs.StateFile, jobs.HistoryFile, jobs.BoardFile, engine.ResultFile, engine.FailureFile, engine.LogFile,
}

func claim(t plan.Training, dir string, j *jobs.Job) error {
	here, training := jobs.StoreAt(dir), j.Settings.Work.(*jobs.Train)
	earlier, err := engine.Read[jobs.Job](filepath.Join(dir, engine.JobFile))
	if err != nil {
		return err
	}
	g, model := inputs.GuardOf([]string{t.Data, t.Network.ExtraData}, t.Network.Start), filepath.Join(dir, inputs.ModelFile)
	switch g.Overwrite = &t.Overwrite; {
	case g.JoinsData(model):
		return g.CheckOutsideData(dir)
	case earlier != nil && earlier.ID == j.ID:
		return g.Check(model, !holdsAnotherModel(dir))
	case here.Locked(""):
		return engine.ErrBusy
	}
	for _, name := range trainingFiles {
		if err := g.Check(filepath.Join(dir, name), earlier != nil); err != nil {
			return err
		}
	}
	stale := []string{engine.ResultFile, jobs.StateFile, jobs.HistoryFile, jobs.BoardFile, inputs.ModelFile, jobs.GeneratorFile}
	switch holdsWork := here.Has("", inputs.ModelFile) || here.Has("", engine.ResultFile) || here.Has("", jobs.StateFile) && !here.Has("", engine.FailureFile); {
	case earlier != nil && lengthens(training, earlier) && here.Has("", jobs.StateFile):
		stale = []string{engine.ResultFile}
	case earlier != nil && !here.Has("", inputs.ModelFile) && reclips(*training, earlier):
		stale = nil
	case holdsWork && !t.Overwrite:
		return explainConflict(t, dir, *training, earlier)
	}
	for _, file := range stale {
		if err := os.RemoveAll(filepath.Join(dir, file)); err != nil {
			return err
		}
	}
	return nil
}

// holdsAnotherModel reports whether a finished training's model has been replaced by a sound one. A damaged one is only made again.
func holdsAnotherModel(dir string) bool {
	out, _ := engine.ReadIntact[jobs.Result](filepath.Join(dir, engine.ResultFile))
	if out == nil || out.Files == nil || !jobs.StoreAt(dir).Readable(filepath.Join(dir, inputs.ModelFile)) {
		return false
	}
	digest, err := atomicfile.Digest(filepath.Join(dir, inputs.ModelFile))
	return err == nil && digest != out.Files[inputs.ModelFile].SHA256
}

// lengthens reports whether a training is an earlier one with more epochs.
func lengthens(j *jobs.Train, earlier *jobs.Job) bool {
	shorter, isTraining := earlier.Settings.Work.(*jobs.Train)
	return isTraining && shorter.Recipe.Epochs < j.Recipe.Epochs && j.CanLengthen() && j.IDWithEpochs(shorter.Recipe.Epochs) == earlier.ID
}

// reclips reports whether a training is an earlier one under a later version of clipping, which can resume from its state.
func reclips(j jobs.Train, earlier *jobs.Job) bool {
	j.Clipping = 0
	return jobs.Settings{Work: &j}.ID() == earlier.ID
}

// explainConflict says how the training in dir differs from this one.
func explainConflict(t plan.Training, dir string, j jobs.Train, stored *jobs.Job) error {
	const advice = "choose another folder, or set `overwrite`"
	earlier, isTraining := stored.Settings.Work.(*jobs.Train)
	if !isTraining {
		return fault.Newf("%s holds another kind of job; %s", dir, advice)
	}
	startOf := func(j *jobs.Train) string { return cmp.Or(j.Start, &inputs.ModelRef{}).File }
	declared := func(j *jobs.Train) string { return strings.TrimPrefix(canon.JSON(j.Declared), "null") }
	for _, input := range []struct{ now, before, path string }{
		{j.Images.Data, earlier.Images.Data, t.Data},
		{j.Extra, earlier.Extra, t.Network.ExtraData},
		{startOf(&j), startOf(earlier), t.Network.Start},
		{declared(&j), declared(earlier), t.Network.Arch},
	} {
		if input.now != input.before && input.now != "" && input.before != "" {
			return fault.Newf("%s has changed since the model in %s was trained, or is not what it was trained with; %s", input.path, dir, advice)
		}
	}
	switch j.Watch, j.Clipping, j.Exported = earlier.Watch, earlier.Clipping, earlier.Exported; {
	case canon.JSON(j) == canon.JSON(earlier):
		return fault.Newf("%s holds a model that was trained by a method which has since been corrected; %s", dir, advice)
	case earlier.Recipe.Epochs < j.Recipe.Epochs && jobs.StoreAt(dir).Has("", inputs.ModelFile):
		return fault.Newf("%s holds a model trained with other settings, which cannot be resumed from epoch %d: another setting differs, "+
			"or the rates do (under cosine or default milestones), or its %s is gone; give `start` its model and another folder, or set `overwrite`",
			dir, earlier.Recipe.Epochs, jobs.StateFile)
	}
	return fault.Newf("%s holds a model trained with other settings; %s", dir, advice)
}
