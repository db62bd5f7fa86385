package report

import (
	"fmt"
	"math"
	"strconv"

	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/table"
)

// guarantee is a substitute's certificates, with nil for what is not measured.
type guarantee struct {
	eps, clean, attacked, certified, heldOut *float64
	pacBayes, priorHeldOut                   *float64
}

func guaranteeOf(sub *substitute) (g guarantee) {
	if sub.Certificate == nil {
		return g
	}
	if c := sub.Certificate.Test; c != nil {
		g.eps, g.clean, g.certified, g.heldOut = &c.Eps, errorOf(c.Correct, c), errorOf(c.Certified, c), c.ErrorBound
		if c.Broken != nil {
			g.attacked = errorOf(c.N-*c.Broken, c)
		}
	}
	if p := sub.Certificate.PACBayes; p != nil {
		if g.eps, g.pacBayes = &p.Drawn.Eps, &p.Bound; p.Prior != nil {
			g.priorHeldOut = p.Prior.ErrorBound
		}
	}
	return g
}

func errorOf(correct int, c *jobs.Certified) *float64 {
	return new(float64(c.N-correct) / float64(c.N))
}

func finePercent(value float64) string { return decimals(100*value, 2) + "%" }

// atMost rounds a bound up, so that what is printed still holds.
func atMost(bound float64) string { return finePercent(math.Ceil(1e4*bound) / 1e4) }

// certificateTable has a row for each seed, since a bound holds for one network and a mean of them for none.
func (s *study) certificateTable() table.Table {
	c := s.Study.Certify
	if c == nil {
		return table.Table{}
	}
	t := table.Table{Title: fmt.Sprintf("Robust error within %s %v", c.Norm, c.Eps), Notes: s.certificateNotes()}
	t.Foot = []string{fmt.Sprintf("Errors within %s %v, by %s. Bounds are at %s.",
		c.Norm, c.Eps, c.Method, confidence(c.Delta))}
	for _, m := range s.models {
		for _, sub := range m.networks() {
			g := guaranteeOf(sub)
			row := append(s.identify(m), table.Plain("seed", "Seed", sub.Seed),
				table.Number("clean_error", "Clean", g.clean, finePercent), table.Number("attacked_error", "Attacked", g.attacked, finePercent),
				table.Number("certified_error", "Not certified", g.certified, finePercent),
				table.Number("heldout_bound", "Held-out bound", g.heldOut, atMost))
			if c.PACBayes != nil {
				row = append(row, table.Number("pac_bayes_bound", "PAC-Bayes bound", g.pacBayes, atMost))
			}
			if c.PACBayes != nil && !c.PACBayes.DataFree {
				row = append(row, table.Number("prior_heldout_bound", "Prior's bound", g.priorHeldOut, atMost))
			}
			if s.Study.Bounds != nil {
				row = append(row, table.Number("log10_order", "Theorem 1", s.theoremOne(sub), power))
			}
			t.Rows = append(t.Rows, row)
		}
	}
	return t
}

// theoremOne is the order of a substitute's robust bound, if that is about the certified budget.
func (s *study) theoremOne(sub *substitute) *float64 {
	if c, r := s.Study.Certify, sub.Bounds; r == nil || r.Attack.Eps == nil || r.Attack.Norm != c.Norm || *r.Attack.Eps != *c.Eps {
		return nil
	}
	return s.value(sub, robustBound).Log10Order
}

const assumptions = "A bound assumes that the images are an independent random sample, and that the settings and the seed were fixed before it was seen. " +
	"Each has its own probability of failing, so the least of several is less sure."

func (s *study) certificateNotes() []string {
	c := s.Study.Certify
	notes := []string{
		fmt.Sprintf("The first columns are errors on test images: clean, under 20 steps of PGD, and counting every image that %s does not certify. "+
			"The attack's error is a lower bound on the robust error of those images, and the share not certified an upper bound.", c.Method),
		fmt.Sprintf("The held-out bound is on the true robust error, that of new images from the same distribution. It holds with probability %s over the test images.", confidence(c.Delta)),
		assumptions,
	}
	if c.Method == certify.Complete {
		notes[0] += fmt.Sprintf(" The attack's error includes the images that branch and bound broke, with %g s for each.", c.Timeout)
	}
	if c.Method == certify.Smooth {
		notes[0] = fmt.Sprintf("The errors are those of the smoothed classifier at σ = %g, not of the network, on test images. Abstaining counts as an error.", c.Sigma)
	}
	if c.PACBayes != nil {
		notes = append(notes, "The PAC-Bayes bound is on the same error of the same saved network, but uses no test image: "+
			"its probability is over the training set and one draw of the weights.")
	}
	if c.PACBayes != nil && !c.PACBayes.DataFree {
		notes = append(notes, "The prior's bound is the held-out bound of another network, the prior's mean, on the training images that it never saw.")
	}
	if s.Study.Bounds != nil {
		notes = append(notes, "Theorem 1 is the order of Xiao, Sun and Luo's bound on the robust gap of the same network, where it is for this budget. At 1 or more it promises nothing.")
	}
	return notes
}

func confidence(delta float64) string { return strconv.FormatFloat(100*(1-delta), 'g', 14, 64) + "%" }

// certificateFindings says in words what is promised of each substitute, if they are few.
func (s *study) certificateFindings() (all []string) {
	const few = 3
	if s.Study.Certify == nil {
		return nil
	}
	if len(s.networks()) > few {
		return []string{"The table of robust errors has each substitute's certified error, and its bounds."}
	}
	for _, sub := range s.networks() {
		all = append(all, s.promises(sub)...)
	}
	if all != nil {
		all = append(all, assumptions)
	}
	return all
}

func (s *study) promises(sub *substitute) (all []string) {
	if sub.Certificate == nil { // It has collapsed.
		return nil
	}
	c, g, name := s.Study.Certify, guaranteeOf(sub), s.name(sub)
	if c.Method == certify.Smooth {
		name = "the smoothed classifier of " + name
	}
	promise := func(evidence string, bound float64) string {
		return fmt.Sprintf("From %s: with probability %s, no attack within %s %v makes %s wrong on more than %s of new images.",
			evidence, confidence(c.Delta), c.Norm, c.Eps, name, atMost(bound))
	}
	if p := sub.Certificate.PACBayes; p != nil {
		all = append(all, promise("the training set alone", p.Bound), describePrior(p, c.PACBayes.PriorCount()))
	}
	if g.heldOut != nil {
		sentence := promise(fmt.Sprintf("%d test images", sub.Certificate.Test.N), *g.heldOut)
		if g.attacked != nil {
			sentence += fmt.Sprintf(" PGD makes it wrong on %s of the test images, and %s are not certified.", finePercent(*g.attacked), finePercent(*g.certified))
		}
		all = append(all, sentence)
	}
	if order := s.theoremOne(sub); order != nil && all != nil {
		all = append(all, fmt.Sprintf("For the same network, the order of Theorem 1 is %s, where an error rate is at most 1.", power(*order)))
	}
	if sub.Model != "" && all != nil {
		all = append(all, "The network that this holds for is "+sub.Model+".")
	}
	return all
}

func describePrior(p *results.PACBayes, priors float64) string {
	drawn := finePercent(*errorOf(p.Drawn.Certified, p.Drawn))
	if p.Prior == nil {
		family := "The bound allows for no choice among priors"
		if priors > 1 {
			family = fmt.Sprintf("The bound allows for a choice among %.3g priors, provided that they were fixed in advance", priors)
		}
		return fmt.Sprintf("Its prior was trained on no data. Of the %d training images, %s are not certified, and ln Q/P = %.0f. %s. "+
			"The network is part of a prior, and so is any mean or std that the study gives: the bound fails if those come from these images.", p.Drawn.N, drawn, p.LogRatio, family)
	}
	verdict := "so the posterior adds nothing to the guarantee"
	if p.Bound < *p.Prior.ErrorBound {
		verdict = "which the posterior improves on"
	}
	return fmt.Sprintf("Its prior was trained on %d of the %d training images. On the other %d the prior's mean has a certified error of %s, and the drawn network %s "+
		"(σ = %g, ln Q/P = %.3g). The prior alone has the held-out bound %s, %s.",
		p.PriorImages, p.PriorImages+p.Drawn.N, p.Drawn.N, finePercent(*errorOf(p.Prior.Certified, p.Prior)), drawn,
		p.Sigma, p.LogRatio, atMost(*p.Prior.ErrorBound), verdict)
}
