package results

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/train"
)

// Evaluated is one attack on one source, as eval and transfer print it.
type Evaluated struct {
	N int `json:"n"`
	Score
	AccuracyCI95       *[2]float64 `json:"accuracy_ci95"` // Wilson's intervals
	RobustAccuracyCI95 *[2]float64 `json:"robust_accuracy_ci95"`

	Attack    attacks.Settings `json:"attack"`
	Eps       *float64         `json:"eps"`                // in pixel units
	Gradients *int             `json:"gradients"`          // for each image: at most, or the mean that was counted
	Stages    []eval.Stage     `json:"stages,omitempty"`   // of the attack auto
	Hits      *eval.Rate       `json:"hits,omitempty"`     // images that a targeted attack brought to their target, of those with another label
	Residual  *float64         `json:"residual,omitempty"` // the attack lambda's largest, relative to the perturbation
	Queries   *Queries         `json:"queries,omitempty"`  // of a query attack
	PerClass  []ClassScore     `json:"per_class"`
	Targets   []TargetScore    `json:"targets,omitempty"`
	Rounded   *Rounded         `json:"png,omitempty"`
	Warnings  []string         `json:"warnings,omitempty"`

	Random           bool         `json:"random,omitempty"`             // whether the model is, so that the counts are means over draws
	WorstCaseCorrect *float64     `json:"worst_case_correct,omitempty"` // the images that withstand all of several attacks within this budget
	Checks           []eval.Check `json:"checks,omitempty"`             // for masked gradients
	Doubts           []string     `json:"doubts,omitempty"`             // the reasons not to publish the robust accuracy

	Preprocessing data.Preprocessing `json:"preprocessing,omitzero"` // that the images got before any attack

	outcomes [2]*eval.Outcome // clean and attacked
}

// Rounded is how the examples fare once they are rounded to PNG files.
type Rounded struct {
	RobustCorrect  int           `json:"robust_correct"`
	RobustAccuracy float64       `json:"robust_accuracy"`
	Targets        []TargetScore `json:"targets,omitempty"`
}

// A Score counts the images that a model classifies correctly, clean and under the attack.
// What is undefined is nil. A random model's counts are means over draws.
type Score struct {
	Correct        float64  `json:"correct"`
	Accuracy       *float64 `json:"accuracy"`
	RobustCorrect  *float64 `json:"robust_correct"`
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

func scores(paths []string, transfers []*Transfer) (all []TargetScore) {
	for i, t := range transfers {
		all = append(all, TargetScore{paths[i], t.Rate.Of, t.Rate.Count, t.Rate.Value(), t.Rate.Interval(), t.ErrorAll.Value(), t.Hits, t.WhiteBox})
	}
	return all
}

// ByAttack groups an evaluation's rows by their attack, whatever its budget if anyBudget.
func (r *Results) ByAttack(anyBudget bool) [][]*Substitute {
	return lists.GroupBy(lists.Where(r.Substitutes, (*Substitute).IsAttack), func(sub *Substitute) string {
		if anyBudget {
			return sub.Evaluated.Attack.Name
		}
		return canon.JSON(sub.Evaluated.Attack)
	})
}

// A Curve is one evaluation at several budgets.
type Curve struct {
	N         int          `json:"n"`
	Correct   float64      `json:"correct"`
	Accuracy  *float64     `json:"accuracy"`
	Gradients *int         `json:"gradients"` // at each budget, as in [Evaluated]
	Random    bool         `json:"random,omitempty"`
	Points    []*Evaluated `json:"curve"` // in the order of the budgets given
	Warnings  []string     `json:"warnings,omitempty"`
}

// Curve returns the curve of some rows, which differ only in their budget.
func (r *Results) Curve(rows []*Substitute) *Curve {
	first := rows[0].Evaluated
	curve := &Curve{N: first.N, Correct: first.Correct, Accuracy: first.Accuracy, Gradients: first.Gradients, Random: first.Random,
		Warnings: slices.Clone(r.shared)}
	for _, row := range rows {
		p := *row.Evaluated
		p.Warnings, curve.Points = row.Warnings, append(curve.Points, &p)
		for _, warning := range p.Warnings {
			curve.Warnings = append(curve.Warnings, fmt.Sprintf("at eps %v, %s", p.Attack.Eps, warning))
		}
		// A larger ball holds the smaller. Chance accounts for an image, or one in a hundred.
		if i := slices.IndexFunc(rows, func(other *Substitute) bool {
			return *other.Evaluated.Eps < *p.Eps && *p.RobustCorrect > *other.Evaluated.RobustCorrect+float64(max(1, p.N/100))
		}); i >= 0 {
			curve.Warnings = append(curve.Warnings, fmt.Sprintf("more images are robust at eps %v than at %v, so the attack is too weak there",
				p.Attack.Eps, rows[i].Evaluated.Attack.Eps))
		}
	}
	return curve
}

// A Matrix is one attack on each of several models, shown to the same targets.
type Matrix struct {
	N         int              `json:"n"`
	Attack    attacks.Settings `json:"attack"`
	Eps       *float64         `json:"eps"`       // in pixel units
	Gradients *int             `json:"gradients"` // as in [Evaluated]
	Rows      []MatrixRow      `json:"matrix"`
	Warnings  []string         `json:"warnings,omitempty"`

	Preprocessing data.Preprocessing `json:"preprocessing,omitzero"` // that the images got before any attack
}

// A MatrixRow is a model's own score, and how its examples fare on each target.
type MatrixRow struct {
	From string `json:"from"`
	Score
	Targets []TargetScore `json:"targets"`
}

// Matrix returns the matrix of some rows, which differ only in their source.
func (r *Results) Matrix(rows []*Substitute) *Matrix {
	first := rows[0].Evaluated
	m := &Matrix{N: first.N, Attack: first.Attack, Eps: first.Eps, Gradients: first.Gradients, Warnings: r.Warnings, Preprocessing: first.Preprocessing}
	for _, row := range rows {
		m.Rows = append(m.Rows, MatrixRow{row.From[0], row.Evaluated.Score, row.Evaluated.Targets})
	}
	return m
}

// Trained is a training's result.
type Trained struct {
	Model     string          `json:"model"` // the file's path
	Images    int             `json:"n"`
	Eps       *float64        `json:"eps"` // in pixel units
	Precision jobs.Precision  `json:"precision"`
	Test      *jobs.TestScore `json:"test,omitempty"` // nil if the data has no test split
	train.Record
}

// ReadTrained reads the folder of a training, or of a study's training job. Of an unfinished one it
// gives the record so far, and no model. It returns nil if the folder holds neither.
func ReadTrained(dir string) (*Trained, error) {
	out, err := engine.Read[jobs.Result](filepath.Join(dir, engine.ResultFile))
	if err != nil {
		return nil, err
	}
	if out != nil && out.Training != nil {
		return &Trained{filepath.Join(dir, inputs.ModelFile), out.Images, out.Eps, out.Precision, out.Test, *out.Training}, nil
	}
	record, err := engine.ReadIntact[train.Record](filepath.Join(dir, jobs.HistoryFile))
	if record == nil || record.History == nil {
		return nil, err
	}
	return &Trained{Record: *record}, nil
}
