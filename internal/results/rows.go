package results

import (
	"cmp"
	"math"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/train"
)

// A Target is one model that examples are shown to.
type Target struct {
	Dataset, Name string
	Seed          int
	Accuracy      eval.Rate     // on the clean reporting images
	Collapsed     bool          // whether it gave all those images one class
	Training      *train.Record // nil for an outside model
	Warnings      []string      // reasons to doubt that an outside model fits the data
}

// A Substitute is one model that adversarial examples are made on.
type Substitute struct {
	plan.Condition
	Baseline *Substitute // unregularised; nil for the baseline itself, or if the study has none
	Chosen   bool        // whether its β transferred best on validation images, over its own seed's targets

	Eps                         *float64  // of its own attack, in pixel units
	TrainAccuracy, TestAccuracy eval.Rate // under its own attack
	TrainLoss                   *float64  // the mean cross-entropy behind TrainAccuracy
	Collapsed                   bool      // whether it gave all those images one class, at which the attack did not aim
	Model                       string    // the file's path; "" for an outside model, or until it is trained
	Precision                   jobs.Precision
	Training                    *train.Record // the whole run, for an early-stopped snapshot too
	Bounds                      *bounds.Report
	GradientNorm, Curvature     *float64           // of its loss by clean images, if the study asks for measures
	Certificate                 *Certificate       // nil unless the study asks for one
	Transfers                   []*Transfer        // in the same order as its baseline's
	Warnings                    []string           // reasons to doubt it, or the attacks on it
	Preprocessing               data.Preprocessing // of the images of its bounds

	// These are set only in an evaluation.
	From      []string // the paths of its models, which are attacked as one
	Evaluated *Evaluated
	Paired    *jobs.Paired // if the examples are another program's

	// CleanImages is equal in the rows of an evaluation that have the same clean images and labels.
	CleanImages string
}

// GenErr is the training accuracy less the test accuracy.
func (s *Substitute) GenErr() *float64 {
	if s.TrainAccuracy.Of == 0 || s.TestAccuracy.Of == 0 {
		return nil
	}
	return new(*s.TrainAccuracy.Value() - *s.TestAccuracy.Value())
}

// A Transfer is how one attack's adversarial examples fare on one target.
type Transfer struct {
	Attack attacks.Settings
	Eps    *float64 // in pixel units
	Target *Target

	Gradients *int // for each image, as in [Evaluated]

	// WhiteBox says that the target is the substitute itself, so that nothing transfers.
	WhiteBox bool

	Rate     eval.Rate  // the target's error, among images that it classifies correctly when clean
	ErrorAll eval.Rate  // its error over all images
	Hits     *eval.Rate // of a targeted attack: the examples that the target takes for their target class
	Attempts []Attempt  // in an evaluation: the images behind Rate, or behind Hits if there is a target class

	// Rate, and the baseline's, among images whose examples both substitutes classify correctly.
	RateInt, RateIntBaseline eval.Rate

	// Of Rate's images, those where only this substitute's example transfers, and only the baseline's.
	Gained, Lost eval.Rate

	AttackGenErr *float64 // Wang and Farnia's Definition 1, in cross-entropy
	Alignment    *float64 // the mean cosine between the substitute's gradient and the target's, if the study asks for measures

	validation eval.Rate
	gallery    func(n int) ([]GalleryImage, error)
	examples   func(n int) ([]Example, error)
}

// transfer scores a target by its jobs on the clean images and on the examples that another job made.
// attacked are the jobs that showed the same clean images to the attacked models.
func (r reader) transfer(attack attacks.Settings, examples, clean, scored string, attacked ...string) *Transfer {
	onClean, onExamples := r.outcome(clean), r.outcome(scored)
	return &Transfer{
		Attack: attack, Eps: r.result(examples).Eps, Gradients: gradientsOf(attack, r.outcome(examples)),
		Rate: eval.ErrorRate(onExamples, onClean), ErrorAll: eval.ErrorRate(onExamples), Hits: hits(onExamples, r.targetClasses(examples)),
		WhiteBox: sameModel(r.outcome(examples), onExamples) ||
			slices.ContainsFunc(attacked, func(member string) bool { return sameModel(r.outcome(member), onClean) }),
		examples: func(n int) ([]Example, error) { return r.pickExamples(examples, clean, scored, n) },
	}
}

// targetClasses returns the classes at which a job's examples aim, or nil.
func (r reader) targetClasses(examples string) []int {
	if paired := r.result(examples).Paired; paired != nil {
		return paired.TargetClasses
	}
	return cmp.Or(r.outcome(examples), &eval.Outcome{}).Targets
}

// hits is how often out's predictions are an attack's target classes, or nil if it has none.
func hits(out *eval.Outcome, targetClasses []int) *eval.Rate {
	if targetClasses == nil || out == nil {
		return nil
	}
	count, of := out.Hits(targetClasses)
	return &eval.Rate{Count: count, Of: of}
}

func accuracy(out *eval.Outcome) eval.Rate {
	if out == nil {
		return eval.Rate{}
	}
	return eval.Rate{Count: out.Correct(), Of: len(out.Labels)}
}

// sameModel reports whether two outcomes on the same images are one model's, whatever files hold it.
func sameModel(a, b *eval.Outcome) bool {
	const rounding = 1e-3
	return a != nil && b != nil && slices.Equal(a.Predictions, b.Predictions) &&
		slices.EqualFunc(a.Margins, b.Margins, func(x, y float64) bool { return math.Abs(x-y) <= rounding*max(1, math.Abs(x)) })
}
