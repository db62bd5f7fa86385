package attacks

import (
	"slices"

	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/torch"
)

// A member is one of AutoAttack's four attacks, or the stage that we add to them.
type member struct {
	name     string
	steps    int
	targeted bool // whether it runs once for each of the likeliest wrong classes
	attack   func(r *search, t try)
}

var members = []member{
	{"apgd-ce", 100, false, apgd},
	{"apgd-t", 100, true, apgd},
	{"fab-t", 100, true, fab},
	{"square", 5000, false, square},
	{"polish", 100, false, polish},
}

// rivals is how many wrong classes a targeted member tries.
const rivals = 9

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

func newAuto(ball Ball, c Settings) auto {
	a := auto{Ball: ball, members: members, restarts: max(c.Restarts, 1), exhaustive: c.Exhaustive}
	if i := slices.IndexFunc(members, func(m member) bool { return m.name == c.Name }); i >= 0 {
		a.members = []member{members[i]}
		a.members[0].steps = c.Steps
	}
	return a
}

func (a auto) Perturb(f Classifier, clean, y *torch.Tensor) Result {
	r, logits := newSearch(f, clean, y), f(clean)
	r.see(clean, logits)
	attacked := r.fallen.Not()
	ranking := r.session.Call("topk", logit.Without(logits, y), min(rivals, logits.Shape()[1]-1), 1)[1]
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
	if a.Eps > 0 && a.members[0].name != "square" {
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
