package results

import (
	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/examples"
)

// ScoredExamples is how examples that any program made fare on some targets.
type ScoredExamples struct {
	N int `json:"n"`
	examples.Perturbations
	Targets []TargetScore `json:"targets"`

	Norm attacks.Norm `json:"norm,omitempty"`
	Eps  *float64     `json:"eps"` // that they were checked against, in pixel units

	Preprocessing data.Preprocessing `json:"preprocessing,omitzero"` // that the clean images got
	Warnings      []string           `json:"warnings,omitempty"`
}

// ScoredExamples returns the one row of an evaluation of another program's examples.
func (r *Results) ScoredExamples() *ScoredExamples {
	row := r.Substitutes[0].Evaluated
	out := &ScoredExamples{
		N: row.N, Perturbations: r.Substitutes[0].Paired.Perturbations, Targets: row.Targets,
		Eps: row.Eps, Preprocessing: row.Preprocessing, Warnings: row.Warnings,
	}
	if row.Eps != nil {
		out.Norm = row.Attack.Norm
	}
	return out
}
