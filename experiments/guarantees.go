package experiments

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/jobs"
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

// PhiConvention is that in which Φ is measured after each epoch, or "" if the study asks for no bounds.
func (b *StudyBounds) PhiConvention() bounds.Convention {
	if b == nil {
		return ""
	}
	return b.Convention
}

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
	Sigmas     []float64 `json:"sigmas,omitempty" read:"positive"`      // the grid of standard deviations: 0.00003, 0.0001 and 0.0003
	Epochs     int       `json:"epochs,omitempty" read:"positive"`      // of each posterior: 3

	// DataFree takes the prior N(0, I) in place of a trained one. The substitute's recipe then trains the posterior.
	DataFree bool    `json:"data_free,omitempty"`
	KLWeight float64 `json:"kl_weight,omitempty" read:"positive"` // of KL/n in that training's loss: 3
	Priors   float64 `json:"priors,omitempty" read:"positive"`    // in a family that was fixed in advance, and holds all that are tried: 1
}

// PriorCount is the number of priors that the union bound covers.
func (p *StudyPACBayes) PriorCount() float64 {
	return max(1, p.Priors) * float64(max(1, len(p.Sigmas)))
}

// WithPACBayes returns the settings of the PAC-Bayes bound, or nil if the study asks for none.
func (c *StudyCertify) WithPACBayes() *StudyPACBayes {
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
	if s.Certify = &c; c.Radius {
		return fault.Newf("a study reports errors at one budget; give `eps` in place of `radius`, which advgap certify takes")
	}
	if c.Settings, err = jobs.ResolveCertificate(c.Settings); err != nil || c.PACBayes == nil {
		return err
	}
	if on := c.PACBayes.Enabled; on != nil && !*on {
		c.PACBayes = nil
		return nil
	}
	c.PACBayes = new(*c.PACBayes)
	return fault.In("pac_bayes", cmp.Or(c.PACBayes.resolve(), s.checkPACBayes()))
}

func (p *StudyPACBayes) resolve() error {
	p.Enabled = nil
	switch {
	case p.Priors != 0 && !(p.Priors >= 1) || math.IsInf(p.Priors, 0):
		return fault.Newf("priors %g is no count of 1 or more", p.Priors)
	case p.DataFree && (p.PriorShare != 0 || p.Sigmas != nil || p.Epochs != 0):
		return fault.Newf("prior_share, sigmas and epochs belong to a trained prior; under data_free, the substitute's training gives the epochs")
	case p.DataFree && (!(p.KLWeight >= 0) || math.IsInf(p.KLWeight, 0)):
		return fault.Newf("kl_weight must be finite and above zero")
	case p.DataFree:
		p.KLWeight = cmp.Or(p.KLWeight, 3)
		return nil
	case p.KLWeight != 0:
		return fault.Newf("kl_weight is a setting of data_free")
	}
	if p.PriorShare, p.Epochs = cmp.Or(p.PriorShare, 0.7), cmp.Or(p.Epochs, 3); len(p.Sigmas) == 0 {
		p.Sigmas = []float64{0.00003, 0.0001, 0.0003}
	}
	switch {
	case !(p.PriorShare > 0 && p.PriorShare < 1):
		return fault.Newf("prior_share %g is not between 0 and 1", p.PriorShare)
	case p.Epochs < 1 || !(slices.Min(p.Sigmas) > 0) || math.IsInf(slices.Max(p.Sigmas), 0):
		return fault.Newf("epochs and sigmas must be finite and above zero")
	}
	return distinct("sigmas", p.Sigmas, func(sigma float64) any { return sigma })
}

// checkPACBayes refuses what would let the prior depend on the images that the bound is measured on, or the saved network differ from the drawn one.
func (s *Study) checkPACBayes() error {
	c := s.Certify
	fromFile := slices.IndexFunc(s.Substitutes, func(n Network) bool { return n.Model != "" || n.Start != "" })
	inPython := slices.IndexFunc(s.Substitutes, func(n Network) bool { return n.Train != "" })
	switch {
	case c.Method == certify.Smooth:
		return fault.Newf("the bound is on the network itself, so it takes any method but smooth")
	case !s.Images.Whole:
		return fault.Newf("the bound needs a sample that ignores the labels, and a study's halves keep the classes' proportions; set images.whole")
	case fromFile >= 0:
		return fault.Newf("%s comes from a file, and may have seen the images that the prior must not; give an arch", s.Substitutes[fromFile].Name)
	case inPython >= 0:
		return fault.Newf("%s has `train`, and so no recipe by which to train a posterior; give an arch",
			s.Substitutes[inPython].Name)
	case len(s.Variants) > 0 || slices.ContainsFunc(s.Substitutes, func(n Network) bool { return n.ExtraData != "" || slices.ContainsFunc(n.Attacks, jobs.IsGame) }):
		return fault.Newf("the bound is not implemented with variants, extra_data or the attack game; leave them out")
	case s.EarlyStop || slices.ContainsFunc(s.Beta, func(b jobs.Beta) bool { return !b.Unclipped() }):
		return fault.Newf("the bound holds for the drawn weights, which early_stop and beta would change; leave them out")
	case c.Eps.Percent || strings.Contains(canon.JSON(s.AllAttacks()), "%"):
		return fault.Newf("a size in percent depends on all the training images, and the prior must not; give it in pixel units")
	}
	return nil
}
