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
	blind    bool // whether it takes no gradients
	targeted bool // whether it runs once for each of the likeliest wrong classes
	attack   func(r *search, t try)
}

var members = []member{
	{name: "apgd-ce", steps: 100, attack: apgd},
	{name: "apgd-t", steps: 100, targeted: true, attack: apgd},
	{name: "fab-t", steps: 100, targeted: true, attack: fab},
	{name: "square", steps: 5000, blind: true, attack: square},
	{name: "polish", steps: 100, attack: polish},
}

// targetClasses is how many wrong classes a targeted member tries.
const targetClasses = 9

// gradients is the most that a run of some steps takes for an image.
func (m member) gradients(steps int) int {
	if m.blind {
		return 0
	} else if m.targeted {
		return steps * targetClasses
	}
	return steps
}

// A try is one run of a member.
type try struct {
	Ball
	steps, restart int
	target         *torch.Tensor // a class for each image in play, or nil
}

// auto runs its members in turn, and returns each image's point of least margin.
// Unless it is exhaustive, an image that has fallen takes no more work.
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
	r, logits := newSearch(f, clean, y), f(clean)
	r.see(clean, logits)
	attacked := r.fallen.Not()
	ranking := r.session.Call("topk", logit.Without(logits, y), min(targetClasses, logits.Shape()[1]-1), 1)[1]
	result := Result{Images: r.worst, LeastMargin: r.least}
	for _, m := range a.members {
		stood := r.fallen.Not()
		if a.Eps > 0 {
			a.runMember(r, m, ranking)
		}
		if len(a.members) > 1 {
			result.Stages = append(result.Stages, Stage{m.name, stood.And(r.fallen)})
		}
	}
	if a.Eps > 0 && !a.members[0].blind {
		result.ZeroGradient, result.NaNGradient = attacked.And(r.guided.Not()), r.metNaN
	}
	return result
}

func (a auto) runMember(r *search, m member, ranking *torch.Tensor) {
	ranks := 1
	if m.targeted {
		ranks = ranking.Shape()[1]
	}
	for rank := range ranks {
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
