package experiments

import (
	"cmp"
	"context"
	"fmt"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/measure"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/torch"
)

// A Selection picks images outside a study.
type Selection struct {
	Data   string // a data set's name or path
	Split  string // "train" or "test"; "" means the usual one for the job
	Limit  int    // the first so many, in file order; 0 means all
	Resize int    // 0 means as the models ask
}

// source names the selection's images, at the size that the given model files ask for.
func (s Selection) source(usual part, models ...string) (source, error) {
	split, err := names.Find("split", cmp.Or(s.Split, string(usual)), []string{string(trainPart), string(testPart)})
	if err == nil && s.Limit < 0 {
		err = fault.Newf("the limit %d is negative", s.Limit)
	}
	if err == nil && s.Resize == 0 {
		s.Resize, err = storedResize(models...)
	}
	ref := dataRef{Data: s.Data, Resize: s.Resize, Channels: storedChannels(models...), Training: part(split) == trainPart}
	return source{dataRef: ref, Part: part(split), Limit: s.Limit}, err
}

// Evaluation measures a model file, clean and under an attack, and shows the
// attack's examples to any targets. A model file is advgap's own, or TorchScript.
type Evaluation struct {
	Model   string
	Targets []string
	Selection
	Attack    attacks.Settings
	Seed      int
	BatchSize int
	Precision Precision // only BF16 changes anything: measurements are otherwise in fp32
	Save      string    // an .npz file for the images, examples, predictions and margins
}

// Evaluated is the result of an [Evaluation].
type Evaluated struct {
	N int `json:"n"`
	Score
	Attack   attacks.Settings `json:"attack"`
	Eps      *float64         `json:"eps"` // in pixel units
	Classes  []ClassScore     `json:"classes"`
	Targets  []TargetScore    `json:"targets,omitempty"`
	Warnings []string         `json:"warnings,omitempty"`
}

// A Score counts the images that a model gets right, clean and under the attack.
// What is undefined is nil.
type Score struct {
	Correct        int      `json:"correct"`
	Accuracy       *float64 `json:"accuracy"`
	RobustCorrect  *int     `json:"robust_correct"`
	RobustAccuracy *float64 `json:"robust_accuracy"`
}

// A ClassScore is the score on the N images of one class.
type ClassScore struct {
	Class string `json:"class"`
	N     int    `json:"n"`
	Score
}

// A TargetScore is how the examples fare on one target.
type TargetScore struct {
	Model    string      `json:"model"`
	Correct  int         `json:"correct"` // of the clean images
	Fooled   int         `json:"fooled"`  // of those
	Rate     *float64    `json:"rate"`
	RateCI95 *[2]float64 `json:"rate_ci95"`
	ErrorAll *float64    `json:"error_all"`
}

// shown is what one model made of the clean images and of the examples.
type shown struct{ clean, attacked *measure.Outcome }

// Run makes the evaluation, with the jobs that a study would use.
func (e Evaluation) Run(ctx context.Context, device torch.Device) (out *Evaluated, err error) {
	if e.Attack, err = e.Attack.Resolve(); err != nil {
		return nil, err
	}
	if e.Attack.IsNone() && len(e.Targets) > 0 {
		return nil, fault.Newf("there is no attack to transfer; name one, such as --attack pgd --eps 0.5")
	}
	paths := append([]string{e.Model}, e.Targets...)
	src, err := e.source(testPart, paths...)
	if err != nil {
		return nil, err
	}
	var checks []*job
	for _, path := range paths {
		checks = append(checks, newJob("", settings{Eval: &evalJob{Model: modelRef{File: path}, Images: src, Attack: e.Attack}}))
	}
	err = withWorker(device, "", nil, func(w *worker) (err error) {
		if err = w.check(ctx, checks); err == nil {
			out, err = e.run(ctx, w, src)
		}
		return err
	})
	return out, err
}

func (e Evaluation) run(ctx context.Context, w *worker, src source) (*Evaluated, error) {
	d, images, err := w.images(ctx, src)
	if err != nil {
		return nil, err
	}
	show := func(path string, images *data.Images, attack attacks.Settings) result {
		j := evalJob{Model: modelRef{File: path}, Attack: attack, Seed: e.Seed, BatchSize: e.BatchSize, Precision: e.Precision}
		j.Keep = !attack.IsNone() && (e.Save != "" || len(e.Targets) > 0)
		var out result
		if err == nil {
			out, err = j.measure(ctx, w, fmt.Sprintf("%s, attack %v", modelName(path), attack), d, images)
		}
		return out
	}
	out := &Evaluated{N: images.Len(), Attack: e.Attack}
	own, examples := shown{clean: show(e.Model, images, attacks.Settings{}).Outcome}, images
	if !e.Attack.IsNone() {
		attacked := show(e.Model, images, e.Attack)
		if err != nil {
			return nil, err
		}
		out.Eps, own.attacked, examples = attacked.Eps, attacked.Outcome, attacked.Outcome.Examples
	}
	var targets []shown
	for _, path := range e.Targets {
		targets = append(targets, shown{show(path, images, attacks.Settings{}).Outcome, show(path, examples, attacks.Settings{}).Outcome})
	}
	if err != nil {
		return nil, err
	}
	out.fill(d.Classes, own, e.Targets, targets)
	if e.Save == "" {
		return out, nil
	}
	arrays := own.arrays("")
	for i, target := range targets {
		arrays = append(arrays, target.arrays(fmt.Sprintf("target%d_", i))...)
	}
	return out, writeExamples(e.Save, asFloats(images), asFloats(examples), arrays...)
}

func (out *Evaluated) fill(classes []string, own shown, paths []string, targets []shown) {
	_, out.Score = own.score(func(int) bool { return true })
	for label, name := range classes {
		n, score := own.score(func(y int) bool { return y == label })
		out.Classes = append(out.Classes, ClassScore{name, n, score})
	}
	for i, t := range targets {
		rate := errorRate(t.attacked, t.clean)
		out.Targets = append(out.Targets, TargetScore{paths[i], rate.Of, rate.Count, rate.Value(), rate.Interval(), errorRate(t.attacked).Value()})
	}
	if own.clean.Constant() {
		out.Warnings = append(out.Warnings, "the model predicts one class for every image")
	}
	out.Warnings = append(out.Warnings, cmp.Or(own.attacked, own.clean).Warnings()...)
}

// score counts over the images whose label is wanted.
func (s shown) score(wanted func(label int) bool) (n int, score Score) {
	right := func(out *measure.Outcome) (r Rate) {
		for i, label := range out.Labels {
			if wanted(label) {
				if r.Of++; out.Right(i) {
					r.Count++
				}
			}
		}
		return r
	}
	clean := right(s.clean)
	score = Score{Correct: clean.Count, Accuracy: clean.Value()}
	if s.attacked != nil {
		robust := right(s.attacked)
		score.RobustCorrect, score.RobustAccuracy = &robust.Count, robust.Value()
	}
	return clean.Of, score
}

func (s shown) arrays(prefix string) (arrays []npz.Array) {
	for i, out := range []*measure.Outcome{s.clean, cmp.Or(s.attacked, s.clean)} {
		suffix := []string{"", "_adv"}[i]
		arrays = append(arrays, intArray(prefix+"pred"+suffix, out.Predictions),
			npz.Array{Name: prefix + "margin" + suffix, Shape: []int{len(out.Margins)}, Values: convert[float32](out.Margins)})
	}
	return arrays
}
