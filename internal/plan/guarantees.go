package plan

import (
	"cmp"
	"fmt"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/train"
)

func (p *planner) addBound(sub *Substitute) error {
	request := p.Study.Bounds
	if request == nil {
		return nil
	}
	usual := sub.Attack
	if c := p.Study.Certify; c != nil {
		usual = jobs.AttackWithin(c.Settings)
	} else if jobs.IsGame(usual) { // A generator does not search for the least margin.
		usual = attacks.Settings{Name: "pgd"}
	}
	attack, err := cmp.Or(request.Attack, (*experiments.EvalAttack)(&usual)).Resolved(sub.Attack)
	job := &jobs.Bound{
		Settings: request.Settings, Model: sub.Model, Attack: attack, Seed: p.seed,
		Train: p.images(inputs.SubstitutePart), Test: new(p.images(inputs.ReportPart)), NoBracket: !*cmp.Or(request.Bracket, new(true)),
	}
	for _, target := range p.Targets[p.firstTarget:] {
		job.Targets = append(job.Targets, target.Model)
	}
	sub.Bound = p.add(job, "bound %s", p.name(sub.Condition))
	return fault.In("bounds", err)
}

// addDataFree adds the training that draws a substitute from a posterior whose prior has seen no data.
func (p *planner) addDataFree(sub *Substitute, job jobs.Train) {
	name, whole := p.name(sub.Condition), p.images(inputs.SubstitutePart)
	job.Validation, job.WatchPhi, job.DataFree = nil, "", &train.DataFree{KLWeight: p.Study.Certify.PACBayes.KLWeight}
	sub.Model = p.train(job, whole, name)
	sub.Certify = &Certificate{OnDrawn: p.certify(jobs.Certify{Model: sub.Model, Images: whole}, "%s on its training images", name)}
}

// addPosterior adds a prior, a posterior for each σ and the draw, which becomes the substitute.
func (p *planner) addPosterior(sub *Substitute, prior jobs.Train) error {
	c, name, whole := p.Study.Certify.PACBayes, p.name(sub.Condition), p.images(inputs.SubstitutePart)
	own, unseen := whole, whole
	own.Cut, unseen.Cut, unseen.Rest = c.PriorShare, c.PriorShare, true
	prior.Validation = nil
	job := &jobs.Draw{Prior: p.train(prior, own, "the prior of "+name), Sigmas: c.Sigmas, Images: whole, Seed: p.seed}
	for _, sigma := range c.Sigmas {
		r := prior.Recipe
		recipe, err := train.Settings{
			Epochs: c.Epochs, BatchSize: r.BatchSize, LR: sigma / 100, Schedule: "cosine", Augment: r.Augment,
			Objective: r.Objective, PredictedLabels: r.PredictedLabels, Options: r.Options,
		}.Resolve()
		if err != nil {
			return err
		}
		around := jobs.Train{Start: &job.Prior, Recipe: recipe, Attack: prior.Attack, Beta: prior.Beta, Posterior: &jobs.Posterior{Sigma: sigma, Unseen: unseen}}
		job.Posteriors = append(job.Posteriors, p.train(around, whole, fmt.Sprintf("the posterior of %s at σ=%g", name, sigma)))
	}
	sub.Model = inputs.ModelRef{Job: p.add(job, "draw %s", name)}
	sub.Certify = &Certificate{
		Prior:   job.Prior.Job,
		OnDrawn: p.certify(jobs.Certify{Model: sub.Model, Images: unseen}, "%s on the images that its prior never saw", name),
		OnPrior: p.certify(jobs.Certify{Model: job.Prior, Images: unseen, Unseen: true}, "the prior of %s on the images that it never saw", name),
	}
	return nil
}

func (p *planner) addCertificate(sub *Substitute) {
	if c := p.Study.Certify; c != nil {
		images := p.images(inputs.ReportPart)
		if !images.Shuffled { // Then nothing was chosen by validation images.
			images.Part, images.Shuffled, images.Seed = inputs.TestPart, true, p.seed
		}
		sub.Certify = cmp.Or(sub.Certify, &Certificate{})
		sub.Certify.Test = p.certify(jobs.Certify{Model: sub.Model, Images: images, Attacked: c.Method != certify.Smooth}, "%s on test images", p.name(sub.Condition))
	}
}

func (p *planner) certify(job jobs.Certify, format string, args ...any) string {
	job.Settings, job.Seed, job.Verdicts = p.Study.Certify.Settings, p.seed, true
	return p.add(&job, "certify "+format, args...)
}
