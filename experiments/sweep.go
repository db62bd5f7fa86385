package experiments

import (
	"context"
	"fmt"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

// A Curve is one evaluation at several budgets.
type Curve struct {
	N         int          `json:"n"`
	Correct   int          `json:"correct"`
	Accuracy  *float64     `json:"accuracy"`
	Gradients *int         `json:"gradients"` // at each budget, as in [Evaluated]
	Points    []*Evaluated `json:"curve"`     // in the order of the budgets given
	Warnings  []string     `json:"warnings,omitempty"`
}

// Curve makes the evaluation at each budget, in place of the attack's own. Each
// point is what [Evaluation.Run] gives at that budget.
func (e Evaluation) Curve(ctx context.Context, device torch.Device, budgets []attacks.Size) (*Curve, error) {
	switch {
	case len(budgets) == 0:
		return nil, fault.Newf("a curve needs one or more values of eps")
	case e.Save != "" && len(budgets) > 1:
		return nil, fault.Newf("examples are saved for one eps at a time, and %d are given; give one, or leave `save` out", len(budgets))
	}
	var all []Evaluation
	for i := range budgets {
		if slices.Contains(budgets[:i], budgets[i]) {
			return nil, fault.Newf("eps %v is given twice", budgets[i])
		}
		e.Attack.Eps = &budgets[i]
		all = append(all, e)
	}
	points, warnings, err := runEvaluations(ctx, device, all)
	if err != nil {
		return nil, err
	}
	curve := &Curve{N: points[0].N, Correct: points[0].Correct, Accuracy: points[0].Accuracy, Gradients: points[0].Gradients, Points: points, Warnings: warnings}
	for _, p := range points {
		for _, warning := range p.Warnings {
			curve.Warnings = append(curve.Warnings, fmt.Sprintf("at eps %v, %s", p.Attack.Eps, warning))
		}
		// A larger ball holds the smaller. Chance accounts for an image, or one in a hundred.
		if i := slices.IndexFunc(points, func(q *Evaluated) bool {
			return *q.Eps < *p.Eps && *p.RobustCorrect > *q.RobustCorrect+max(1, p.N/100)
		}); i >= 0 {
			curve.Warnings = append(curve.Warnings, fmt.Sprintf("more images stand at eps %v than at %v, so the attack is too weak there",
				p.Attack.Eps, points[i].Attack.Eps))
		}
	}
	return curve, nil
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
