package experiments

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/fault"
)

// variants lists the regularisers of one network and attack. The twin, if the
// study has one, is the first that is unclipped and not stopped early.
func (p *planner) variants(base Variant) []Variant {
	s, list := p.Study, []Variant{base}
	list = along(list, s.WeightDecay, func(v *Variant, value float64) { v.WeightDecay = &value })
	list = along(list, s.Dropout, func(v *Variant, value float64) { v.Dropout = &value })
	list = along(list, s.BatchNorm, func(v *Variant, value bool) { v.BatchNorm = &value })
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
	if r.Model == "" {
		variants = p.variants(variants[0])
	}
	twin := slices.IndexFunc(variants, func(v Variant) bool { return v.Beta.Unclipped() && !v.EarlyStop })
	first := len(p.Substitutes)
	for i, v := range variants {
		sub := substitutePlan{Variant: v, Model: r.model}
		if twin >= 0 && i != twin {
			sub.Twin = new(first + twin)
		}
		if r.Model == "" {
			job, err := p.substituteJob(r.job, v)
			if err != nil {
				return err
			}
			run := v
			run.EarlyStop = false
			sub.Model = p.train(job, p.images(substitutePart), p.name(run))
			sub.Model.EarlyStop = v.EarlyStop
		}
		sub.OnTrain, sub.OnReport = p.attack(&sub, attack, substitutePart), p.attack(&sub, attack, reportPart)
		if err := cmp.Or(p.addTransfers(&sub), p.addBound(&sub)); err != nil {
			return err
		}
		p.Substitutes = append(p.Substitutes, sub)
	}
	return nil
}

func (p *planner) substituteJob(job trainJob, v Variant) (trainJob, error) {
	job.Attack, job.Beta, job.TrackPhi = v.Attack, v.Beta, p.Study.Bounds.phiConvention()
	if v.Beta.Unclipped() {
		// With or without early stopping, so that asking for it later costs no second run.
		job.Validation = new(p.images(validationPart))
	} else {
		job.ClipKernel = p.Study.ClipKernel
	}
	job.Recipe.WeightDecay = *cmp.Or(v.WeightDecay, &job.Recipe.WeightDecay)
	if v.Dropout == nil && v.BatchNorm == nil {
		return job, nil
	}
	if job.Spec == nil {
		return job, fault.Newf("dropout and batch_norm can be axes only of a built-in network")
	}
	spec := *job.Spec
	spec.Dropout, spec.BatchNorm = cmp.Or(v.Dropout, spec.Dropout), cmp.Or(v.BatchNorm, spec.BatchNorm)
	spec, err := spec.Resolve()
	job.Spec = &spec
	return job, err
}

func (p *planner) addTransfers(sub *substitutePlan) error {
	shown, err := p.shownAttacks(sub.Attack)
	for _, attack := range shown {
		for i, r := range p.targets {
			t := transferPlan{Attack: attack, Target: p.firstTarget + i}
			show := func(model modelRef, name string, of part) (examples, scored string) {
				examples = p.attack(sub, attack, of)
				return examples, p.score(model, p.images(of).attackedBy(examples), "%s on %s %s examples of %s", name, p.attackName(attack), of, p.name(sub.Variant))
			}
			t.Examples, t.Scored = show(p.Targets[t.Target].Model, r.Name, reportPart)
			if p.Study.ChooseBeta && !sub.Beta.Unclipped() && canonical(attack) == canonical(shown[0]) {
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

// shownAttacks lists the attacks whose examples the targets see: the substitute's own, then the study's others.
func (p *planner) shownAttacks(own attacks.Settings) ([]attacks.Settings, error) {
	var shown []attacks.Settings
	for _, e := range append([]EvalAttack{EvalAttack(own)}, p.Study.EvalAttacks...) {
		attack, err := e.resolve(own)
		if err != nil {
			return nil, fault.In("eval_attacks", err)
		}
		if !attack.IsNone() && !slices.ContainsFunc(shown, func(a attacks.Settings) bool { return canonical(a) == canonical(attack) }) {
			shown = append(shown, attack)
		}
	}
	if shown == nil && len(p.targets) > 0 {
		return nil, fault.Newf("there is no attack to show the targets; give attacks or eval_attacks")
	}
	return shown, nil
}
