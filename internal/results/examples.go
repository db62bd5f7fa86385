package results

import (
	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/examples"
)

// ScoredExamples is how examples that any program made fare on some targets.
type ScoredExamples struct {
	Name string `json:"name,omitempty"` // beside other rows
	N    int    `json:"n"`
	examples.Perturbations
	Targets []TargetScore `json:"targets"`

	Norm attacks.Norm `json:"norm,omitempty"`
	Eps  *float64     `json:"eps"` // that they were checked against, in pixel units

	Preprocessing data.Preprocessing `json:"preprocessing,omitzero"` // that the clean images got
	Warnings      []string           `json:"warnings,omitempty"`
}

// IsAttack reports whether advgap made a row's examples, so that the row has a source, and is no saved set.
func (s *Substitute) IsAttack() bool { return s.Paired == nil }

// ScoredExamples returns a row of another program's examples.
func (r *Results) ScoredExamples(sub *Substitute) *ScoredExamples {
	row := sub.Evaluated
	out := &ScoredExamples{
		N: row.N, Perturbations: sub.Paired.Perturbations, Targets: row.Targets,
		Eps: row.Eps, Preprocessing: row.Preprocessing, Warnings: row.Warnings,
	}
	if row.Eps != nil {
		out.Norm = row.Attack.Norm
	}
	if len(r.Comparison.Rows) > 1 {
		out.Name = sub.Arch
	}
	return out
}
