package experiments

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/tensorfile"
)

const generatorVersion = "1"

func isGame(attack attacks.Settings) bool { return attack.Name == "game" }

// saveGenerator writes a run's generator, if it has one, and returns the file's digest.
func saveGenerator(dir string, generator attacks.Generator) (string, error) {
	if generator == nil {
		return "", nil
	}
	path := filepath.Join(dir, generatorFile)
	if err := tensorfile.Write(path, generator, map[string]string{"generator_version": generatorVersion}); err != nil {
		return "", err
	}
	return engine.Digest(path)
}

// generator reads the file beside a model that was trained with the attack game. It counts only if the model holds its digest.
func (w *worker) generator(c classifier) (attacks.Generator, error) {
	made := provenanceOf(c.path)
	if made.GeneratorDigest == "" {
		return nil, fault.Newf("%s was not trained with the attack game, so it has no generator; train one with `attack` game", c.path)
	}
	path := filepath.Join(filepath.Dir(c.path), generatorFile)
	if digest, err := engine.Digest(path); err != nil || digest != made.GeneratorDigest {
		return nil, fault.Newf("%s is missing, or is not the generator that %s was trained with; keep the two files together", path, c.path)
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
		generator[key] = raw.Upload(w.session)
	}
	return generator, fault.In(path, err)
}

// checkGame refuses to ask the attack game of a substitute that will have no generator.
func checkGame(sub *substitutePlan, trainedWith attacks.Settings) error {
	shown := isGame(sub.Attack) || slices.ContainsFunc(sub.Transfers, func(t transferPlan) bool { return isGame(t.Attack) })
	switch {
	case !shown || sub.Model.Job == "":
	case !isGame(trainedWith):
		return fault.Newf("the attack game needs the generator that its substitute was trained with; list it under attacks")
	case sub.EarlyStop:
		return errStoppedGame
	}
	return nil
}

var errStoppedGame = fault.Newf("the attack game keeps only its last generator, which does not belong to an earlier epoch; leave `early_stop` out")
