package experiments

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/train"
)

// variants lists the regularisers of one network and attack. The twin, if the
// study has one, is the first that is unclipped and not stopped early.
func (p *planner) variants(base Variant) []Variant {
	s, list := p.Study, []Variant{base}
	for _, a := range s.axes() {
		list = along(list, a.values(s), a.set)
	}
	variants := along(list, s.Beta, func(v *Variant, value Beta) { v.Beta = value })
	if s.EarlyStop {
		variants = append(variants, along(list, []bool{true}, func(v *Variant, value bool) { v.EarlyStop = value })...)
	}
	return variants
}

func along[T any](variants []Variant, axis []T, set func(*Variant, T)) (crossed []Variant) {
	if len(axis) == 0 {
		return variants
	}
	for _, v := range variants {
		for _, value := range axis {
			set(&v, value)
			crossed = append(crossed, v)
		}
	}
	return crossed
}

// addFamily adds the substitutes that share a network and an attack, and so a twin.
func (p *planner) addFamily(r recipe, attack attacks.Settings) error {
	variants := []Variant{{Dataset: p.dataset, Arch: r.Name, Attack: attack, Beta: Beta(math.Inf(1)), Seed: p.seed}}
	if r.Model != "" {
		return p.addSubstitute(substitutePlan{Variant: variants[0]}, r)
	}
	variants = p.variants(variants[0])
	twin := slices.IndexFunc(variants, func(v Variant) bool { return v.Beta.Unclipped() && !v.EarlyStop })
	first := len(p.Substitutes)
	for i, v := range variants {
		sub := substitutePlan{Variant: v}
		if twin >= 0 && i != twin {
			sub.Twin = new(first + twin)
		}
		if err := p.addSubstitute(sub, r); err != nil {
			return err
		}
	}
	baseline := first + max(twin, 0)
	for _, c := range p.Study.Variants {
		v := p.Substitutes[baseline].Variant
		v.Change, v.Beta, v.EarlyStop = c.Name, *cmp.Or(c.Beta, &v.Beta), c.EarlyStop
		if err := p.addSubstitute(substitutePlan{Variant: v, Twin: &baseline}, r); err != nil {
			return fault.In("variants: "+c.Name, err)
		}
		if p.Substitutes[len(p.Substitutes)-1].Model == p.Substitutes[baseline].Model {
			return fault.Newf("the variant %s changes nothing: the baseline has its settings already", c.Name)
		}
	}
	return nil
}

func (p *planner) addSubstitute(sub substitutePlan, r recipe) error {
	r, err := p.vary(r, sub.Variant)
	if err != nil {
		return err
	}
	if sub.Model = r.model; r.Model == "" {
		if err := p.addTraining(&sub, r.job); err != nil {
			return err
		}
	}
	p.addCertificate(&sub)
	sub.OnTrain, sub.OnReport = p.attackOnTraining(&sub), p.attack(&sub, sub.Attack, reportPart)
	if err := cmp.Or(p.addTransfers(&sub), p.addBound(&sub), checkGame(&sub, r.job.Attack)); err != nil {
		return err
	}
	p.addMeasures(&sub)
	p.Substitutes = append(p.Substitutes, sub)
	return nil
}

// vary returns a network's recipe under one attack, on each of the study's axes, and as one of its variants.
func (p *planner) vary(r recipe, v Variant) (recipe, error) {
	if r.Model != "" {
		return r, nil
	}
	n := clone(r.Network) // An axis may write into its lists.
	n.Attacks = []attacks.Settings{v.Attack}
	for _, a := range p.Study.axes() {
		value, _ := a.Read(a.get(v)) // The study is resolved.
		if a.apply(&n, value); r.job.Spec == nil && !reflect.DeepEqual(n.Spec, r.Spec) {
			return r, fault.Newf("%s can be an axis only of a built-in network", a.Key)
		}
	}
	n, err := p.Study.Change(v.Change).apply(n).resolve(train.Settings{})
	if err != nil {
		return r, err
	}
	key := canonical(n)
	if _, read := p.varied[key]; !read {
		one, err := p.recipes([]Network{n})
		if err != nil {
			return r, err
		}
		p.varied[key] = one[0]
	}
	return p.varied[key], nil
}

// addTraining adds the jobs that make a substitute's model.
func (p *planner) addTraining(sub *substitutePlan, job trainJob) error {
	job.Beta, job.WatchPhi = sub.Beta, p.Study.Bounds.phiConvention()
	if sub.Beta.Unclipped() || sub.EarlyStop {
		// An unclipped run validates with or without early stopping, so that asking for it later costs no second run.
		job.Validation = new(p.images(validationPart))
	}
	job.ClipKernel = !sub.Beta.Unclipped() && *cmp.Or(p.Study.Change(sub.Change).ClipKernel, &p.Study.ClipKernel)
	if p.Study.Certify.pacBayes() != nil {
		return p.addPosterior(sub, job)
	}
	run := sub.Variant
	run.EarlyStop = false
	sub.Model = p.train(job, p.images(substitutePart), p.name(run))
	sub.Model.EarlyStop = sub.EarlyStop
	return nil
}

func (p *planner) addTransfers(sub *substitutePlan) error {
	all, err := p.evalAttacks(sub.Attack)
	for _, attack := range all {
		for i, r := range p.targets {
			t := transferPlan{Attack: attack, Target: p.firstTarget + i}
			show := func(model modelRef, name string, of part) (examples, scored string) {
				examples = p.attack(sub, attack, of)
				return examples, p.score(model, p.images(of).attackedBy(examples), "%s on %s %s examples of %s", name, p.attackName(attack), of, p.name(sub.Variant))
			}
			t.Examples, t.Scored = show(p.Targets[t.Target].Model, r.Name, reportPart)
			if p.Study.ChooseBeta && !sub.Beta.Unclipped() && sub.Change == "" && canonical(attack) == canonical(all[0]) {
				_, t.Validation = show(p.Targets[t.Target].Model, r.Name, validationPart)
			}
			if p.Study.AttackGenErr && r.Model == "" {
				retrained := func(of part) modelRef {
					name := fmt.Sprintf("%s on %s %s examples of %s", r.Name, p.attackName(attack), of, p.name(sub.Variant))
					return p.train(r.job, p.images(of).attackedBy(p.attack(sub, attack, of)), name)
				}
				_, t.SampleLoss = show(retrained(substitutePart), "retrained "+r.Name, substitutePart)
				_, t.PopulationLoss = show(retrained(targetPart), "retrained "+r.Name, reportPart)
			}
			sub.Transfers = append(sub.Transfers, t)
		}
	}
	return err
}

// evalAttacks lists the attacks whose examples the targets see: the substitute's own, then the study's others.
func (p *planner) evalAttacks(own attacks.Settings) ([]attacks.Settings, error) {
	var all []attacks.Settings
	for _, e := range append([]EvalAttack{EvalAttack(own)}, p.Study.EvalAttacks...) {
		attack, err := e.resolve(own)
		if err != nil {
			return nil, fault.In("eval_attacks", err)
		}
		if !attack.IsNone() && !slices.ContainsFunc(all, func(a attacks.Settings) bool { return canonical(a) == canonical(attack) }) {
			all = append(all, attack)
		}
	}
	if all == nil && len(p.targets) > 0 {
		return nil, fault.Newf("there is no attack to show the targets; give attacks or eval_attacks")
	}
	return all, nil
}
