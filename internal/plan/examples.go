package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/examples"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/lists"
)

// An ExampleSet is adversarial examples that another program made.
type ExampleSet struct {
	Name, Path string
	Budget     attacks.Settings // Only its norm, its ε and the target class "data" count.
}

// examplesAttack stands for the unknown attack of an [ExampleSet]. It is not registered, so it has no gradient count.
const examplesAttack = "examples"

// addExamples adds a row for each set of another program's examples.
func (p *evaluationPlanner) addExamples(ctx context.Context, o *inputs.Opener) error {
	if err := p.checkSetNames(); err != nil || p.Examples == nil {
		return err
	}
	c := p.plan.Comparison
	if p.Data == "" {
		p.plan.Study.Name, c.Data = "Transfer of saved examples", "the examples' own"
	}
	labelled := false
	for _, set := range p.Examples {
		job, err := p.addSet(ctx, o, set)
		if err != nil {
			return err
		}
		labelled = labelled || job.Images.LabelledBy != ""
	}
	if labelled {
		c.Data += ", labelled for saved examples by " + c.Targets[0]
	}
	return nil
}

// checkSetNames refuses a name that would not tell a set from another row.
func (p *evaluationPlanner) checkSetNames() error {
	taken := lists.Each(p.Attacks, func(attack attacks.Settings) string { return attack.Name })
	for _, set := range p.Examples {
		if slices.Contains(taken, set.Name) {
			return fault.Newf("two rows would be named %s; give each set its own name, as in `examples` NAME=%s",
				set.Name, set.Path)
		}
		taken = append(taken, set.Name)
	}
	return nil
}

func (p *evaluationPlanner) addSet(ctx context.Context, o *inputs.Opener, set ExampleSet) (_ *jobs.Pair, err error) {
	job := &jobs.Pair{Targets: p.refsOf(p.Targets...)}
	if job.Budget, err = resolveBudget(set.Budget); err != nil {
		return nil, err
	}
	if job.Pairing, err = examples.Pair(ctx, o, set.Path, p.Selection, job.Targets); err != nil {
		return nil, err
	}
	row := Row{Source: set.Name, Attack: job.Budget}
	row.Attack.Name, row.Own[1] = examplesAttack, p.plan.add(job, "pair the examples of %s", set.Name)
	attacked := job.Images.ExamplesOf(row.Own[1])
	clean := attacked
	clean.Clean = true
	row.Targets = zip(p.showTargets(clean, "clean images"), p.showTargets(attacked, "the examples of "+set.Name))
	p.plan.Comparison.Rows = append(p.plan.Comparison.Rows, row)
	return job, nil
}

func resolveBudget(given attacks.Settings) (attacks.Settings, error) {
	budget, err := jobs.ResolveAttack(attacks.Settings{
		Name: "fgm", Norm: given.Norm, Eps: cmp.Or(given.Eps, &attacks.Size{}), TargetClass: given.TargetClass,
	})
	if err == nil && budget.TargetClass != "" && budget.TargetClass != attacks.DataTarget {
		err = fault.Newf("the target classes of finished examples can only come from the data's table; " +
			"give `target_class` data, or leave it out")
	}
	return attacks.Settings{Norm: budget.Norm, Eps: given.Eps, TargetClass: budget.TargetClass}, err
}
