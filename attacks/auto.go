package attacks

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/torch"
)

// A member is one of the attacks that a suite such as auto is made of, or a query attack.
type member struct {
	name       string
	steps      int     // or queries, if it takes no gradients
	passes     float64 // that a step costs
	need       need
	norm       Norm // the only one that it has a form in, if any
	targets    int  // It runs once for each of so many of the likeliest wrong classes, or else once with no target.
	hope       hope
	resetsGain bool       // whether later hopes measure gains from its start
	certifies  bool       // whether the images that withstand it go to the defence's prover
	climbs     Classifier // in place of the model, if it is not nil
	attack     func(r *search, t try)
}

// SquareQueries is the usual length of the attack square.
const SquareQueries = 5000

var (
	apgdCEMember  = member{name: "apgd-ce", steps: 100, passes: gradientPasses, attack: apgdCE}
	apgdDLRMember = member{name: "apgd-dlr", steps: 100, passes: gradientPasses, attack: apgdDLR}
	apgdTMember   = member{name: "apgd-t", steps: 100, passes: gradientPasses, targets: targetClasses,
		attack: apgdTargeted}
	fabMember    = member{name: "fab-t", steps: 100, passes: gradientPasses + 1, targets: targetClasses, attack: fab}
	squareMember = squareSearch{}.member(SquareQueries)
	// It starts from the others' best.
	polishMember    = member{name: "polish", steps: 100, passes: gradientPasses + 1, attack: polish}
	standardMembers = []member{
		{name: "apgd-ce", steps: 100, passes: gradientPasses, attack: apgdCE, certifies: true},
		apgdTMember, fabMember, squareSearch{together: true}.member(SquareQueries), polishMember,
	}
)

// membersFor returns those of a suite against a defence. Its usual ones need gradients and a model that is not random.
// A random one gets AutoAttack's version rand.
func membersFor(usual []member, model Classifier, d Defence, norm Norm) (all []member) {
	climbers := []member{apgdCEMember, apgdTMember}
	if d.Draws > 0 {
		climbers = []member{apgdCEMember, apgdDLRMember}
	}
	through := func(f Classifier, name string) {
		for _, m := range climbers {
			m.name, m.climbs = fmt.Sprintf("%s (%s)", m.name, name), f
			all = append(all, m)
		}
	}
	if d.StraightThrough != nil {
		through(d.StraightThrough, "BPDA")
	}
	if d.Substitute != nil {
		through(d.Differentiable(model), "substitute")
	}
	blackBox := squareMember
	if d.NoScores {
		blackBox = map[Norm]member{Linf: raysMember, L2: hsjaMember}[norm]
	}
	switch {
	case d.NoGradients:
		return append(all, blackBox)
	case d.Draws > 0:
		return append(all, climbers...)
	}
	return append(all, usual...)
}

// targetClasses is how many wrong classes a targeted member tries.
const targetClasses = 9

// runs is how often a member runs for each restart, given the wrong classes that there are to aim at.
func (m member) runs(wrongClasses int) int { return max(min(m.targets, wrongClasses), 1) }

func (m member) isQuery() bool { return m.need != needsGradients }

// under returns members with the steps that some settings give them. Those that query share a budget of queries.
func under(c Settings, members []member) []member {
	usual := 0
	for _, m := range members {
		if m.isQuery() {
			usual += m.steps
		}
	}
	return lists.Each(members, func(m member) member {
		if m.isQuery() && c.Queries > 0 { // The clean image is shown first.
			m.steps = (c.Queries - max(c.EOT, 1)) / max(c.Restarts, 1) * m.steps / usual
		} else {
			m.steps = cmp.Or(c.Steps, m.steps)
		}
		return m
	})
}

// A try is one run of a member.
type try struct {
	Ball
	steps, restart int
	target         *torch.Tensor // a class for each image in play, or nil
	cleanLogits    *torch.Tensor // of the whole search
}

// auto runs its members in turn, and returns each image's point of least margin.
// Unless it is exhaustive, an image that is broken takes no more work.
type auto struct {
	Ball
	settings Settings
	usual    []member
	isSuite  bool // whether they give way to those that suit a defence
}

func init() {
	for _, m := range []member{apgdCEMember, apgdDLRMember, apgdTMember, fabMember} {
		Register(m.definition(-95, "steps", "gradients", "restarts"))
	}
	Register(squareMember.definition(-95, "steps", "queries", "restarts"))
	Register(suiteDefinition("auto", 1, standardMembers))
}

// suiteDefinition defines an attack that runs its usual members, or those that suit a defence.
func suiteDefinition(name string, version int, usual []member) Definition {
	d := searchDefinition(usual, true)
	d.Name, d.Version, d.rank, d.need = name, version, -94, needsLabels
	d.Takes = []string{"eps", "restarts", "exhaustive", "queries"}
	return d
}

// IsSuite reports whether the attack runs several others, which it chooses to suit the model, as auto does.
func (c Settings) IsSuite() bool {
	named, err := lookUp(c.Name)
	return err == nil && named[0].suite
}

// definition defines the member as an attack of its own.
func (m member) definition(rank int, takes ...string) Definition {
	d := searchDefinition([]member{m}, false)
	if d.Name, d.rank, d.need, d.Takes = m.name, rank, m.need, slices.Concat(takes, []string{"eps", "exhaustive"}); d.takes("steps") {
		d.Defaults.Steps = m.steps
	}
	d.Defaults.Norm = m.norm
	d.Check = func(c Settings) error {
		if m.norm != "" && c.Norm != m.norm {
			return fmt.Errorf("the attack %s has a form only in the norm %s", m.name, m.norm)
		}
		return nil
	}
	return d
}

// searchDefinition has the costs of some members.
func searchDefinition(members []member, isSuite bool) Definition {
	steps := func(m member, c Settings) int { return m.steps * m.runs(targetClasses) * max(c.Restarts, 1) }
	return Definition{
		suite: isSuite,
		Gradients: func(c Settings) (n int) {
			for _, m := range under(c, members) {
				if !m.isQuery() {
					n += steps(m, c)
				}
			}
			return n
		},
		passes: func(c Settings) (n float64) {
			for _, m := range under(c, members) {
				n += m.passes * float64(steps(m, c)) * m.hope.share(c)
			}
			if !c.Exhaustive {
				n *= usualSurvivors
			}
			return 1 + n
		},
		New: func(s Setup) (Attack, error) { return auto{s.Ball, s.Settings, members, isSuite}, nil },
	}
}

func (a auto) Perturb(f Classifier, clean, y *torch.Tensor) Result {
	return a.perturb(newSearch(f, clean, y))
}

// members returns those that will run, with their steps.
func (a auto) members(model Classifier, d Defence) []member {
	members := a.usual
	if a.isSuite {
		members = membersFor(a.usual, model, d, a.Norm)
	}
	a.settings.EOT = d.Draws
	for _, m := range members {
		if m.isQuery() && a.settings.Queries > 0 && a.settings.Queries < d.Draws {
			torch.Check(m.name, fault.Newf("`queries` %d is less than one query of a random model, which takes %d draws", a.settings.Queries, d.Draws))
		}
	}
	return under(a.settings, members)
}

func (a auto) perturb(r *search) Result {
	members, logits := a.members(r.model, r.Defence), r.logitsOf(r.clean)
	r.see(r.clean, logits)
	r.queries.Set(r.queries.Add(max(r.Draws, 1)))
	attacked := r.broken.Not()
	logits = r.meanLogits(logits)
	r.leads = leadsOver(logits, r.y)
	cleanMargin, before, proven := r.least.Ref(), r.least.Ref(), r.spared.Ref()
	r.meter.left += a.passes(members, logits.Shape()[1])
	result := Result{Images: r.worst, LeastMargin: r.least}
	for i, m := range members {
		unbroken := r.broken.Not()
		if m.resetsGain {
			before.Set(r.least)
		}
		// A margin that no gradient has guided says nothing of how far it may fall.
		if r.spared.Set(proven.Or(m.hope.lost(cleanMargin, before, r.least).And(r.guided))); a.Eps > 0 {
			a.runMember(r, m, logits)
		}
		if m.certifies && r.Prove != nil && a.Eps > 0 && !a.settings.Exhaustive {
			proven = r.proven(a.Ball, a.passes(members[i+1:], logits.Shape()[1]))
		}
		if a.isSuite && r.Draws == 0 { // No image of a random classifier counts as broken.
			result.addStage(m.name, unbroken.And(r.broken))
		}
	}
	if members[0].isQuery() {
		result.Queries = r.queries.Mul(attacked.And(r.broken))
	} else if a.Eps > 0 {
		result.ZeroGradient, result.NaNGradient = attacked.And(r.guided.Not()), r.metNaN
	}
	return result
}

// passes is what some members spend on an image that withstands them.
func (a auto) passes(members []member, classes int) (n float64) {
	for _, m := range members {
		n += m.passes * float64(m.steps*m.runs(classes-1)*max(a.settings.Restarts, 1))
	}
	return n
}

func (a auto) runMember(r *search, m member, logits *torch.Tensor) {
	runs := m.runs(logits.Shape()[1] - 1)
	ranking := r.session.Call("topk", logit.Without(r.leads, r.y), runs, 1)[1]
	r.meter.step = m.passes
	if m.isQuery() { // Each draw is one of its queries.
		r.meter.step *= float64(max(r.Draws, 1))
	}
	for rank := range runs {
		for restart := range max(a.settings.Restarts, 1) {
			r.run(!a.settings.Exhaustive, func(run *search) {
				t := try{Ball: a.Ball, steps: m.steps, restart: restart, cleanLogits: logits}
				if m.targets > 0 {
					t.target = run.carry(ranking.Select(1, rank).IndexSelect(0, run.rows))
				}
				if m.climbs != nil {
					run.f = m.climbs
				} else if a.isSuite {
					run.f = r.model
				}
				if t.steps >= max(r.Draws, 1) || !m.isQuery() {
					m.attack(run, t)
				}
			})
		}
	}
}
