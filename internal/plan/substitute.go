package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
)

// conditions lists the regularisers of one network and attack. The baseline, if the
// study has one, is the first that is unclipped and not stopped early.
func (p *planner) conditions(base Condition) (all []Condition) {
	var stopped []Condition
	for _, base.Axes = range p.Study.Grid() {
		c := base
		for _, c.Beta = range p.Study.Beta {
			all = append(all, c)
		}
		if c.Beta, c.EarlyStop = base.Beta, true; p.Study.EarlyStop {
			stopped = append(stopped, c)
		}
	}
	return append(all, stopped...)
}

// addFamily adds the substitutes that share a network and an attack, and so a baseline.
// An external network with a model for each seed joins the first network's family, as a variant.
func (p *planner) addFamily(r recipe, attack attacks.Settings) error {
	conditions := []Condition{{Dataset: p.dataset, Arch: r.Name, Attack: attack, Seed: p.seed}}
	if baseline, found := p.baselines[canon.JSON(attack)]; found && r.PerSeed() {
		conditions[0].Variant = r.Name
		return p.addVariant(conditions[0], r, baseline)
	}
	if !r.External() {
		conditions = p.conditions(conditions[0])
	}
	unregularised := slices.IndexFunc(conditions, func(v Condition) bool { return v.Beta.Unclipped() && !v.EarlyStop })
	first := len(p.Substitutes)
	for i, v := range conditions {
		sub := Substitute{Condition: v}
		if unregularised >= 0 && i != unregularised {
			sub.Baseline = new(first + unregularised)
		}
		if err := p.addSubstitute(sub, r); err != nil {
			return err
		}
	}
	baseline := first + max(unregularised, 0)
	if r.Name == p.substitutes[0].Name {
		p.baselines[canon.JSON(attack)] = baseline
	}
	for _, c := range p.Study.VariantsOf(r.Network) {
		v := p.Substitutes[baseline].Condition
		v.Variant, v.Beta, v.EarlyStop = c.Name, *cmp.Or(c.Beta, &v.Beta), c.EarlyStop
		if c.External() {
			v.Beta = jobs.Beta{}
		}
		if err := p.addVariant(v, r, baseline); err != nil {
			return fault.In("variants: "+c.Name, err)
		}
	}
	return nil
}

// addVariant adds a substitute that is paired with a baseline under its own name.
func (p *planner) addVariant(v Condition, r recipe, baseline int) error {
	if err := p.addSubstitute(Substitute{Condition: v, Baseline: &baseline}, r); err != nil {
		return err
	}
	if p.Substitutes[len(p.Substitutes)-1].Model == p.Substitutes[baseline].Model && p.Study.Variant(v.Variant).EvalAttack == nil {
		return fault.Newf("it changes nothing: the baseline has its settings already")
	}
	return nil
}

func (p *planner) addSubstitute(sub Substitute, r recipe) error {
	r, err := p.vary(r, sub.Condition)
	if err != nil {
		return err
	}
	if r.External() {
		sub.Model = p.external(r, inputs.SubstitutePart, p.name(sub.Condition))
	} else if err := p.addTraining(&sub, r.job); err != nil {
		return err
	}
	p.addCertificate(&sub)
	sub.OnTrain, sub.OnReport = p.attackOnTraining(&sub), p.attack(&sub, sub.Attack, inputs.ReportPart)
	if err := cmp.Or(p.addTransfers(&sub), p.addBound(&sub), checkGame(&sub, r)); err != nil {
		return err
	}
	p.addMeasures(&sub)
	p.Substitutes = append(p.Substitutes, sub)
	return nil
}

// vary returns a network's recipe under one condition.
func (p *planner) vary(r recipe, c Condition) (recipe, error) {
	if r.External() && !p.Study.Variant(c.Variant).External() {
		return r, nil
	}
	n, err := p.Study.Vary(r.Network, c.Attack, c.Axes, c.Variant)
	if err != nil {
		return r, err
	}
	key := canon.JSON(n)
	if _, read := p.varied[key]; !read {
		one, err := recipesOf(p.opener, p.Study.Seeds, n)
		if err != nil {
			return r, err
		}
		p.varied[key] = one[0]
	}
	return p.varied[key], nil
}

// addTraining adds the jobs that make a substitute's model.
func (p *planner) addTraining(sub *Substitute, job jobs.Train) error {
	var baseline jobs.Beta // Only a variant's baseline can be clipped.
	if sub.Variant != "" && sub.Baseline != nil {
		baseline = p.Substitutes[*sub.Baseline].Beta
	}
	if sub.Baseline != nil && job.Recipe.LR == 0 && sub.Beta.Percent != baseline.Percent {
		return fault.Newf("`beta` %v has another default rate than its baseline's %v; give both one `lr`, such as 0.00001", sub.Beta, baseline)
	}
	job.Beta, job.WatchPhi = sub.Beta, p.Study.Bounds.PhiConvention()
	if sub.Beta.Unclipped() || sub.EarlyStop {
		// An unclipped run validates with or without early stopping, so that asking for it later costs no second run.
		job.Validation = new(p.images(inputs.ValidationPart))
	}
	job.ClipKernel = !sub.Beta.Unclipped() && *cmp.Or(p.Study.Variant(sub.Variant).ClipKernel, &p.Study.ClipKernel)
	if c := p.Study.Certify.WithPACBayes(); c != nil && c.DataFree {
		p.addDataFree(sub, job)
		return nil
	} else if c != nil {
		return p.addPosterior(sub, job)
	}
	run := sub.Condition
	run.EarlyStop = false
	sub.Model = p.train(job, p.images(inputs.SubstitutePart), p.name(run))
	sub.Model.EarlyStop = sub.EarlyStop
	return nil
}

func (p *planner) addTransfers(sub *Substitute) error {
	all, err := p.evalAttacks(sub.Attack, p.Study.Variant(sub.Variant).EvalAttack)
	for _, attack := range all {
		for i, r := range p.targets {
			t := Transfer{Attack: attack, Target: p.firstTarget + i}
			show := func(model inputs.ModelRef, name string, of inputs.Part) (examples, scored string) {
				examples = p.attack(sub, attack, of)
				return examples, p.score(model, p.images(of).ExamplesOf(examples), "%s on %s %s examples of %s", name, p.attackName(attack), of, p.name(sub.Condition))
			}
			t.Examples, t.Scored = show(p.Targets[t.Target].Model, r.Name, inputs.ReportPart)
			if p.Study.ChooseBeta && !sub.Beta.Unclipped() && sub.Variant == "" && canon.JSON(attack) == canon.JSON(all[0]) {
				_, t.Validation = show(p.Targets[t.Target].Model, r.Name, inputs.ValidationPart)
			}
			if p.Study.AttackGenErr && !r.External() {
				retrained := func(of inputs.Part) inputs.ModelRef {
					name := fmt.Sprintf("%s on %s %s examples of %s", r.Name, p.attackName(attack), of, p.name(sub.Condition))
					return p.train(r.job, p.images(of).ExamplesOf(p.attack(sub, attack, of)), name)
				}
				_, t.SampleLoss = show(retrained(inputs.SubstitutePart), "retrained "+r.Name, inputs.SubstitutePart)
				_, t.PopulationLoss = show(retrained(inputs.TargetPart), "retrained "+r.Name, inputs.ReportPart)
			}
			sub.Transfers = append(sub.Transfers, t)
		}
	}
	return err
}

// evalAttacks lists the attacks that the targets are shown: a substitute's own and the study's, or a variant's instead.
func (p *planner) evalAttacks(own attacks.Settings, instead *experiments.EvalAttack) ([]attacks.Settings, error) {
	var all []attacks.Settings
	for _, e := range append([]experiments.EvalAttack{experiments.EvalAttack(own)}, p.Study.EvalAttacks...) {
		attack, err := e.Resolved(own)
		if err != nil {
			return nil, fault.In("eval_attacks", err)
		}
		if !attack.IsNone() && !slices.ContainsFunc(all, func(a attacks.Settings) bool { return canon.JSON(a) == canon.JSON(attack) }) {
			all = append(all, attack)
		}
	}
	if all == nil && len(p.targets) > 0 {
		return nil, fault.Newf("there is no attack to show the targets; give attacks or eval_attacks")
	}
	switch {
	case instead == nil:
		return all, nil
	case len(p.targets) == 0:
		return nil, fault.Newf("`eval_attack` needs targets, and the study has none")
	case len(all) != 1:
		return nil, fault.Newf("`eval_attack` replaces the one attack that the targets are shown, and this study has %d", len(all))
	}
	attack, err := instead.Resolved(all[0])
	if err == nil && (attack.IsNone() || canon.JSON(attack) == canon.JSON(all[0])) {
		err = fault.Newf("name an attack other than the baseline's, such as noise")
	}
	return []attacks.Settings{attack}, fault.In("eval_attack", err)
}

// checkGame refuses to ask the attack game of a substitute that will have no generator.
func checkGame(sub *Substitute, r recipe) error {
	shown := jobs.IsGame(sub.Attack) || slices.ContainsFunc(sub.Transfers, func(t Transfer) bool { return jobs.IsGame(t.Attack) })
	switch {
	case !shown || sub.Model.Job == "":
	case r.Train != "":
		return fault.Newf("the attack game needs the generator that its substitute was trained with, and `train` makes none")
	case !jobs.IsGame(r.job.Attack):
		return fault.Newf("the attack game needs the generator that its substitute was trained with; list it under attacks")
	case sub.EarlyStop:
		return jobs.ErrStoppedGame
	}
	return nil
}

// measuredImages is the most reporting images that a substitute's measures are means over.
const measuredImages = 256

func (p *planner) addMeasures(sub *Substitute) {
	if !p.Study.Measures {
		return
	}
	job := &jobs.Measure{Model: sub.Model, Images: p.images(inputs.ReportPart)}
	job.Images.Limit = min(cmp.Or(job.Images.Limit, measuredImages), measuredImages)
	for _, target := range p.Targets[p.firstTarget:] {
		job.Targets = append(job.Targets, target.Model)
	}
	sub.Measures = p.add(job, "measure %s", p.name(sub.Condition))
}
