package experiments

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/train"
)

// StudyCertify asks a study to certify each substitute, and to bound its true robust error.
type StudyCertify struct {
	certify.Settings
	PACBayes *StudyPACBayes `json:"pac_bayes,omitempty"`
}

// StudyPACBayes makes each substitute a draw from a posterior, whose prior is trained by the substitute's
// recipe on a share of the training images. A zero field takes the default in its comment.
type StudyPACBayes struct {
	Enabled    *bool     `json:"enabled,omitempty" read:"short"`        // nil means true
	PriorShare float64   `json:"prior_share,omitempty" read:"positive"` // 0.7
	Sigmas     []float64 `json:"sigmas,omitempty" read:"positive"`      // the grid of deviations: 0.00003, 0.0001 and 0.0003
	Epochs     int       `json:"epochs,omitempty" read:"positive"`      // of each posterior: 3
}

// A Certificate is what a study proves of one substitute.
type Certificate struct {
	Test     *Certified // on test images
	PACBayes *PACBayes  // nil unless the study asks for it, and until it is measured
}

// PACBayes is the bound on a drawn network's true robust error, from the training images alone.
type PACBayes struct {
	Bound           float64
	Sigma, LogRatio float64    // of the chosen prior P, and ln(Q(w)/P(w))
	PriorImages     int        // that the prior was trained on
	Drawn, Prior    *Certified // the drawn network and the prior's mean, on the other training images
}

// certifyPlan names the jobs behind a [Certificate].
type certifyPlan struct {
	Test    string `json:"test"`
	Prior   string `json:"prior,omitempty"`
	OnDrawn string `json:"on_drawn,omitempty"`
	OnPrior string `json:"on_prior,omitempty"`
}

func (c *StudyCertify) pacBayes() *StudyPACBayes {
	if c == nil {
		return nil
	}
	return c.PACBayes
}

// resolveCertify needs the study's networks resolved.
func (s *Study) resolveCertify() (err error) {
	if s.Certify == nil {
		return nil
	}
	c := *s.Certify
	s.Certify = &c
	if c.Settings, err = resolveCertificate(c.Settings); err != nil || c.PACBayes == nil {
		return err
	}
	if on := c.PACBayes.Enabled; on != nil && !*on {
		c.PACBayes = nil
		return nil
	}
	p := &StudyPACBayes{PriorShare: cmp.Or(c.PACBayes.PriorShare, 0.7), Sigmas: c.PACBayes.Sigmas, Epochs: cmp.Or(c.PACBayes.Epochs, 3)}
	if c.PACBayes = p; len(p.Sigmas) == 0 {
		p.Sigmas = []float64{0.00003, 0.0001, 0.0003}
	}
	return fault.In("pac_bayes", cmp.Or(s.checkPACBayes(), distinct("sigmas", p.Sigmas, func(sigma float64) any { return sigma })))
}

// checkPACBayes refuses what would let the prior depend on the images that the bound is measured on, or the saved network differ from the drawn one.
func (s *Study) checkPACBayes() error {
	c := s.Certify
	fromFile := slices.IndexFunc(s.Substitutes, func(n Network) bool { return n.Model != "" || n.Start != "" })
	switch p := c.PACBayes; {
	case !(p.PriorShare > 0 && p.PriorShare < 1):
		return fault.Newf("prior_share %g is not between 0 and 1", p.PriorShare)
	case p.Epochs < 1 || !(slices.Min(p.Sigmas) > 0) || math.IsInf(slices.Max(p.Sigmas), 0):
		return fault.Newf("epochs and sigmas must be finite and above zero")
	case c.Method == certify.Smooth:
		return fault.Newf("the bound is on the network itself, so it takes the method ibp or crown")
	case !s.Images.Whole:
		return fault.Newf("the bound needs a sample that ignores the labels, and a study's halves keep the classes' proportions; set images.whole")
	case fromFile >= 0:
		return fault.Newf("%s comes from a file, and may have seen the images that the prior must not; give an arch", s.Substitutes[fromFile].Name)
	case len(s.Variants) > 0 || slices.ContainsFunc(s.Substitutes, func(n Network) bool { return n.ExtraData != "" || slices.ContainsFunc(n.Attacks, isGame) }):
		return fault.Newf("the bound is not implemented with variants, extra_data or the attack game; leave them out")
	case s.EarlyStop || slices.ContainsFunc(s.Beta, func(b Beta) bool { return !b.Unclipped() }):
		return fault.Newf("the bound holds for the drawn weights, which early_stop and beta would change; leave them out")
	case c.Eps.Percent || strings.Contains(canonical(s.allAttacks()), "%"):
		return fault.Newf("a size in percent depends on all the training images, and the prior must not; give it in pixel units")
	}
	return nil
}

// addPosterior adds a prior, a posterior for each σ and the draw, which becomes the substitute.
func (p *planner) addPosterior(sub *substitutePlan, prior trainJob) error {
	c, name, whole := p.Study.Certify.PACBayes, p.name(sub.Variant), p.images(substitutePart)
	own, unseen := whole, whole
	own.Cut, unseen.Cut, unseen.Rest = c.PriorShare, c.PriorShare, true
	prior.Validation = nil
	job := &drawJob{Prior: p.train(prior, own, "the prior of "+name), Sigmas: c.Sigmas, Images: whole, Seed: p.seed}
	for _, sigma := range c.Sigmas {
		r := prior.Recipe
		recipe, err := train.Settings{
			Epochs: c.Epochs, BatchSize: r.BatchSize, LR: sigma / 100, Schedule: "cosine", Augment: r.Augment,
			Objective: r.Objective, TradesWeight: r.TradesWeight, PredictedLabels: r.PredictedLabels, Options: r.Options,
		}.Resolve()
		if err != nil {
			return err
		}
		around := trainJob{Start: &job.Prior, Recipe: recipe, Attack: prior.Attack, Beta: prior.Beta, Posterior: &posterior{sigma, unseen}}
		job.Posteriors = append(job.Posteriors, p.train(around, whole, fmt.Sprintf("the posterior of %s at σ=%g", name, sigma)))
	}
	sub.Model = modelRef{Job: p.add(settings{Draw: job}, "draw %s", name)}
	sub.Certify = &certifyPlan{
		Prior:   job.Prior.Job,
		OnDrawn: p.certify(certifyJob{Model: sub.Model, Images: unseen}, "%s on the images that its prior never saw", name),
		OnPrior: p.certify(certifyJob{Model: job.Prior, Images: unseen, Unseen: true}, "the prior of %s on the images that it never saw", name),
	}
	return nil
}

func (p *planner) addCertificate(sub *substitutePlan) {
	if c := p.Study.Certify; c != nil {
		images := p.images(reportPart)
		if !images.Shuffled { // Then nothing was chosen by validation images.
			images.Part, images.Shuffled, images.Seed = testPart, true, p.seed
		}
		sub.Certify = cmp.Or(sub.Certify, &certifyPlan{})
		sub.Certify.Test = p.certify(certifyJob{Model: sub.Model, Images: images, Attacked: c.Method != certify.Smooth}, "%s on test images", p.name(sub.Variant))
	}
}

func (p *planner) certify(job certifyJob, format string, args ...any) string {
	job.Settings, job.Seed, job.Verdicts = p.Study.Certify.Settings, p.seed, true
	return p.add(settings{Certify: &job}, "certify "+format, args...)
}

func (r *reader) certificate(p substitutePlan, asked *StudyCertify) *Certificate {
	if p.Certify == nil {
		return nil
	}
	out := &Certificate{Test: r.result(p.Certify.Test).Certified}
	drawn, prior := r.result(p.Certify.OnDrawn).Certified, r.result(p.Certify.OnPrior).Certified
	if d := r.result(p.Model.Job).Draw; d != nil && drawn != nil && prior != nil {
		out.PACBayes = &PACBayes{
			Bound: drawn.PACBayesBound(d.LogRatio, len(asked.PACBayes.Sigmas)), Sigma: d.Sigma, LogRatio: d.LogRatio,
			PriorImages: r.result(p.Certify.Prior).Images, Drawn: drawn, Prior: prior,
		}
	}
	return out
}
