package experiments

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/experiments/internal/tensorboard"
	"github.com/advgap/advgap/internal/fault"
)

// trainingFiles are all that a training writes in its folder, besides job.json.
var trainingFiles = []string{
	modelFile, initialFile, generatorFile, stateFile, historyFile, tensorboard.File, engine.ResultFile, engine.FailureFile, engine.LogFile,
}

// claim makes sure that what dir holds belongs to j.
func (t Training) claim(dir string, j *job) error {
	here := storeAt(dir)
	earlier, err := engine.Read[job](filepath.Join(dir, engine.JobFile))
	if err != nil {
		return err
	}
	g, model := guardOf([]string{t.Data, t.Network.ExtraData}, t.Network.Start), filepath.Join(dir, modelFile)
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
	stale := []string{engine.ResultFile, stateFile, historyFile, tensorboard.File, modelFile, generatorFile}
	switch holdsWork := here.Has("", modelFile) || here.Has("", engine.ResultFile) || here.Has("", stateFile) && !here.Has("", engine.FailureFile); {
	case earlier != nil && j.Settings.Train.lengthens(earlier) && here.Has("", stateFile):
		stale = []string{engine.ResultFile}
	case earlier != nil && !here.Has("", modelFile) && j.Settings.Train.reclips(earlier):
		stale = nil
	case holdsWork && !t.Overwrite:
		return t.explainConflict(dir, *j.Settings.Train, earlier.Settings.Train)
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
	out, _ := engine.ReadIntact[result](filepath.Join(dir, engine.ResultFile))
	if out == nil || out.Files == nil || !readable(filepath.Join(dir, modelFile)) {
		return false
	}
	digest, err := engine.Digest(filepath.Join(dir, modelFile))
	return err == nil && digest != out.Files[modelFile].SHA256
}

// lengthens reports whether the job is an earlier one with more epochs.
func (j *trainJob) lengthens(earlier *job) bool {
	shorter := earlier.Settings.Train
	return shorter != nil && shorter.Recipe.Epochs < j.Recipe.Epochs && j.canLengthen() && j.lasting(shorter.Recipe.Epochs) == earlier.ID
}

// reclips reports whether the job is an earlier one under a later version of clipping, which can take over its state.
func (j trainJob) reclips(earlier *job) bool {
	j.Clipping = 0
	return newJob("", settings{Train: &j}).ID == earlier.ID
}

// explainConflict says how the training in dir differs from this one.
func (t Training) explainConflict(dir string, j trainJob, earlier *trainJob) error {
	const advice = "choose another folder, or set `overwrite`"
	if earlier == nil {
		return fault.Newf("%s holds another kind of job; %s", dir, advice)
	}
	startOf := func(j *trainJob) string { return cmp.Or(j.Start, &modelRef{}).File }
	declared := func(j *trainJob) string { return strings.TrimPrefix(canonical(j.Declared), "null") }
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
	case canonical(j) == canonical(earlier):
		return fault.Newf("%s holds a model that was trained by a method which has since been corrected; %s", dir, advice)
	case earlier.Recipe.Epochs < j.Recipe.Epochs && storeAt(dir).Has("", modelFile):
		return fault.Newf("%s holds a model trained with other settings, which cannot be carried on from epoch %d: another setting differs, "+
			"or the rates do (under cosine or default milestones), or its %s is gone; give `start` its model and another folder, or set `overwrite`",
			dir, earlier.Recipe.Epochs, stateFile)
	}
	return fault.Newf("%s holds a model trained with other settings; %s", dir, advice)
}
