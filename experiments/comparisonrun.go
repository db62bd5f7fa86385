package experiments

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

// A comparisonPlan is a comparison's names, and which jobs each row comes from.
type comparisonPlan struct {
	Data    string    `json:"data"`
	Seed    int       `json:"seed"`
	Targets []string  `json:"targets"`      // their names
	Paths   []string  `json:"target_paths"` // as they were given
	Rows    []rowPlan `json:"rows"`
}

type rowPlan struct {
	Source string           `json:"source"`
	From   []string         `json:"from"`
	Attack attacks.Settings `json:"attack"`

	Members   []string    `json:"members"`             // each of the source's models on the clean images
	Gradients []string    `json:"gradients,omitempty"` // each member of an ensemble under one gradient
	Own       [2]string   `json:"own"`                 // the source on the clean images, and under the attack
	Targets   [][2]string `json:"targets"`             // each target on the clean images, and on the examples
}

// NewRun plans [Evaluation.Compare] as a run, which keeps its work in dir and has a report. It writes nothing.
func (e Evaluation) NewRun(sources [][]string, all []attacks.Settings, dir string) (*Run, error) {
	if e.Save != "" {
		return nil, fault.Newf("a run folder keeps all its examples, under jobs; leave `save` out, or `out`")
	}
	crossed, err := e.crossed(sources, all)
	if err != nil {
		return nil, err
	}
	names := newComparison(crossed)
	p := &planner{known: map[string]bool{}, plan: &plan{
		Study: &Study{Name: "Transfer on " + names.Data}, Store: ownStore, Files: files{},
		Comparison: &comparisonPlan{Data: names.Data, Seed: e.Seed, Targets: names.Targets, Paths: crossed[0].Targets},
	}}
	set := Dataset{Name: e.Data}.resolve()
	if p.data.Data, err = p.Files.add(cmp.Or(set.Path, set.Name), data.Fingerprint); err != nil {
		return nil, err
	}
	keys := map[string]string{}
	for _, path := range modelsOf(crossed) {
		if keys[path], err = p.Files.add(absolute(path), modelDigest); err != nil {
			return nil, err
		}
	}
	var images map[string]source
	if err := withWorker(torch.CPU, engine.Store{}, nil, func(w *worker) (err error) {
		images, err = w.testImages(context.Background(), crossed)
		return err
	}); err != nil {
		return nil, err
	}
	for i, e := range crossed {
		p.addRow(e, names.Rows[i].Source, images[e.Model], keys)
	}
	if images[crossed[0].Model].LabelledBy != "" { // Each table must say so, or its accuracies would pass for true ones.
		p.Comparison.Data += ", labelled by the source"
	}
	return &Run{dir: dir, plan: p.plan}, nil
}

// addRow adds an evaluation's jobs. keys gives each model's key among the plan's files.
func (p *planner) addRow(e Evaluation, name string, images source, keys map[string]string) {
	row := rowPlan{Source: name, From: e.sources(), Attack: e.Attack}
	keysOf := func(paths []string) (files []string) {
		for _, path := range paths {
			files = append(files, keys[path])
		}
		return files
	}
	images.Data, images.LabelledBy, images.Without = p.data.Data, keys[images.LabelledBy], listOf(keysOf(images.Without.keys()))
	show := func(paths []string, attack attacks.Settings, on source, format string, args ...any) string {
		j := e.job(keysOf(paths), attack)
		j.Images, j.Keep = on, j.Keep && attack != oneGradient
		return p.add(settings{Eval: j}, format, args...)
	}
	clean := func(name string, paths ...string) string {
		return show(paths, attacks.Settings{}, images, "score %s on clean images", name)
	}
	row.Own = [2]string{clean(name, row.From...), show(row.From, e.Attack, images, "attack %s with %v", name, e.Attack)}
	for _, path := range row.From {
		row.Members = append(row.Members, clean(modelName(path), path))
		if batch := images; len(row.From) > 1 { // as [evaluator.examineMembers] does
			batch.Limit = min(cmp.Or(images.Limit, eval.DefaultBatchSize), eval.DefaultBatchSize)
			row.Gradients = append(row.Gradients, show([]string{path}, oneGradient, batch, "try the gradient of %s", modelName(path)))
		}
	}
	for i, path := range e.Targets {
		target := p.Comparison.Targets[i]
		row.Targets = append(row.Targets, [2]string{
			clean(target, path), show([]string{path}, attacks.Settings{}, images.attackedBy(row.Own[1]), "score %s on %v examples of %s", target, e.Attack, name),
		})
	}
	p.Comparison.Rows = append(p.Comparison.Rows, row)
}

// comparison returns the rows whose jobs are all done, or nil if the run is a study.
func (r *reader) comparison(p *comparisonPlan) *Comparison {
	if p == nil {
		return nil
	}
	c := &Comparison{Data: p.Data, Targets: p.Targets, Seed: p.Seed}
	var warnings []string
	both := func(ids [2]string) outcomes { return outcomes{r.outcome(ids[0]), r.outcome(ids[1])} }
	for _, row := range p.Rows {
		own, members, targets := both(row.Own), make([]*eval.Outcome, len(row.Members)), make([]outcomes, len(row.Targets))
		for i, id := range row.Members {
			members[i] = r.outcome(id)
		}
		for i, ids := range row.Targets {
			targets[i] = both(ids)
		}
		if slices.Contains(members, nil) || slices.ContainsFunc(append(targets, own), func(o outcomes) bool { return o.clean == nil || o.attacked == nil }) {
			continue
		}
		for _, id := range slices.Concat(row.Members, row.Own[:]) {
			warnings = addNew(warnings, r.result(id).Warnings...)
		}
		for i, member := range members {
			warnings = addNew(warnings, about(row.From[i], member.CleanWarnings())...)
		}
		for i, id := range row.Gradients {
			if out := r.outcome(id); out != nil {
				warnings = addNew(warnings, about(row.From[i], out.Warnings())...)
			}
		}
		for i, target := range targets {
			warnings = addNew(warnings, r.result(row.Targets[i][0]).Warnings...)
			warnings = addNew(warnings, about(p.Paths[i], target.clean.CleanWarnings())...)
		}
		made := r.result(row.Own[1])
		out := &Evaluated{N: made.Images, Attack: row.Attack, Eps: made.Eps, Gradients: row.Attack.GradientCount(), Preprocessing: made.Preprocessing}
		out.fill(made.Classes, own)
		out.Warnings = append(out.Warnings, made.Weaknesses...)
		out.Targets = scoreTargets(p.Paths, targets, members, own.attacked.Targets)
		c.Rows = append(c.Rows, &ComparisonRow{row.Source, row.From, out, func(target, n int) ([]Example, error) {
			return pickExamples(filepath.Join(r.store.Dir(row.Own[1]), examplesFile), targets[target], made.Classes, n)
		}})
	}
	c.gather(warnings)
	return c
}

// An Example is an image and its adversarial example, with the classes that a target gives them.
type Example struct {
	Shape            data.Shape
	Clean, Attacked  []float32 // C×H×W, in [0,1]
	Label, Predicted string
}

// Examples returns up to n of a run's examples, of images that a target gets right when clean. Those that fool it come first.
func (row *ComparisonRow) Examples(target, n int) ([]Example, error) {
	if row.examples == nil {
		return nil, nil
	}
	return row.examples(target, n)
}

func pickExamples(path string, target outcomes, classes []string, n int) (examples []Example, _ error) {
	clean, attacked, err := readExamples(path)
	if err != nil {
		return nil, err
	}
	var picked []int
	for _, stands := range []bool{false, true} {
		var alike []int
		for i := range clean.Len() {
			if target.clean.Right(i) && target.attacked.Right(i) == stands {
				alike = append(alike, i)
			}
		}
		for _, place := range number.Spread(len(alike), n-len(picked)) {
			picked = append(picked, alike[place])
		}
	}
	name := func(class int) string {
		if class < len(classes) && !isNumbered(classes) {
			return classes[class]
		}
		return fmt.Sprint("class ", class)
	}
	for _, i := range picked {
		x, err := clean.At(i)
		xAdv, other := attacked.At(i)
		if err := cmp.Or(err, other); err != nil {
			return nil, err
		}
		examples = append(examples, Example{clean.Shape, x, xAdv, name(clean.Labels[i]), name(target.attacked.Predictions[i])})
	}
	return examples, nil
}
