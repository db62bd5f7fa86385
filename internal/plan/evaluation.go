package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/examples"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
)

// Evaluation measures each of some sources, clean and under each of some attacks, and shows the adversarial examples to any targets.
type Evaluation struct {
	Sources [][]string // Each is one model, or an ensemble whose logits are averaged.
	Attacks []attacks.Settings
	Targets []string

	Examples []ExampleSet // Each is a further row.

	Substitute string // the path of a model that gives the attacks their gradients
	Checks     bool   // whether each attack ends with the checks for masked gradients

	inputs.Selection
	inputs.ModelOptions
	Seed      int
	BatchSize int
	Precision jobs.Precision       // Only BF16 changes anything: measurements are otherwise in fp32.
	Save      examples.Destination // of the last row's examples
}

// A Comparison is an evaluation's names, and which jobs each row comes from.
type Comparison struct {
	Data    string   `json:"data"`
	Seed    int      `json:"seed"`
	Targets []string `json:"targets"`      // their names
	Paths   []string `json:"target_paths"` // as they were given
	Rows    []Row    `json:"rows"`

	// Identities has the rows' clean images by [Row.CleanJob], where different jobs may have the same.
	Identities map[string]examples.Identity `json:"identities,omitempty"`

	Save examples.Destination `json:"-"`
}

// A Row is one attack on one source.
type Row struct {
	Source string           `json:"source"`
	From   []string         `json:"from"`
	Attack attacks.Settings `json:"attack"`

	Members   []string    `json:"members"`             // each of the source's models on the clean images
	Gradients []string    `json:"gradients,omitempty"` // each member of an ensemble under one gradient
	Own       [2]string   `json:"own"`                 // the source on the clean images, and under the attack
	Targets   [][2]string `json:"targets"`             // each target on the clean images, and on the examples

	Kept    string `json:"-"` // the job that holds the examples to be saved
	Rounded *Row   `json:"-"` // the same models on those examples, rounded to PNG files
}

// An evaluationPlanner adds an evaluation's jobs, one row at a time.
type evaluationPlanner struct {
	Evaluation
	plan   *Plan
	refs   map[string]inputs.ModelRef // by path
	images inputs.Source              // of the current source

	substitute *inputs.ModelRef
}

// Plan implements [Command].
func (e Evaluation) Plan(ctx context.Context, o *inputs.Opener) (_ *Plan, err error) {
	if e.Precision, err = e.Precision.Resolve(); err != nil {
		return nil, err
	}
	if e.Attacks, err = e.resolveAttacks(); err != nil {
		return nil, err
	}
	paths := slices.Concat(e.Targets, slices.Concat(e.Sources...))
	names, dataset := inputs.ModelNames(paths), experiments.Dataset{Name: e.Data}.Resolved().Name
	if strings.Trim(dataset, ".") == "" { // A path such as . names no folder by itself.
		dataset = filepath.Base(inputs.Absolute(e.Data))
	}
	p := &evaluationPlanner{Evaluation: e, plan: newPlan("Transfer on "+dataset, o), refs: map[string]inputs.ModelRef{}}
	p.plan.Comparison = &Comparison{Data: dataset, Seed: e.Seed, Targets: names[:len(e.Targets)], Paths: e.Targets, Save: e.Save}
	refs, err := resizedRefs(o, e.ModelOptions, paths...)
	if err != nil {
		return nil, err
	}
	for i, path := range paths {
		p.refs[path] = refs[i]
	}
	if err := p.readSubstitute(o); err != nil {
		return nil, err
	}
	names = names[len(e.Targets):]
	for i, from := range e.Sources {
		if err := p.selectImages(ctx, o, from[0]); err != nil {
			return nil, err
		}
		for j, attack := range e.Attacks {
			isSaved := e.Save.Path != "" && i == len(e.Sources)-1 && j == len(e.Attacks)-1
			p.addRow(Row{Source: strings.Join(names[:len(from)], " + "), From: from, Attack: attack}, isSaved)
		}
		names = names[len(from):]
	}
	if p.images.LabelledBy != "" { // Each table must say so, or its accuracies would pass for true ones.
		p.plan.Comparison.Data += ", labelled by the source"
	}
	if err := p.addExamples(ctx, o); err != nil {
		return nil, err
	}
	if err := p.identifyImages(ctx, o); err != nil || e.Save == (examples.Destination{}) {
		return p.plan, err
	}
	_, images, err := o.Images(ctx, p.images)
	if err != nil {
		return nil, err
	}
	return p.plan, e.Save.Check(images, inputs.GuardOf([]string{e.Data}, append(paths, e.Substitute)...))
}

func (e Evaluation) resolveAttacks() (all []attacks.Settings, _ error) {
	for _, given := range e.Attacks {
		attack, err := jobs.ResolveAttack(given)
		switch {
		case err != nil:
			return nil, err
		case len(e.Targets) > 0 && attack.IsNone():
			return nil, fault.Newf("there is no attack to transfer; name one, such as `attack` pgd `eps` 0.5")
		case len(e.Targets) > 0:
			attack = forTargets(attack)
		}
		all = append(all, attack)
	}
	return all, nil
}

func (p *evaluationPlanner) readSubstitute(o *inputs.Opener) error {
	if p.Substitute == "" {
		if slices.ContainsFunc(p.Attacks, func(a attacks.Settings) bool { return a.Name == "gfcs" }) {
			return fault.Newf("the attack gfcs takes its directions from another model; give advgap eval one as `substitute`")
		}
		return nil
	} else if !slices.ContainsFunc(p.Attacks, func(a attacks.Settings) bool { return !a.IsNone() }) {
		return fault.Newf("`substitute` gives an attack its gradients, and there is no attack; give `eps`")
	}
	refs, err := resizedRefs(o, p.ModelOptions, p.Substitute)
	if err == nil {
		p.substitute = &refs[0]
	}
	return err
}

// resizedRefs names outside models that may be shown images which were sized for another.
func resizedRefs(o *inputs.Opener, options inputs.ModelOptions, paths ...string) (refs []inputs.ModelRef, _ error) {
	for _, path := range paths {
		ref, err := modelRef(o, path, options)
		if ref.Resized = true; err != nil {
			return nil, err
		}
		refs = append(refs, ref)
	}
	return refs, nil
}

func (p *evaluationPlanner) refsOf(paths ...string) (refs []inputs.ModelRef) {
	for _, path := range paths {
		refs = append(refs, p.refs[path])
	}
	return refs
}

// selectImages names the images of a source by its first model: at that model's size and with the labels that
// suit it, and without any that one of all the models has seen.
func (p *evaluationPlanner) selectImages(ctx context.Context, o *inputs.Opener, first string) (err error) {
	model, all := p.refs[first], p.refsOf(slices.Sorted(maps.Keys(p.refs))...)
	model.Resized = false // Only the other models have images resized for them.
	if p.images, err = o.Select(p.Selection, inputs.TestPart, append([]inputs.ModelRef{model}, all...)...); err != nil {
		return err
	}
	if p.images.DataRef, err = o.LabelledFor(ctx, p.images.DataRef, model); err != nil {
		return err
	}
	d, err := o.Dataset(ctx, p.images.DataRef)
	if err == nil {
		err = o.CheckInput(model, d)
	}
	if err == nil {
		err = o.CheckSharedNormalization(ctx, all, d, d.Split(p.images.Part))
	}
	if err == nil {
		p.images, err = o.HeldOut(ctx, p.images, all...)
	}
	return err
}

// eval returns the job that shows images to an ensemble.
func (p *evaluationPlanner) eval(images inputs.Source, paths ...string) *jobs.Eval {
	refs := p.refsOf(paths...)
	return &jobs.Eval{Model: refs[0], Ensemble: refs[1:], Images: images, Seed: p.Seed, BatchSize: p.BatchSize, Precision: p.Precision}
}

// oneGradient is an attack that moves nothing, and so only tries a model's gradient.
var oneGradient = attacks.Settings{Name: "fgm", Norm: attacks.L2, Eps: &attacks.Size{}}

func (p *evaluationPlanner) addRow(row Row, isSaved bool) {
	const onClean = "score %s on clean images"
	own := p.eval(p.images, row.From...)
	if own.Keep = isSaved && row.Attack.IsNone(); len(row.From) > 1 {
		for _, path := range row.From { // An ensemble hides the faults of its members, so each is tried alone.
			row.Members = append(row.Members, p.plan.add(p.eval(p.images, path), onClean, inputs.ModelName(path)))
			gradient := p.eval(p.images, path)
			gradient.Attack, gradient.Images.Limit = oneGradient, min(cmp.Or(p.images.Limit, eval.DefaultBatchSize), eval.DefaultBatchSize)
			row.Gradients = append(row.Gradients, p.plan.add(gradient, "try the gradient of %s", inputs.ModelName(path)))
		}
	}
	if row.Own[0] = p.plan.add(own, onClean, row.Source); row.Members == nil {
		row.Members = []string{row.Own[0]}
	}
	clean := p.showTargets(p.images, "clean images") // They come before a long attack, in case the labels are refused.
	if row.Kept = row.Own[0]; !row.Attack.IsNone() {
		attack := p.eval(p.images, row.From...)
		attack.Attack, attack.Keep = row.Attack, isSaved || len(p.Targets) > 0
		attack.Substitute, attack.Checks = p.substitute, p.Checks
		row.Own[1] = p.plan.add(attack, "attack %s with %v", row.Source, row.Attack)
		row.Kept = row.Own[1]
	}
	row.Targets = zip(clean, p.showTargets(p.images.ExamplesOf(row.Kept), fmt.Sprintf("%v examples of %s", row.Attack, row.Source)))
	if isSaved && !p.Save.IsArchive() {
		row.Kept = p.plan.add(&jobs.Round{Images: p.images.ExamplesOf(row.Kept), Attack: row.Attack}, "round the examples")
		rounded := p.images.ExamplesOf(row.Kept)
		row.Rounded = &Row{Own: [2]string{row.Own[0], p.plan.add(p.eval(rounded, row.From...), "score %s on PNG files", row.Source)}}
		row.Rounded.Targets = zip(clean, p.showTargets(rounded, "PNG files"))
	} else if !isSaved {
		row.Kept = ""
	}
	p.plan.Comparison.Rows = append(p.plan.Comparison.Rows, row)
}

// showTargets adds a job for each target on some images.
func (p *evaluationPlanner) showTargets(images inputs.Source, what string) (ids []string) {
	for i, path := range p.Targets {
		ids = append(ids, p.plan.add(p.eval(images, path), "score %s on %s", p.plan.Comparison.Targets[i], what))
	}
	return ids
}

func zip(clean, attacked []string) (pairs [][2]string) {
	for i := range clean {
		pairs = append(pairs, [2]string{clean[i], attacked[i]})
	}
	return pairs
}

// Saved returns the job whose examples are to be saved, or "".
func (p *Plan) Saved() string {
	if p.Comparison == nil {
		return ""
	}
	return p.Comparison.Rows[len(p.Comparison.Rows)-1].Kept
}
