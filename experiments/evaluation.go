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
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

// Evaluation measures a model file, clean and under an attack, and shows the
// attack's examples to any targets. A model file is advgap's own, or TorchScript.
type Evaluation struct {
	Model    string
	Ensemble []string // further models, whose logits are averaged with Model's
	Targets  []string
	Selection
	Attack    attacks.Settings
	Seed      int
	BatchSize int
	Precision Precision // only BF16 changes anything: measurements are otherwise in fp32

	// Save names an .npz file for the images, examples, predictions and margins,
	// or a new folder for the examples as PNG files.
	Save string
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
	j := &evalJob{Model: modelRef{File: paths[0]}, Attack: attack, Seed: e.Seed, BatchSize: e.BatchSize, Precision: e.Precision}
	for _, path := range paths[1:] {
		j.Ensemble = append(j.Ensemble, modelRef{File: path})
	}
	j.Keep = !attack.IsNone() && (e.Save != "" || len(e.Targets) > 0)
	return j
}

// runEvaluations makes evaluations that differ only in their models and attacks.
// It checks them all before it starts on any. The warnings hold for them all.
func runEvaluations(ctx context.Context, device torch.Device, all []Evaluation) (results []*Evaluated, warnings []string, err error) {
	var paths []string
	for i := range all {
		e := &all[i]
		if e.Attack, err = resolveAttack(e.Attack); err != nil {
			return nil, nil, err
		}
		if e.Precision, err = e.Precision.resolve(); err != nil {
			return nil, nil, err
		}
		if e.Attack.IsNone() && len(e.Targets) > 0 {
			return nil, nil, fault.Newf("there is no attack to transfer; name one, such as `attack` pgd `eps` 0.5")
		}
		paths = slices.Concat(paths, e.sources(), e.Targets)
	}
	src, err := all[0].source(testPart, paths...)
	if err != nil {
		return nil, nil, err
	}
	err = withWorker(device, engine.Store{}, nil, func(w *worker) (err error) {
		w.quiet = true
		if err := w.keepOpen(paths...); err != nil {
			return err
		}
		if src.dataRef, err = w.numberedFor(ctx, src.dataRef, all[0].Model); err != nil {
			return err
		}
		var checks []*job
		for _, e := range all {
			j := e.job(append(e.sources(), e.Targets...), e.Attack)
			j.Images = src
			checks = append(checks, newJob("", settings{Eval: j}))
		}
		if err := w.check(ctx, checks); err != nil {
			return err
		}
		v := evaluator{worker: w, clean: map[string]*eval.Outcome{}}
		if v.data, v.images, err = w.images(ctx, src); err != nil {
			return err
		}
		for _, v.Evaluation = range all {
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
	clean  map[string]*eval.Outcome // by model files; earlier evaluations' too
}

func (v *evaluator) run(ctx context.Context) (*Evaluated, error) {
	if err := v.checkSave(); err != nil {
		return nil, err
	}
	for _, member := range v.sources() { // alone, since an ensemble hides a member's faults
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
	out.Targets = v.scoreTargets(targets, aims)
	out.Warnings = append(out.Warnings, v.attackWarnings(out.Eps)...)
	switch {
	case isArchive(v.Save):
		err = v.saveArrays(ctx, examples, own, targets)
	case v.Save != "":
		out.Rounded, err = v.savePNGs(ctx, examples, out.Eps, aims)
	}
	return out, err
}

// examineMembers takes one gradient of each member of an ensemble, as their mean would hide one that gives none.
func (v *evaluator) examineMembers(ctx context.Context) error {
	if len(v.Ensemble) == 0 {
		return nil
	}
	sample := v.images.Select(number.Spread(v.images.Len(), eval.DefaultBatchSize))
	for _, member := range v.sources() {
		out, err := v.measure(ctx, []string{member}, sample, attacks.Settings{Name: "fgm", Eps: &attacks.Size{}}, "gradients")
		if err != nil {
			return err
		}
		v.worker.warnOf(ctx, member, out.Outcome.Warnings()...)
	}
	return nil
}

// attackWarnings gives the settings that make the attack weaker than its budget, eps, suggests.
func (v *evaluator) attackWarnings(eps *float64) (warnings []string) {
	a := v.Attack
	if len(v.Targets) > 0 && a.Takes("exhaustive") && !a.Takes("step_size") && !a.Exhaustive {
		warnings = append(warnings, fmt.Sprintf("%s leaves each image at the first point that fools the substitute, "+
			"and such examples transfer poorly; set `exhaustive` to carry on", a.Name))
	}
	if slices.Contains(strings.Split(a.Name, "+"), "admix") && (v.BatchSize == 1 || v.images.Len() == 1) {
		warnings = append(warnings, "admix mixes in other images of the batch, and a batch of one has none; take more images, or a larger `batch_size`")
	}
	if a.StepSize != nil {
		step, _ := a.StepSize.Pixels(v.data.units(nil)) // the attack has run with it
		if reach := step * float64(a.Steps); reach < 0.99**eps {
			warnings = append(warnings, fmt.Sprintf("%d × the step size is %.4g, short of eps, %.4g, "+
				"so the attack leaves part of its budget unused; take more or larger steps", a.Steps, reach, *eps))
		}
	}
	return warnings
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
	key := strings.Join(paths, "\x00")
	if v.clean[key] == nil {
		out, err := v.measure(ctx, paths, v.images, attacks.Settings{}, "clean images")
		if err != nil {
			return outcomes{}, err
		}
		v.clean[key] = out.Outcome
		if len(paths) == 1 {
			v.worker.warnOf(ctx, key, out.Outcome.CleanWarnings()...)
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
