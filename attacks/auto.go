package attacks

import (
	"cmp"
	"slices"

	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/torch"
)

// A member is one of AutoAttack's four attacks, or the stage that we add to them.
type member struct {
	name     string
	steps    int
	passes   float64 // that a step costs
	blind    bool    // whether it takes no gradients
	targeted bool    // whether it runs once for each of the likeliest wrong classes
	attack   func(r *search, t try)
}

var members = []member{
	{name: "apgd-ce", steps: 100, passes: gradientPasses, attack: apgd},
	{name: "apgd-t", steps: 100, passes: gradientPasses, targeted: true, attack: apgd},
	{name: "fab-t", steps: 100, passes: gradientPasses + 1, targeted: true, attack: fab},
	{name: "square", steps: 5000, passes: 1, blind: true, attack: square},
	{name: "polish", steps: 100, passes: gradientPasses + 1, attack: polish},
}

// targetClasses is how many wrong classes a targeted member tries.
const targetClasses = 9

// runs is how often a member runs for each restart, given the wrong classes that there are to aim at.
func (m member) runs(targets int) int {
	if m.targeted {
		return targets
	}
	return 1
}

// gradients is the most that it takes for an image, in runs of some steps.
func (m member) gradients(steps int) int {
	if m.blind {
		return 0
	}
	return steps * m.runs(targetClasses)
}

// A try is one run of a member.
type try struct {
	Ball
	steps, restart int
	target         *torch.Tensor // a class for each image in play, or nil
}

// auto runs its members in turn, and returns each image's point of least margin.
// Unless it is exhaustive, an image that is broken takes no more work.
type auto struct {
	Ball
	members    []member
	restarts   int
	exhaustive bool
}

func init() {
	register := func(rank int, name string, steps int, takes []string, chosen ...member) {
		Register(Definition{
			Name: name, rank: rank, Takes: append(takes, "eps", "restarts", "exhaustive"), Defaults: Settings{Steps: steps},
			Gradients: func(c Settings) (n int) {
				for _, m := range chosen {
					n += m.gradients(cmp.Or(c.Steps, m.steps))
				}
				return n * max(c.Restarts, 1)
			},
			passes: func(c Settings) (n float64) {
				for _, m := range chosen {
					n += m.passes * float64(cmp.Or(c.Steps, m.steps)*m.runs(targetClasses)*max(c.Restarts, 1))
				}
				if !c.Exhaustive {
					n *= usualSurvivors
				}
				return 1 + n
			},
			New: func(s Setup) (Attack, error) {
				a := auto{Ball: s.Ball, members: slices.Clone(chosen), restarts: max(s.Settings.Restarts, 1), exhaustive: s.Settings.Exhaustive}
				a.members[0].steps = cmp.Or(s.Settings.Steps, a.members[0].steps)
				return a, nil
			},
		})
	}
	for _, m := range members[:len(members)-1] { // polish needs a start from the others.
		takes := []string{"steps", "gradients"}
		if m.blind {
			takes = takes[:1]
		}
		register(-95, m.name, m.steps, takes, m)
	}
	register(-94, "auto", 0, nil, members...)
}

func (a auto) Perturb(f Classifier, clean, y *torch.Tensor) Result {
	return a.perturb(newSearch(f, clean, y))
}

func (a auto) perturb(r *search) Result {
	logits := r.f(r.clean)
	r.see(r.clean, logits)
	attacked := r.broken.Not()
	ranking := r.session.Call("topk", logit.Without(logits, r.y), min(targetClasses, logits.Shape()[1]-1), 1)[1]
	for _, m := range a.members {
		r.meter.left += m.passes * float64(m.steps*m.runs(ranking.Shape()[1])*a.restarts)
	}
	result := Result{Images: r.worst, LeastMargin: r.least}
	for _, m := range a.members {
		unbroken := r.broken.Not()
		if a.Eps > 0 {
			a.runMember(r, m, ranking)
		}
		if len(a.members) > 1 {
			result.Stages = append(result.Stages, Stage{m.name, unbroken.And(r.broken)})
		}
	}
	if a.Eps > 0 && !a.members[0].blind {
		result.ZeroGradient, result.NaNGradient = attacked.And(r.guided.Not()), r.metNaN
	}
	return result
}

func (a auto) runMember(r *search, m member, ranking *torch.Tensor) {
	r.meter.step = m.passes
	for rank := range m.runs(ranking.Shape()[1]) {
		for restart := range a.restarts {
			r.run(!a.exhaustive, func(run *search) {
				t := try{Ball: a.Ball, steps: m.steps, restart: restart}
				if m.targeted {
					t.target = run.carry(ranking.Select(1, rank).IndexSelect(0, run.rows))
				}
				m.attack(run, t)
			})
		}
	}
}
