package bounds

import (
	"fmt"
	"math"
	"slices"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/reg"
)

func (r *run) note(kind NoteKind, format string, args ...any) {
	r.report.Notes = append(r.report.Notes, Note{kind, fmt.Sprintf(format, args...)})
}

// explain adds the notes, the weightiest kind first.
func (r *run) explain(net *network, targets []*network) {
	r.noteVacuous()
	r.noteAssumptions(net, targets)
	r.noteEstimates(net)
	if r.sweepNote != "" {
		r.note(EstimateNote, "%s", r.sweepNote)
	}
	r.noteUndefined(net, targets)
}

type namedBound struct {
	name string
	*Bound
}

func (r *run) bounds() []namedBound {
	b := &r.report.Bounds
	all := []namedBound{{"standard", &b.Standard}, {"robust", b.Robust}, {"FGM", b.FGM}}
	return slices.DeleteFunc(all, func(b namedBound) bool { return b.Bound == nil })
}

// boundsWhere names the bounds that pass a test, or returns "".
func (r *run) boundsWhere(test func(*Bound) bool) string {
	var passed []string
	for _, b := range r.bounds() {
		if test(b.Bound) {
			passed = append(passed, b.name)
		}
	}
	switch len(passed) {
	case 0:
		return ""
	case 1:
		return "the " + passed[0] + " bound"
	}
	return "the " + list(passed) + " bounds"
}

// list joins words as a sentence does, and counts those past the first few.
func list(words []string) string {
	const most = 6
	if len(words) > most {
		words = append(slices.Clone(words[:most-1]), fmt.Sprint(len(words)-most+1, " more"))
	}
	return names.Join(words)
}

func (r *run) noteVacuous() {
	if which := r.boundsWhere(func(b *Bound) bool { return b.Vacuous != nil && *b.Vacuous }); which != "" {
		r.note(VacuousNote, "An error rate is never above 1, and %s cannot promise less. Such values serve to compare models, and guarantee nothing.", which)
	}
	if v := r.report.Transfer.Vacuous; v != nil && *v {
		r.note(VacuousNote, "Wang and Farnia's bound is above 1, the largest value of its loss.")
	}
}

func (r *run) noteAssumptions(net *network, targets []*network) {
	t := traitsOf(net)
	if net.residual {
		r.note(AssumptionNote, "The network is residual, so the bounds take Theorem 9's Φ, and have no explicit form. "+
			"That theorem has a shortcut around each single layer, not around blocks.")
	}
	if broken := slices.DeleteFunc(t.outsideProof(), func(phrase string) bool { return phrase == residualSums }); len(broken) > 0 {
		r.note(AssumptionNote, "Xiao, Sun and Luo assume a chain of ReLU layers without biases. This model has %s, "+
			"so their bounds are not proven for it, and the explicit forms are left out.", list(broken))
	}
	if t.lnLeftOut > ln(reg.RoundingMargin) {
		r.note(AssumptionNote, "The model has overlapping pools, which stretch distances. Φ and the orders of Xiao, Sun and Luo's bounds leave that out; "+
			"any explicit form, and Wang and Farnia's products, take each pool by its Lipschitz constant.")
	}
	if r.report.Bounds.FGM != nil && t.kinks != nil {
		r.note(AssumptionNote, "Theorem 3 is Farnia, Zhang and Tse's, whose proof needs smooth activations. "+
			"This model has %s, so that bound is not proven for it.", list(t.kinks))
	}
	if broken := lists.AddNew(nil, slices.Concat(t.kinks, t.unchained, t.shifted)...); broken != nil {
		r.note(AssumptionNote, "Wang and Farnia assume a chain of smooth layers without biases. This model has %s.", list(broken))
	}
	for i, target := range targets {
		same := slices.Equal(target.Normalization.Std, net.Normalization.Std) && slices.Equal(target.Normalization.Mean, net.Normalization.Mean)
		own := traitsOf(target)
		broken := slices.Concat(own.unchained, own.shifted)
		if !same {
			broken = append(broken, "another normalisation than the model")
		}
		if broken != nil {
			r.note(AssumptionNote, "Wang and Farnia's targets are chains of layers without biases. Target %d has %s.", i+1, list(broken))
		}
	}
	r.note(AssumptionNote, "Wang and Farnia assume a bounded loss, which cross-entropy is not, and their bound has no constants, so it guarantees nothing.")
	lambda, least := r.Attack.Lambda(), r.report.Transfer.Log10LeastLambda
	if lambda > 0 && least != nil && math.Log10(lambda) < *least {
		r.note(AssumptionNote, "The attack's λ = %g is below the least that Wang and Farnia's theorem allows, so their bound is given at that least λ.", lambda)
	}
	if robust := r.report.Bounds.Robust; robust != nil && robust.Theorem == 8 && !r.fixedCandidates() {
		r.note(AssumptionNote, "Theorem 8 assumes a fixed set of images for the attack to choose from, "+
			"but that of %s may depend on the weights, so that bound has no explicit form.", r.Attack.Name)
	}
	if r.Convention == Kernel && net.holds("conv") {
		r.note(AssumptionNote, "A reshaped kernel's norm does not bound its convolution, so in the kernel convention no value here bounds the network, "+
			"except the Lipschitz bound and the certificates, which always take the operators. The explicit forms are left out.")
	}
}

func (r *run) noteEstimates(net *network) {
	r.note(EstimateNote, "Φ and the order values take each layer's spectral norm approached from below, and the orders leave constants out. "+
		"The explicit forms and the certificates take proven upper bounds.")
	if net.holds("layer_norm") {
		r.note(EstimateNote, "A layer norm counts as the diagonal matrix of its scales over √eps, which is the most that it can stretch.")
	}
	if net.holds("concat") {
		r.note(EstimateNote, "Concatenated branches count as one layer. Its spectral norm is the root of theirs squared and summed, "+
			"which bounds the stacked operator's from above.")
	}
	if r.Gamma == 0 && r.report.Gamma != nil {
		r.note(EstimateNote, "γ was chosen from the %s margins, as is usual, though the theorems fix it beforehand.", r.split())
	}
	if which := r.boundsWhere(func(b *Bound) bool { return b.GammaRule == MedianGamma && b.Gamma != nil }); which != "" {
		r.note(EstimateNote, "For %s, the 5th percentile of the %s margins is not positive, so γ is the median of the positive ones.", which, r.split())
	}
	if r.Test != nil && slices.IsSorted(r.Train.Labels) && slices.IsSorted(r.Test.Labels) {
		if train, test := slices.Compact(slices.Clone(r.Train.Labels)), slices.Compact(slices.Clone(r.Test.Labels)); !slices.Equal(train, test) {
			r.note(EstimateNote, "The gaps compare different classes: %d in training and %d in test.", len(train), len(test))
		}
	}
	if r.report.Robust != nil {
		r.note(EstimateNote, "An attack can miss adversarial examples, "+
			"so the robust margin loss is an estimate from below, and the robust accuracies from above.")
	}
	for _, warning := range r.warnings {
		r.note(EstimateNote, "On the %s images, %s.", r.split(), warning)
	}
	if fgm := r.report.Bounds.FGM; fgm != nil && fgm.Log10Kappa != nil {
		r.note(EstimateNote, "Theorem 3's κ is the least gradient norm that was seen. The true least may be far smaller, and the bound far larger.")
	}
}

func (r *run) noteUndefined(net *network, targets []*network) {
	report := r.report
	if zero := zeroTerms(net); zero != "" {
		r.note(UndefinedNote, "The weights of %s are all zero, so ‖W‖_F/‖W‖₂ is 0/0, and Φ and what rests on it are undefined.", zero)
	}
	lacksLog := func(m Measure) bool { return m.Log10 == nil }
	if report.Gamma != nil && (slices.ContainsFunc(report.Measures, lacksLog) || r.Initial != nil && slices.ContainsFunc(report.MeasureBounds, lacksLog)) {
		r.note(UndefinedNote, "Values are held as logarithms, so a product of norms that is 0, or a path norm that overflows, is left out. "+
			"A network with a dct or a cpl has no path norms.")
	}
	for i, target := range targets {
		if zero := zeroTerms(target); zero != "" {
			r.note(UndefinedNote, "In target %d the weights of %s are all zero, so R_V is undefined.", i+1, zero)
		}
	}
	if which := r.boundsWhere(func(b *Bound) bool { return b.Gamma == nil }); which != "" && report.Gamma == nil {
		r.note(UndefinedNote, "The model classifies no %s image correctly, so none has a positive margin, and there is no γ and no value for %s. "+
			"Check the data, or set `gamma`.", r.split(), which)
	} else if which != "" {
		r.note(UndefinedNote, "The model is not robust to this attack: it classifies %.1f%% of the %s images correctly, and the attack breaks them all. "+
			"So there is no γ and no value for %s. Take a weaker attack or a smaller budget, or set `gamma`.", 100*report.Clean.Train.Accuracy, r.split(), which)
	}
	if which := r.boundsWhere(func(b *Bound) bool { return b.Log10Order != nil && b.Vacuous == nil }); which != "" {
		r.note(UndefinedNote, "The order of %s is below 1, but it has no constants and no explicit form stands beside it, so it guarantees nothing.", which)
	}
	if r.Train.Len() == 1 {
		r.note(UndefinedNote, "The explicit forms divide by m − 1, and there is one %s image.", r.split())
	}
	if fgm := report.Bounds.FGM; fgm != nil && fgm.Log10Kappa == nil && fgm.Eps > 0 {
		r.note(UndefinedNote, "The loss has no gradient at some image, so κ = 0 and Theorem 3's bound is infinite.")
	}
	switch robust := report.Bounds.Robust; {
	case robust == nil && report.Bracket == nil:
		r.note(UndefinedNote, "The robust bounds need an attack.")
	case robust == nil:
		r.note(UndefinedNote, "The robust bounds, and the upper bound on robust accuracy, need an attack.")
	case robust.Theorem == 8:
		r.note(UndefinedNote, "The attack has no ε, so robust accuracy is not bounded against ε.")
	}
	if r.unbounded && net.holds("lrn") {
		r.note(UndefinedNote, "A local response normalisation with k = 0 has no Lipschitz constant, so nothing is certified.")
	}
	if r.OnTest {
		r.note(UndefinedNote, "The theorems are evaluated on test images, and the measured gaps need training images too.")
	} else if r.Test == nil {
		r.note(UndefinedNote, "The measured gaps need test images.")
	}
	if len(targets) == 0 {
		r.note(UndefinedNote, "R_V and Wang and Farnia's bound need a target model.")
	}
	if r.Initial == nil {
		r.note(UndefinedNote, "Two of Neyshabur's bounds need the weights from before training, which were not given.")
	}
}

// zeroTerms names the layers whose weights are all zero, or returns "".
func zeroTerms(net *network) string {
	zero := slices.DeleteFunc(net.terms(estimated), func(t term) bool { return !math.IsInf(t.lnSpectral, -1) })
	return list(lists.Each(zero, func(t term) string { return t.name }))
}
