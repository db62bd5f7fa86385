package results

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/train"
)

func (r reader) readStudy(out *Results) {
	for _, t := range r.Plan.Targets {
		out.Targets = append(out.Targets, &Target{
			Dataset: t.Dataset, Name: t.Name, Seed: t.Seed, Collapsed: r.collapsed(t.Model, t.OnReport),
			Accuracy: accuracy(r.outcome(t.OnReport)), Training: r.Trainings[t.Model.Job], Warnings: r.misfits(t.Model, t.OnReport),
		})
	}
	for _, p := range r.Plan.Substitutes {
		out.Substitutes = append(out.Substitutes, r.substitute(p, out.Targets))
	}
	for i, p := range r.Plan.Substitutes {
		if p.Baseline != nil {
			out.Substitutes[i].Baseline = out.Substitutes[*p.Baseline]
		}
	}
	if r.Plan.Study.ChooseBeta {
		chooseBeta(out.Substitutes)
	}
	out.Warnings = append(out.Warnings, out.shared...)
	for _, j := range r.Plan.Jobs {
		for _, weakness := range r.result(j.ID).Weaknesses {
			out.Warnings = lists.AddNew(out.Warnings, fmt.Sprintf("under %v, %s", j.Settings.Work.(*jobs.Eval).Attack, weakness))
		}
	}
}

func (r reader) substitute(p plan.Substitute, targets []*Target) *Substitute {
	made, measured := r.result(p.Model.Job), cmp.Or(r.result(p.Measures).Measures, &jobs.Measures{})
	sub := &Substitute{
		Condition: p.Condition, Eps: cmp.Or(r.result(p.OnReport).Eps, made.Eps),
		TrainAccuracy: accuracy(r.outcome(p.OnTrain)), TestAccuracy: accuracy(r.outcome(p.OnReport)),
		Precision: made.Precision, Training: r.Trainings[p.Model.Job], Certificate: r.certificate(p),
		Bounds: r.result(p.Bound).Bounds, Preprocessing: r.result(p.Bound).Preprocessing,
		GradientNorm: measured.GradientNorm, Curvature: measured.Curvature, Warnings: lists.AddNew(r.warnings(p), measured.Warning),
	}
	if p.Certify != nil && p.Certify.Prior != "" {
		sub.Training = r.Trainings[p.Certify.Prior]
	}
	if onTrain := r.outcome(p.OnTrain); onTrain != nil {
		sub.TrainLoss = &onTrain.Loss
	}
	if sub.Collapsed = r.collapsed(p.Model, ""); p.Attack.TargetClass == "" {
		sub.Collapsed = r.collapsed(p.Model, p.OnTrain)
	}
	if r.Results[p.Model.Job] != nil {
		sub.Model = p.Model.PathIn(r.Store)
	}
	for i, t := range p.Transfers {
		var baseline plan.Transfer
		if p.Baseline != nil {
			baseline = r.Plan.Substitutes[*p.Baseline].Transfers[i]
		}
		transfer := r.pairedTransfer(t, baseline)
		if transfer.Target = targets[t.Target]; len(measured.Alignments) > 0 {
			transfer.Alignment = measured.Alignments[t.Target-p.Transfers[0].Target]
		}
		transfer.WhiteBox = transfer.WhiteBox || p.Model.Same(r.Plan.Targets[t.Target].Model)
		sub.Transfers = append(sub.Transfers, transfer)
	}
	return sub
}

// pairedTransfer is a study's transfer, compared image by image with the baseline's.
func (r reader) pairedTransfer(t, baseline plan.Transfer) *Transfer {
	target := r.Plan.Targets[t.Target]
	out := r.transfer(t.Attack, t.Examples, target.OnReport, t.Scored)
	clean, scored, baselineScored := r.outcome(target.OnReport), r.outcome(t.Scored), r.outcome(baseline.Scored)
	bothCorrect := []*eval.Outcome{clean, r.outcome(t.Examples), r.outcome(baseline.Examples)}
	out.RateInt, out.RateIntBaseline = eval.ErrorRate(scored, bothCorrect...), eval.ErrorRate(baselineScored, bothCorrect...)
	out.validation = eval.ErrorRate(r.outcome(t.Validation), r.outcome(target.OnValidation))
	if clean != nil && scored != nil && baselineScored != nil {
		out.Gained = eval.Rate{Count: eval.ErrorRate(scored, clean, baselineScored).Count, Of: out.Rate.Of}
		out.Lost = eval.Rate{Count: eval.ErrorRate(baselineScored, clean, scored).Count, Of: out.Rate.Of}
		out.gallery = func(n int) ([]GalleryImage, error) { return r.gallery(t, baseline, n) }
	}
	if sample, population := r.outcome(t.SampleLoss), r.outcome(t.PopulationLoss); sample != nil && population != nil {
		out.AttackGenErr = new(sample.Loss - population.Loss)
	}
	return out
}

// collapsed reports whether a model gives every image one class, by its training or by a job that scored it.
func (r reader) collapsed(model inputs.ModelRef, scored string) bool {
	record, out := cmp.Or(r.result(model.Job).Training, &train.Record{}), r.outcome(scored)
	return model.EarlyStop && record.BestCollapsed || !model.EarlyStop && record.Collapsed || out != nil && out.Constant()
}

// misfits lists the reasons to doubt an outside model, from the job that showed it clean images.
func (r reader) misfits(model inputs.ModelRef, clean string) []string {
	if out := r.outcome(clean); out != nil && model.Job == "" {
		return out.CleanWarnings()
	}
	return nil
}

// warnings lists the reasons to doubt a substitute and each attack on it.
func (r reader) warnings(p plan.Substitute) (all []string) {
	if p.Attack.IsNone() {
		all = r.misfits(p.Model, p.OnReport)
	}
	add := func(id string, attack attacks.Settings, images string) {
		if out := r.outcome(id); out != nil && !attack.IsNone() {
			for _, warning := range out.Warnings() {
				all = lists.AddNew(all, fmt.Sprintf("under %v on its %s images, %s", attack, images, warning))
			}
		}
	}
	if p.Certify != nil {
		if c := r.result(p.Certify.Test).Certified; c != nil {
			if all = append(all, c.Warnings...); c.NoBound != "" {
				all = append(all, "it has no held-out bound, as "+c.NoBound)
			}
		}
	}
	add(p.OnTrain, p.Attack, "training")
	add(p.OnReport, p.Attack, "reporting")
	for _, t := range p.Transfers {
		add(t.Examples, t.Attack, "reporting")
	}
	return all
}

// chooseBeta marks, among clipped substitutes that differ only in β, the one with the
// highest mean validation rate. Each seed chooses alone, as its validation images are
// among those that other seeds report on. It waits until all are measured.
func chooseBeta(substitutes []*Substitute) {
	groups := map[string][]*Substitute{}
	for _, sub := range substitutes {
		if rest := sub.Condition; !sub.Beta.Unclipped() && sub.Variant == "" && !sub.Collapsed {
			rest.Beta = jobs.Beta{}
			groups[canon.JSON(rest)] = append(groups[canon.JSON(rest)], sub)
		}
	}
	for _, group := range groups {
		score, complete := map[jobs.Beta]float64{}, true
		for _, sub := range group {
			for _, t := range sub.Transfers {
				if canon.JSON(t.Attack) == canon.JSON(sub.Transfers[0].Attack) {
					score[sub.Beta] += *cmp.Or(t.validation.Value(), new(0.0))
					complete = complete && t.validation.Of > 0
				}
			}
		}
		best := slices.MaxFunc(group, func(a, b *Substitute) int { return cmp.Compare(score[a.Beta], score[b.Beta]) })
		for _, sub := range group {
			sub.Chosen = complete && sub.Beta == best.Beta
		}
	}
}

// A Certificate is what is proven of one substitute.
type Certificate struct {
	Test     *jobs.Certified // on test images
	PACBayes *PACBayes       // nil unless a study asks for it, and until it is measured
}

// PACBayes is the bound on a drawn network's true robust error, from the training images alone.
type PACBayes struct {
	Bound           float64
	Sigma, LogRatio float64         // of the chosen prior P, and ln(Q(w)/P(w))
	PriorImages     int             // that the prior was trained on
	Drawn, Prior    *jobs.Certified // the drawn network and the prior's mean, on the other training images; a data-free prior is nil
}

func (r reader) certificate(p plan.Substitute) *Certificate {
	if p.Certify == nil {
		return nil
	}
	out := &Certificate{Test: r.result(p.Certify.Test).Certified}
	drawn, prior := r.result(p.Certify.OnDrawn).Certified, r.result(p.Certify.OnPrior).Certified
	if d := r.result(p.Model.Job).Draw; d != nil && drawn != nil && (prior != nil || p.Certify.Prior == "") {
		out.PACBayes = &PACBayes{
			Bound: drawn.PACBayesBound(d.LogRatio, r.Plan.Study.Certify.PACBayes.PriorCount()), Sigma: d.Sigma, LogRatio: d.LogRatio,
			PriorImages: r.result(p.Certify.Prior).Images, Drawn: drawn, Prior: prior,
		}
	}
	return out
}
