package experiments

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/train"
)

// Results is what a run has stored so far. What is not yet measured is nil, or
// an undefined [eval.Rate].
type Results struct {
	Study        *Study
	Substitutes  []*Substitute
	Targets      []*Target
	Jobs         []JobStatus
	Environments []Environment // each that a job ran on
	Warnings     []string      // about the run as a whole

	Comparison *Comparison // in place of the substitutes and the targets, if the run is of [Evaluation.NewRun]
}

// A Target is one model that examples are shown to.
type Target struct {
	Dataset, Name string
	Seed          int
	Accuracy      eval.Rate     // on the clean reporting images
	Collapsed     bool          // whether it gave all those images one class
	Training      *train.Record // nil for an outside model
	Warnings      []string      // reasons to doubt that an outside model fits the data
}

// A Substitute is one model that examples are made on.
type Substitute struct {
	Variant
	Twin   *Substitute // its unregularised counterpart; nil for the twin itself, or if the study has none
	Chosen bool        // whether its β transferred best on validation images, over its own seed's targets

	Eps                         *float64  // of its own attack, in pixel units
	TrainAccuracy, TestAccuracy eval.Rate // under its own attack
	TrainLoss                   *float64  // the mean cross-entropy behind TrainAccuracy
	Collapsed                   bool      // whether it gave all those images one class, at which the attack did not aim
	Model                       string    // the file's path; "" for an outside model, or until it is trained
	Precision                   Precision
	Training                    *train.Record // the whole run, for an early-stopped snapshot too
	Bounds                      *bounds.Report
	GradientNorm, Curvature     *float64     // of its loss by clean images, if the study asks for measures
	Certificate                 *Certificate // nil unless the study asks for one
	Transfers                   []*Transfer  // in the same order as its twin's
	Warnings                    []string     // reasons to doubt it, or the attacks on it
}

// GenErr is the training accuracy less the test accuracy.
func (s *Substitute) GenErr() *float64 {
	if s.TrainAccuracy.Of == 0 || s.TestAccuracy.Of == 0 {
		return nil
	}
	return new(*s.TrainAccuracy.Value() - *s.TestAccuracy.Value())
}

// A Transfer is how one attack's examples of a substitute fare on one target.
type Transfer struct {
	Attack attacks.Settings
	Eps    *float64 // in pixel units
	Target *Target

	// WhiteBox says that the target is the substitute itself, so that nothing transfers.
	WhiteBox bool

	Rate     eval.Rate // the target's error, among images that it gets right when clean
	ErrorAll eval.Rate // its error over all images

	// Rate, and the twin's, among images whose examples both substitutes classify correctly.
	RateInt, RateIntTwin eval.Rate

	// Of Rate's images, those where only this substitute's example transfers, and only the twin's.
	Gained, Lost eval.Rate

	AttackGenErr *float64 // Wang and Farnia's Definition 1, in cross-entropy
	Alignment    *float64 // the mean cosine between the substitute's gradient and the target's, if the study asks for measures

	validation eval.Rate
	gallery    func(n int) ([]GalleryImage, error)
}

// A reader gives the results that an audit trusts.
type reader struct {
	*engine.Audit
	store     engine.Store
	results   map[string]*result
	histories map[string]*train.Record
}

// result returns an empty result for a job that has none.
func (r *reader) result(id string) *result {
	if r.results[id] == nil && r.Current(id) {
		var err error
		r.results[id], err = engine.Read[result](filepath.Join(r.store.Dir(id), engine.ResultFile))
		r.Err = cmp.Or(r.Err, err)
	}
	return cmp.Or(r.results[id], &result{})
}

func (r *reader) outcome(id string) *eval.Outcome { return r.result(id).Outcome }

// training returns a run's record, as far as it has come.
func (r *reader) training(id string) *train.Record {
	if record := cmp.Or(r.result(id).Training, r.histories[id]); record != nil || id == "" {
		return record
	}
	record, err := engine.ReadIntact[train.Record](filepath.Join(r.store.Dir(id), historyFile))
	r.Err, r.histories[id] = cmp.Or(r.Err, err), record
	return record
}

// Results reads what the run's jobs have stored. It needs no data and no device.
func (r *Run) Results() (*Results, error) {
	read := &reader{r.audit(), r.store(), map[string]*result{}, map[string]*train.Record{}}
	out := &Results{Study: r.plan.Study, Jobs: r.Status(), Comparison: read.comparison(r.plan.Comparison)}
	for _, t := range r.plan.Targets {
		out.Targets = append(out.Targets, &Target{
			Dataset: t.Dataset, Name: t.Name, Seed: t.Seed, Collapsed: read.collapsed(t.Model, t.OnReport),
			Accuracy: accuracy(read.outcome(t.OnReport)), Training: read.training(t.Model.Job), Warnings: read.misfits(t.Model, t.OnReport),
		})
	}
	for _, p := range r.plan.Substitutes {
		sub := &Substitute{
			Variant: p.Variant, Eps: cmp.Or(read.result(p.OnReport).Eps, read.result(p.Model.Job).Eps),
			TrainAccuracy: accuracy(read.outcome(p.OnTrain)), TestAccuracy: accuracy(read.outcome(p.OnReport)),
			Precision: read.result(p.Model.Job).Precision, Training: read.training(p.Model.Job), Bounds: read.result(p.Bound).Bounds,
		}
		sub.Warnings, sub.Certificate = read.warnings(p), read.certificate(p, r.plan.Study.Certify)
		if p.Certify != nil && p.Certify.Prior != "" {
			sub.Training = read.training(p.Certify.Prior)
		}
		if onTrain := read.outcome(p.OnTrain); onTrain != nil {
			sub.TrainLoss = &onTrain.Loss
		}
		if sub.Collapsed = read.collapsed(p.Model, ""); p.Attack.TargetClass == "" {
			sub.Collapsed = read.collapsed(p.Model, p.OnTrain)
		}
		if made := read.result(p.Model.Job); made.Training != nil || made.Draw != nil {
			sub.Model = p.Model.in(read.store)
		}
		measured := cmp.Or(read.result(p.Measures).Measures, &measures{})
		if sub.GradientNorm, sub.Curvature = measured.GradientNorm, measured.Curvature; measured.Warning != "" {
			sub.Warnings = append(sub.Warnings, measured.Warning)
		}
		for i, t := range p.Transfers {
			var twin transferPlan
			if p.Twin != nil {
				twin = r.plan.Substitutes[*p.Twin].Transfers[i]
			}
			transfer := read.transfer(t, twin, r.plan.Targets[t.Target])
			if transfer.Target = out.Targets[t.Target]; len(measured.Alignments) > 0 {
				transfer.Alignment = measured.Alignments[t.Target-p.Transfers[0].Target]
			}
			transfer.WhiteBox = p.Model.same(r.plan.Targets[t.Target].Model) || sameModel(read.outcome(t.Examples), read.outcome(t.Scored))
			sub.Transfers = append(sub.Transfers, transfer)
		}
		out.Substitutes = append(out.Substitutes, sub)
	}
	for i, p := range r.plan.Substitutes {
		if p.Twin != nil {
			out.Substitutes[i].Twin = out.Substitutes[*p.Twin]
		}
	}
	if r.plan.Study.ChooseBeta {
		chooseBeta(out.Substitutes)
	}
	for _, j := range r.plan.Jobs {
		if j.Settings.Train != nil {
			j.Settings.Train.keepOwnPhi(read.training(j.ID))
		}
		if env := read.result(j.ID).Environment; env != (Environment{}) && !slices.Contains(out.Environments, env) {
			out.Environments = append(out.Environments, env)
		}
	}
	var corrected []string
	for _, j := range r.plan.Jobs {
		if kind, _ := j.Settings.work(); newJob("", j.Settings).ID != j.ID && read.Current(j.ID) {
			corrected = addNew(corrected, kind)
		}
	}
	if corrected != nil {
		out.Warnings = []string{fmt.Sprintf("An earlier advgap did this run's %s jobs, by a method that has since been corrected, so their values "+
			"may be wrong. Give its command again to correct them; the other jobs are kept.", names.Join(corrected))}
	}
	out.Warnings = append(out.Warnings, read.studyWarnings(r.plan)...)
	return out, read.Err
}

// collapsed reports whether a model gives every image one class, by its training or by a job that scored it.
func (r *reader) collapsed(model modelRef, scored string) bool {
	record, out := cmp.Or(r.result(model.Job).Training, &train.Record{}), r.outcome(scored)
	return model.EarlyStop && record.BestCollapsed || !model.EarlyStop && record.Collapsed || out != nil && out.Constant()
}

// misfits lists the reasons to doubt an outside model, from the job that showed it clean images.
func (r *reader) misfits(model modelRef, clean string) []string {
	if out := r.outcome(clean); out != nil && model.Job == "" {
		return out.CleanWarnings()
	}
	return nil
}

// warnings lists the reasons to doubt a substitute and each attack on it, as [Evaluation.Run] would give them.
func (r *reader) warnings(p substitutePlan) (all []string) {
	if p.Attack.IsNone() {
		all = r.misfits(p.Model, p.OnReport)
	}
	add := func(id string, attack attacks.Settings, images string) {
		if out := r.outcome(id); out != nil && !attack.IsNone() {
			for _, warning := range out.Warnings() {
				if text := fmt.Sprintf("under %v on its %s images, %s", attack, images, warning); !slices.Contains(all, text) {
					all = append(all, text)
				}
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

func (r *reader) transfer(t, twin transferPlan, target targetPlan) *Transfer {
	clean, scored, twinScored := r.outcome(target.OnReport), r.outcome(t.Scored), r.outcome(twin.Scored)
	bothRight := []*eval.Outcome{clean, r.outcome(t.Examples), r.outcome(twin.Examples)}
	out := &Transfer{
		Attack: t.Attack, Eps: r.result(t.Examples).Eps,
		Rate: eval.ErrorRate(scored, clean), ErrorAll: eval.ErrorRate(scored),
		RateInt: eval.ErrorRate(scored, bothRight...), RateIntTwin: eval.ErrorRate(twinScored, bothRight...),
		validation: eval.ErrorRate(r.outcome(t.Validation), r.outcome(target.OnValidation)),
	}
	if clean != nil && scored != nil && twinScored != nil {
		out.Gained = eval.Rate{Count: eval.ErrorRate(scored, clean, twinScored).Count, Of: out.Rate.Of}
		out.Lost = eval.Rate{Count: eval.ErrorRate(twinScored, clean, scored).Count, Of: out.Rate.Of}
		out.gallery = func(n int) ([]GalleryImage, error) { return r.gallery(t, twin, target, n) }
	}
	if sample, population := r.outcome(t.SampleLoss), r.outcome(t.PopulationLoss); sample != nil && population != nil {
		out.AttackGenErr = new(sample.Loss - population.Loss)
	}
	return out
}

// chooseBeta marks, among clipped substitutes that differ only in β, the one with the
// highest mean validation rate. Each seed chooses alone, as its validation images are
// among those that other seeds report on. It waits until all are measured.
func chooseBeta(substitutes []*Substitute) {
	groups := map[string][]*Substitute{}
	for _, sub := range substitutes {
		if rest := sub.Variant; !sub.Beta.Unclipped() && sub.Change == "" && !sub.Collapsed {
			rest.Beta = 0
			groups[canonical(rest)] = append(groups[canonical(rest)], sub)
		}
	}
	for _, group := range groups {
		score, complete := map[Beta]float64{}, true
		for _, sub := range group {
			for _, t := range sub.Transfers {
				if canonical(t.Attack) == canonical(sub.Transfers[0].Attack) {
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
