package experiments

import (
	"cmp"
	"fmt"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/experiments/internal/label"
	"github.com/advgap/advgap/internal/fault"
)

// maxJobs limits the size of one study.
const maxJobs = 50_000

// A planner adds the jobs of one data set and seed at a time.
type planner struct {
	*plan
	store       engine.Store
	known       map[string]bool
	substitutes []recipe
	targets     []recipe
	varied      map[string]recipe // by the canonical network, so that its files are read once
	attackName  func(attacks.Settings) string
	err         error // of the first job that could not be settled

	dataset     string
	data        dataRef
	seed        int
	firstTarget int // of this data set and seed, in plan.Targets
}

// A recipe is a network with its outside files read: a job to train, or a finished model.
type recipe struct {
	Network
	job   trainJob
	model modelRef
}

// fill plans a study's jobs, which are to lie in a store.
func (into *plan) fill(study *Study, store engine.Store) (err error) {
	if study, err = study.resolve(); err != nil {
		return err
	}
	if jobs := study.size(); jobs > maxJobs {
		return fault.Newf("the study has about %.0f jobs, over the limit of %d; shorten its lists, or split it", jobs, maxJobs)
	}
	into.Study = study
	p := &planner{plan: into, store: store, known: map[string]bool{}, varied: map[string]recipe{}, attackName: label.Attacks(study.allAttacks())}
	if p.substitutes, err = p.recipes(study.Substitutes); err != nil {
		return err
	}
	if p.targets, err = p.recipes(study.Targets); err != nil {
		return err
	}
	for _, set := range study.Data {
		if err := cmp.Or(p.addData(set), p.err); err != nil {
			return err
		}
	}
	return nil
}

// size estimates a resolved study's jobs from above, without listing them.
func (s *Study) size() float64 {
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
	for _, a := range s.axes() {
		variants *= count(len(a.values(s)))
	}
	each := 3 + count(1+len(s.EvalAttacks))*(1+float64(len(s.Targets))*perTarget)
	if s.Measures {
		each++
	}
	if s.Certify != nil {
		each++
	}
	if c := s.Certify.pacBayes(); c != nil {
		each += 3 + float64(len(c.Sigmas))
	}
	return count(len(s.Data)) * count(len(s.Seeds)) * (variants*each + 3*float64(len(s.Targets)))
}

func (p *planner) recipes(networks []Network) (recipes []recipe, err error) {
	for _, n := range networks {
		r := recipe{Network: n}
		if n.Model != "" {
			r.model.Reading = n.Reading
			r.model.File, err = p.Files.add(n.Model, modelDigest)
		} else {
			r.job, err = newTrainJob(n, p.Files)
		}
		if err != nil {
			return nil, err
		}
		recipes = append(recipes, r)
	}
	return recipes, nil
}

func (p *planner) addData(set Dataset) (err error) {
	p.dataset, p.data = set.Name, dataRef{Resize: set.Resize, Resizing: set.Resizing, Training: true, Labels: set.Labels, TrustLabels: set.TrustLabels}
	if p.data.Data, err = p.Files.add(cmp.Or(set.Path, set.Name), data.Fingerprint); err != nil {
		return err
	}
	wanted, err := inputOfNetworks(p.Study.Networks()...)
	if err != nil {
		return err
	}
	if p.data, err = wanted.numberedFor(wanted.fill(p.data), cmp.Or(set.Path, set.Name)); err != nil {
		return err
	}
	for _, p.seed = range p.Study.Seeds {
		p.addTargets()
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

// allAttacks lists the attacks that a resolved study trains with or shows.
func (s *Study) allAttacks() (all []attacks.Settings) {
	for _, n := range s.Substitutes {
		for _, own := range n.Attacks {
			all = append(all, own)
			for _, e := range s.EvalAttacks {
				if shown, err := e.resolve(own); err == nil {
					all = append(all, shown)
				}
			}
		}
	}
	return all
}

// name tells a substitute from all the others in a job's label.
func (p *planner) name(v Variant) string {
	return fmt.Sprintf("%s %s (%s, %s, seed %d)", v.Dataset, v.Arch, p.attackName(v.Attack), v.Regulariser(), v.Seed)
}

// add returns the identity of a job, which it lists unless it is listed already.
func (p *planner) add(c settings, format string, args ...any) string {
	j := newJob(fmt.Sprintf(format, args...), c)
	if !p.known[j.ID] {
		p.known[j.ID], p.Jobs = true, append(p.Jobs, j)
	}
	return j.ID
}

func (p *planner) images(of part) source {
	limits := p.Study.Images
	src := source{dataRef: p.data, Part: of, Seed: p.seed, Limit: limits.Train}
	switch {
	case of == validationPart:
		src.Limit = limits.Validation
	case of == reportPart:
		src.Limit = limits.Report
	case p.Study.Certify.pacBayes() != nil:
		src.Part, src.Shuffled = trainPart, true
	case limits.Whole:
		src.Part = wholePart
	}
	if s := p.Study; s.Certify != nil && (s.stopsEarly() || s.ChooseBeta) && shares[of].of == testPart {
		src.Shuffled = true
	}
	if limits.WholeTest && shares[of].of == testPart {
		src.Part, src.Seed = testPart, 0
	}
	return src
}

func (p *planner) train(job trainJob, images source, name string) modelRef {
	job.Images, job.Seed, job.Precision = images, p.seed, p.Study.Precision
	if p.err == nil {
		p.err = job.settle(p.Files)
	}
	return modelRef{Job: p.add(settings{Train: new(job.asStored(p.store))}, "train %s", name)}
}

// score shows a model some images as they are.
func (p *planner) score(model modelRef, images source, format string, args ...any) string {
	return p.add(settings{Eval: &evalJob{Model: model, Images: images}}, "score "+format, args...)
}

// attack attacks a substitute on one part, and keeps the examples if others are to see them.
func (p *planner) attack(sub *substitutePlan, attack attacks.Settings, of part) string {
	job := &evalJob{Model: sub.Model, Images: p.images(of)}
	if attack.IsNone() {
		return p.add(settings{Eval: job}, "score %s on %s images", p.name(sub.Variant), of)
	}
	job.Attack, job.Seed = attack, p.seed
	if job.Keep = of == reportPart && len(p.targets) > 0 || of == validationPart || p.Study.AttackGenErr; job.Keep {
		job.Attack = forTargets(attack)
	}
	return p.add(settings{Eval: job}, "attack %s with %s on %s images", p.name(sub.Variant), p.attackName(attack), of)
}

// attackOnTraining attacks a substitute on its training images. Those of a finished model are not the study's half.
func (p *planner) attackOnTraining(sub *substitutePlan) string {
	if sub.Model.File == "" {
		return p.attack(sub, sub.Attack, substitutePart)
	}
	job := &evalJob{Model: sub.Model, Images: p.images(substitutePart), OwnImages: true, Attack: sub.Attack, Seed: p.seed}
	return p.add(settings{Eval: job}, "score %s on its training images", p.name(sub.Variant))
}

func (p *planner) addTargets() {
	p.firstTarget = len(p.Targets)
	for _, r := range p.targets {
		t := targetPlan{Dataset: p.dataset, Name: r.Name, Seed: p.seed, Model: r.model}
		name := fmt.Sprintf("%s target %s (seed %d)", p.dataset, r.Name, p.seed)
		if r.Model == "" {
			t.Model = p.train(r.job, p.images(targetPart), name)
		} else {
			t.Model.Resized = true
		}
		t.OnReport = p.score(t.Model, p.images(reportPart), "%s on report images", name)
		if p.Study.ChooseBeta {
			t.OnValidation = p.score(t.Model, p.images(validationPart), "%s on validation images", name)
		}
		p.Targets = append(p.Targets, t)
	}
}
