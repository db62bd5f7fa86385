package experiments

import (
	"cmp"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/internal/fault"
)

// StudyBounds asks a study for the bounds of each substitute, and for Φ over the epochs.
type StudyBounds struct {
	Enabled *bool `json:"enabled,omitempty" read:"short"` // nil means true
	bounds.Settings
	Bracket *bool       `json:"bracket,omitempty"` // nil means true
	Attack  *EvalAttack `json:"attack,omitempty"`  // finds the robust margins; nil means PGD within a certified budget, or else each substitute's own
}

func (b *StudyBounds) resolve() (*StudyBounds, error) {
	if b == nil || b.Enabled != nil && !*b.Enabled {
		return nil, nil
	}
	settings, err := b.Resolve()
	return &StudyBounds{Settings: settings, Bracket: b.Bracket, Attack: b.Attack}, err
}

func (b *StudyBounds) phiConvention() bounds.Convention {
	if b == nil {
		return ""
	}
	return b.Convention
}

func (p *planner) addBound(sub *substitutePlan) error {
	request := p.Study.Bounds
	if request == nil {
		return nil
	}
	usual := sub.Attack
	if c := p.Study.Certify; c != nil {
		usual = attackWithin(c.Settings)
	} else if isGame(usual) { // A generator does not search for the least margin.
		usual = attacks.Settings{Name: "pgd"}
	}
	attack, err := cmp.Or(request.Attack, (*EvalAttack)(&usual)).resolve(sub.Attack)
	job := &boundJob{
		Settings: request.Settings, Model: sub.Model, Attack: attack, Seed: p.seed,
		Train: p.images(substitutePart), Test: new(p.images(reportPart)), NoBracket: !*cmp.Or(request.Bracket, new(true)),
	}
	for _, target := range p.Targets[p.firstTarget:] {
		job.Targets = append(job.Targets, target.Model)
	}
	sub.Bound = p.add(settings{Bound: job}, "bound %s", p.name(sub.Variant))
	return fault.In("bounds", err)
}
