package plan

import (
	"cmp"
	"context"
	"fmt"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/label"
)

// maxJobs limits the size of one study.
const maxJobs = 50_000

// Study is the command that runs a study. It needs a named data set only for a model with ImageNet's classes.
type Study struct{ *experiments.Study }

// A planner adds a study's jobs, one data set and seed at a time.
type planner struct {
	*Plan
	ctx         context.Context
	opener      *inputs.Opener
	substitutes []recipe
	targets     []recipe
	varied      map[string]recipe // by the network's JSON, so that its files are read once
	attackName  func(attacks.Settings) string
	err         error // of the first training that could not be settled

	dataset     string
	data        inputs.DataRef
	seed        int
	firstTarget int            // of this data set and seed, in Plan.Targets
	baselines   map[string]int // the first network's, likewise in Plan.Substitutes, by the attack's JSON
}

// Plan implements [Command].
func (s Study) Plan(ctx context.Context, o *inputs.Opener) (*Plan, error) {
	study, err := s.Resolved()
	if err != nil {
		return nil, err
	}
	if n := size(study); n > maxJobs {
		return nil, fault.Newf("the study has about %.0f jobs, over the limit of %d; shorten its lists, or split it", n, maxJobs)
	}
	p := &planner{Plan: newPlan("", o), ctx: ctx, opener: o, varied: map[string]recipe{}, attackName: label.Attacks(study.AllAttacks())}
	p.Study = study
	if p.substitutes, err = recipesOf(o, study.Seeds, study.Substitutes...); err != nil {
		return nil, err
	}
	if p.targets, err = recipesOf(o, study.Seeds, study.Targets...); err != nil {
		return nil, err
	}
	for _, set := range study.Data {
		if err := cmp.Or(p.addData(set), p.err); err != nil {
			return nil, err
		}
	}
	return p.Plan, nil
}

// size estimates a resolved study's jobs from above, without listing them.
func size(s *experiments.Study) float64 {
	count := func(n int) float64 { return float64(max(n, 1)) }
	variants := 0.0
	for _, n := range s.Substitutes {
		variants += count(len(n.Attacks))
	}
	regularisers, perTarget := count(len(s.Beta)), 1.0
	if s.EarlyStop {
		regularisers++
	}
	if s.AttackGenErr {
		perTarget += 6
	}
	if s.ChooseBeta {
		perTarget += 2
	}
	variants *= regularisers + float64(len(s.Variants))
	for _, values := range s.Axes {
		variants *= count(len(values))
	}
	each := 3 + count(1+len(s.EvalAttacks))*(1+float64(len(s.Targets))*perTarget)
	if s.Measures {
		each++
	}
	if s.Certify != nil {
		each++
	}
	if c := s.Certify.WithPACBayes(); c != nil {
		each += 3 + float64(len(c.Sigmas))
	}
	return count(len(s.Data)) * count(len(s.Seeds)) * (variants*each + 3*float64(len(s.Targets)))
}

func (p *planner) addData(set experiments.Dataset) (err error) {
	p.dataset, p.data = set.Name, inputs.DataRef{Resize: set.Resize, Resizing: set.Resizing, Training: true, Labels: set.Labels, TrustLabels: set.TrustLabels}
	if p.data, err = dataFor(p.ctx, p.opener, set.Source(), p.data, false, p.Study.NetworksOfSeeds()...); err != nil {
		return err
	}
	for _, p.seed = range p.Study.Seeds {
		p.addTargets()
		p.baselines = map[string]int{}
		for _, r := range p.substitutes {
			for _, attack := range r.Attacks {
				if err := p.addFamily(r, attack); err != nil {
					return fault.In("substitutes: "+r.Name, err)
				}
			}
		}
	}
	return nil
}

// name tells a substitute from all the others in a job's label.
func (p *planner) name(v Condition) string {
	return fmt.Sprintf("%s %s (%s, %s, seed %d)", v.Dataset, v.Arch, p.attackName(v.Attack), v.Regulariser(), v.Seed)
}

func (p *planner) images(of inputs.Part) inputs.Source {
	limits := p.Study.Images
	src := inputs.Source{DataRef: p.data, Part: of, Seed: p.seed, Limit: limits.Train}
	switch {
	case of == inputs.ValidationPart:
		src.Limit = limits.Validation
	case of == inputs.ReportPart:
		src.Limit = limits.Report
	case p.Study.Certify.WithPACBayes() != nil:
		src.Part, src.Shuffled = inputs.TrainPart, true
	case limits.Whole:
		src.Part = inputs.WholePart
	}
	if s := p.Study; s.Certify != nil && (s.StopsEarly() || s.ChooseBeta) && of.Split() == inputs.TestPart {
		src.Shuffled = true
	}
	if limits.WholeTest && of.Split() == inputs.TestPart {
		src.Part, src.Seed = inputs.TestPart, 0
	}
	return src
}

func (p *planner) train(job jobs.Train, images inputs.Source, name string) inputs.ModelRef {
	job.Images, job.Seed, job.Precision = images, p.seed, p.Study.Precision
	if p.err == nil {
		p.err = job.Settle(p.ctx, p.opener)
	}
	return inputs.ModelRef{Job: p.add(&job, "train %s", name)}
}

// external returns this seed's model of an external network, which a Python function trains on the given part.
func (p *planner) external(r recipe, of inputs.Part, name string) inputs.ModelRef {
	if r.Train == "" {
		return r.models[p.seed]
	}
	job := &jobs.PythonTrain{Trainer: r.trainer, Images: p.images(of), Seed: p.seed}
	return inputs.ModelRef{Job: p.add(job, "train %s", name)}
}

// score shows a model some images as they are.
func (p *planner) score(model inputs.ModelRef, images inputs.Source, format string, args ...any) string {
	return p.add(&jobs.Eval{Model: model, Images: images}, "score "+format, args...)
}

// attack attacks a substitute on one part, and keeps the examples if others are to see them.
func (p *planner) attack(sub *Substitute, attack attacks.Settings, of inputs.Part) string {
	job := &jobs.Eval{Model: sub.Model, Images: p.images(of)}
	if attack.IsNone() {
		return p.add(job, "score %s on %s images", p.name(sub.Condition), of)
	}
	job.Attack, job.Seed = attack, p.seed
	if job.Keep = of == inputs.ReportPart && len(p.targets) > 0 || of == inputs.ValidationPart || p.Study.AttackGenErr; job.Keep {
		job.Attack = forTargets(attack)
	}
	return p.add(job, "attack %s with %s on %s images", p.name(sub.Condition), p.attackName(attack), of)
}

// forTargets returns a resolved attack whose examples other models are to see. A search that left each
// image at the first point to fool the substitute would make examples that hardly transfer.
func forTargets(attack attacks.Settings) attacks.Settings {
	attack.Exhaustive = attack.Exhaustive || attack.Takes("exhaustive") && !attack.Takes("step_size")
	return attack
}

// attackOnTraining attacks a substitute on its training images. Those of a finished model are not the study's half.
func (p *planner) attackOnTraining(sub *Substitute) string {
	if sub.Model.File == "" {
		return p.attack(sub, sub.Attack, inputs.SubstitutePart)
	}
	job := &jobs.Eval{Model: sub.Model, Images: p.images(inputs.SubstitutePart), OwnImages: true, Attack: sub.Attack, Seed: p.seed}
	return p.add(job, "score %s on its training images", p.name(sub.Condition))
}

func (p *planner) addTargets() {
	p.firstTarget = len(p.Targets)
	for _, r := range p.targets {
		t := Target{Dataset: p.dataset, Name: r.Name, Seed: p.seed}
		name := fmt.Sprintf("%s target %s (seed %d)", p.dataset, r.Name, p.seed)
		if r.External() {
			t.Model = p.external(r, inputs.TargetPart, name)
			t.Model.Resized = r.Model != ""
		} else {
			t.Model = p.train(r.job, p.images(inputs.TargetPart), name)
		}
		t.OnReport = p.score(t.Model, p.images(inputs.ReportPart), "%s on report images", name)
		if p.Study.ChooseBeta {
			t.OnValidation = p.score(t.Model, p.images(inputs.ValidationPart), "%s on validation images", name)
		}
		p.Targets = append(p.Targets, t)
	}
}
