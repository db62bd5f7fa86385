package experiments

import (
	"cmp"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
)

// Evaluated is the result of an [Evaluation].
type Evaluated struct {
	N int `json:"n"`
	Score
	AccuracyCI95       *[2]float64 `json:"accuracy_ci95"` // Wilson's intervals
	RobustAccuracyCI95 *[2]float64 `json:"robust_accuracy_ci95"`

	Attack    attacks.Settings `json:"attack"`
	Eps       *float64         `json:"eps"`                // in pixel units
	Gradients *int             `json:"gradients"`          // for each image, at most; nil if the attack does not say
	Stages    []StageScore     `json:"stages,omitempty"`   // of the attack auto
	Hits      *eval.Rate       `json:"hits,omitempty"`     // images that a targeted attack brought to their target, of those with another label
	Residual  *float64         `json:"residual,omitempty"` // the attack lambda's largest, relative to the perturbation
	PerClass  []ClassScore     `json:"per_class"`
	Targets   []TargetScore    `json:"targets,omitempty"`
	Rounded   *Rounded         `json:"png,omitempty"`
	Warnings  []string         `json:"warnings,omitempty"`

	Preprocessing data.Preprocessing `json:"preprocessing,omitzero"` // that the images got before any attack
}

// A StageScore is how many images fell to one member of an attack.
type StageScore struct {
	Name    string `json:"name"`
	Removed int    `json:"removed"`
}

// Rounded is how the examples fare once they are rounded to PNG files.
type Rounded struct {
	RobustCorrect  int           `json:"robust_correct"`
	RobustAccuracy float64       `json:"robust_accuracy"`
	Targets        []TargetScore `json:"targets,omitempty"`
}

// A Score counts the images that a model gets right, clean and under the attack.
// What is undefined is nil.
type Score struct {
	Correct        int      `json:"correct"`
	Accuracy       *float64 `json:"accuracy"`
	RobustCorrect  *int     `json:"robust_correct"`
	RobustAccuracy *float64 `json:"robust_accuracy"`
}

// A ClassScore is the score on the N images of one class.
type ClassScore struct {
	Class string `json:"class"`
	N     int    `json:"n"`
	Score
}

// A TargetScore is how the examples fare on one target.
type TargetScore struct {
	Model    string      `json:"model"`
	Correct  int         `json:"correct"` // of the clean images
	Fooled   int         `json:"fooled"`  // of those
	Rate     *float64    `json:"rate"`
	RateCI95 *[2]float64 `json:"rate_ci95"`
	ErrorAll *float64    `json:"error_all"`
	Hits     *eval.Rate  `json:"hits,omitempty"` // as in [Evaluated]
	WhiteBox bool        `json:"white_box"`      // whether the target is one of the attacked models, so that nothing transfers
}

// outcomes is what one model made of the clean images and of the examples.
type outcomes struct{ clean, attacked *eval.Outcome }

func (out *Evaluated) fill(classes []string, own outcomes) {
	_, out.Score = own.score(func(int) bool { return true })
	out.AccuracyCI95, out.RobustAccuracyCI95 = accuracy(own.clean).Interval(), accuracy(own.attacked).Interval()
	for label, name := range classes {
		n, score := own.score(func(y int) bool { return y == label })
		out.PerClass = append(out.PerClass, ClassScore{name, n, score})
	}
	last := cmp.Or(own.attacked, own.clean)
	for _, stage := range last.Stages {
		out.Stages = append(out.Stages, StageScore(stage))
	}
	out.Hits = hits(last, last.Targets)
	if last.Residuals != nil {
		out.Residual = new(slices.Max(last.Residuals))
	}
	out.Warnings = last.Warnings()
	if last.Targets == nil && last.Correct() > own.clean.Correct()+1 { // One image can come right by chance.
		out.Warnings = append(out.Warnings, "more images are right under the attack than clean, so the attack is not working on this model; "+
			"take the attack auto")
	}
}

// hits is how often out's predictions are the classes that an attack aimed at, or nil if it aimed at none.
func hits(out *eval.Outcome, aims []int) *eval.Rate {
	if aims == nil {
		return nil
	}
	count, of := out.Hits(aims)
	return &eval.Rate{Count: count, Of: of}
}

// scoreTargets scores the targets at some paths. attacked holds what the attacked models make of the clean images.
func scoreTargets(paths []string, targets []outcomes, attacked []*eval.Outcome, aims []int) (scores []TargetScore) {
	for i, t := range targets {
		rate := eval.ErrorRate(t.attacked, t.clean)
		scores = append(scores, TargetScore{
			Model: paths[i], Correct: rate.Of, Fooled: rate.Count, Rate: rate.Value(), RateCI95: rate.Interval(),
			ErrorAll: eval.ErrorRate(t.attacked).Value(), Hits: hits(t.attacked, aims),
			WhiteBox: slices.ContainsFunc(attacked, func(member *eval.Outcome) bool { return sameModel(member, t.clean) }),
		})
	}
	return scores
}

// score counts over the images whose label is wanted.
func (s outcomes) score(wanted func(label int) bool) (n int, score Score) {
	right := func(out *eval.Outcome) (r eval.Rate) {
		for i, label := range out.Labels {
			if wanted(label) {
				if r.Of++; out.Right(i) {
					r.Count++
				}
			}
		}
		return r
	}
	clean := right(s.clean)
	score = Score{Correct: clean.Count, Accuracy: clean.Value()}
	if s.attacked != nil {
		robust := right(s.attacked)
		score.RobustCorrect, score.RobustAccuracy = &robust.Count, robust.Value()
	}
	return clean.Of, score
}
