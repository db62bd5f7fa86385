package experiments

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/guard"
	"github.com/advgap/advgap/torch"
)

// Evaluation measures a model file, clean and under an attack, and shows the
// attack's examples to any targets. A model file is advgap's own, or TorchScript.
type Evaluation struct {
	Model    string
	Ensemble []string // further models, whose logits are averaged with Model's
	Targets  []string
	Selection
	Reading
	Attack    attacks.Settings
	Seed      int
	BatchSize int
	Precision Precision // only BF16 changes anything: measurements are otherwise in fp32

	// Save names an .npz file for the images, examples, predictions and margins,
	// or a new folder for the examples as PNG files.
	Save string
	// Layout is that of such a folder: "classes", or "transferattack". "" is the second where the images lie in one folder.
	Layout string
	// Overwrite lets Save replace a file that advgap did not save examples in. An input is never replaced.
	Overwrite bool
}

// Run makes the evaluation, with the jobs that a study would use.
func (e Evaluation) Run(ctx context.Context, device torch.Device) (*Evaluated, error) {
	results, warnings, err := runEvaluations(ctx, device, []Evaluation{e})
	if err != nil {
		return nil, err
	}
	results[0].Warnings = append(warnings, results[0].Warnings...)
	return results[0], nil
}

// sources lists the models that are attacked.
func (e Evaluation) sources() []string { return append([]string{e.Model}, e.Ensemble...) }

// job returns the job that shows images to an ensemble of model files.
func (e Evaluation) job(paths []string, attack attacks.Settings) *evalJob {
	j := &evalJob{Model: e.shown(paths[0]), Attack: attack, Seed: e.Seed, BatchSize: e.BatchSize, Precision: e.Precision}
	for _, path := range paths[1:] {
		j.Ensemble = append(j.Ensemble, e.shown(path))
	}
	j.Keep = !attack.IsNone() && (e.Save != "" || len(e.Targets) > 0)
	return j
}

// resolve checks the evaluation's own settings, and fills in their defaults.
func (e *Evaluation) resolve() (err error) {
	if e.Attack, err = resolveAttack(e.Attack); err != nil {
		return err
	}
	if e.Attack.IsNone() && len(e.Targets) > 0 {
		return fault.Newf("there is no attack to transfer; name one, such as `attack` pgd `eps` 0.5")
	}
	if len(e.Targets) > 0 {
		e.Attack = forTargets(e.Attack)
	}
	e.Precision, err = e.Precision.resolve()
	return err
}

// modelsOf lists every model file of some evaluations.
func modelsOf(all []Evaluation) (paths []string) {
	for _, e := range all {
		paths = slices.Concat(paths, e.sources(), e.Targets)
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// testImages names the images of some evaluations, by the model that each attacks first: at that
// model's size and with the labels that suit it, and without any that one of all the models has seen.
func (w *worker) testImages(ctx context.Context, all []Evaluation) (map[string]source, error) {
	images := map[string]source{}
	for _, e := range all {
		if _, known := images[e.Model]; known {
			continue
		}
		model := modelRef{File: e.Model, Reading: e.Reading}
		src, err := e.source(testPart, e.Reading, append([]string{e.Model}, modelsOf(all)...)...)
		if err == nil {
			src.dataRef, err = w.labelledFor(ctx, src.dataRef, model)
		}
		if err == nil {
			_, err = w.dataset(ctx, src.dataRef)
		}
		if err == nil { // Only the other models have images resized for them.
			err = model.takes(w.datasets[src.dataRef])
		}
		if err == nil {
			src, err = w.heldOut(ctx, src, modelsOf(all))
		}
		if err != nil {
			return nil, err
		}
		d := w.datasets[src.dataRef]
		_, split := d.split(src.Part)
		if err := w.checkSharedNormalization(ctx, e.Reading, modelsOf(all), d, split); err != nil {
			return nil, err
		}
		images[e.Model] = src
	}
	return images, nil
}

// runEvaluations makes evaluations that differ only in their models and attacks.
// It checks them all before it starts on any. The warnings hold for them all.
func runEvaluations(ctx context.Context, device torch.Device, all []Evaluation) (results []*Evaluated, warnings []string, err error) {
	for i := range all {
		if err := all[i].resolve(); err != nil {
			return nil, nil, err
		}
	}
	err = withWorker(device, engine.Store{}, nil, func(w *worker) (err error) {
		w.quiet = true
		if err := w.keepOpen(all[0].Reading, modelsOf(all)...); err != nil {
			return err
		}
		images, err := w.testImages(ctx, all)
		if err != nil {
			return err
		}
		var checks []*job
		for _, e := range all {
			j := e.job(append(e.sources(), e.Targets...), e.Attack)
			j.Images = images[e.Model]
			checks = append(checks, newJob("", settings{Eval: j}))
		}
		if err := w.check(ctx, checks); err != nil {
			return err
		}
		v := evaluator{worker: w, clean: map[shown]*eval.Outcome{}}
		for _, v.Evaluation = range all {
			if v.data, v.images, err = w.images(ctx, images[v.Model]); err != nil {
				return err
			}
			if err := v.checkSave(); err != nil {
				return err
			}
		}
		for _, v.Evaluation = range all {
			v.data, v.images, _ = w.images(ctx, images[v.Model]) // They have just been opened.
			out, err := v.run(ctx)
			if err != nil {
				return err
			}
			results = append(results, out)
		}
		warnings = w.warnings
		return nil
	})
	return results, warnings, err
}

// An evaluator is an evaluation under way.
type evaluator struct {
	Evaluation
	worker *worker
	data   *dataset
	images *data.Images
	clean  map[shown]*eval.Outcome // earlier evaluations' too
}

// shown names some models, and the data whose clean images they saw.
type shown struct {
	models string
	data   *dataset
}

// members returns what each attacked model has made of the clean images.
func (v *evaluator) members() (all []*eval.Outcome) {
	for _, path := range v.sources() {
		all = append(all, v.clean[shown{path, v.data}])
	}
	return all
}

func (v *evaluator) run(ctx context.Context) (*Evaluated, error) {
	for _, member := range slices.Concat(v.sources(), v.Targets) { // alone, since an ensemble hides a member's faults; and before a long attack
		if _, err := v.show(ctx, []string{member}, nil); err != nil {
			return nil, err
		}
	}
	own, err := v.show(ctx, v.sources(), nil)
	if err != nil {
		return nil, err
	}
	out, examples := &Evaluated{N: v.images.Len(), Attack: v.Attack, Gradients: v.Attack.GradientCount(), Preprocessing: v.data.Preprocessing}, v.images
	var aims []int
	if !v.Attack.IsNone() {
		attacked, err := v.measure(ctx, v.sources(), v.images, v.Attack, v.Attack.String())
		if err != nil {
			return nil, err
		}
		out.Eps, own.attacked, examples = attacked.Eps, attacked.Outcome, attacked.Outcome.Examples
		aims = attacked.Outcome.Targets
		if err := v.examineMembers(ctx); err != nil {
			return nil, err
		}
	}
	targets, err := v.showTargets(ctx, examples)
	if err != nil {
		return nil, err
	}
	out.fill(v.data.Classes, own)
	out.Targets = scoreTargets(v.Targets, targets, v.members(), aims)
	out.Warnings = append(out.Warnings, v.job(v.sources(), v.Attack).weaknesses(v.data)...)
	switch err = v.worker.unchanged(); {
	case err != nil, v.Save == "":
		return out, err
	case isArchive(v.Save):
		err = v.saveArrays(ctx, examples, own, targets)
	default:
		out.Rounded, err = v.savePNGs(ctx, examples, out.Eps, aims)
	}
	if v.Attack.IsNone() && !holdsExamples(v.data.path) {
		return out, guard.Images.Note(v.Save, err)
	}
	return out, guard.Examples.Note(v.Save, err)
}

// oneGradient is an attack that moves nothing, and so only tries a model's gradient.
var oneGradient = attacks.Settings{Name: "fgm", Norm: attacks.L2, Eps: &attacks.Size{}}

// examineMembers takes one gradient of each member of an ensemble, as their mean would hide one that gives none.
func (v *evaluator) examineMembers(ctx context.Context) error {
	if len(v.Ensemble) == 0 {
		return nil
	}
	for _, member := range v.sources() {
		out, err := v.measure(ctx, []string{member}, v.images.First(eval.DefaultBatchSize), oneGradient, "gradients")
		if err != nil {
			return err
		}
		v.worker.warnOf(ctx, member, out.Outcome.Warnings()...)
	}
	return nil
}

func (v *evaluator) measure(ctx context.Context, paths []string, images *data.Images, attack attacks.Settings, what string) (result, error) {
	return v.job(paths, attack).measure(ctx, v.worker, fmt.Sprintf("%s, %s", ensembleName(paths), what), v.data, images)
}

func ensembleName(paths []string) string {
	if len(paths) > 1 {
		return fmt.Sprintf("ensemble of %d", len(paths))
	}
	return modelName(paths[0])
}

// show returns what an ensemble makes of the clean images, and of any examples.
func (v *evaluator) show(ctx context.Context, paths []string, examples *data.Images) (outcomes, error) {
	key := shown{strings.Join(paths, "\x00"), v.data}
	if v.clean[key] == nil {
		out, err := v.measure(ctx, paths, v.images, attacks.Settings{}, "clean images")
		if err != nil {
			return outcomes{}, err
		}
		v.clean[key] = out.Outcome
		if len(paths) == 1 {
			if err := v.worker.refuseLabels(ctx, v.data, paths[0], out.Outcome); err != nil {
				return outcomes{}, err
			}
			v.worker.warnOf(ctx, paths[0], out.Outcome.CleanWarnings()...)
		}
	}
	if examples == nil {
		return outcomes{clean: v.clean[key]}, nil
	}
	out, err := v.measure(ctx, paths, examples, attacks.Settings{}, "examples")
	return outcomes{v.clean[key], out.Outcome}, err
}

func (v *evaluator) showTargets(ctx context.Context, examples *data.Images) (targets []outcomes, err error) {
	targets = make([]outcomes, len(v.Targets))
	for i, path := range v.Targets {
		if targets[i], err = v.show(ctx, []string{path}, examples); err != nil {
			return nil, err
		}
	}
	return targets, nil
}
