package report

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/table"
)

// bounded lists the models of a study that asks for bounds.
func (s *study) bounded() []*model {
	if s.Study.Bounds == nil {
		return nil
	}
	return s.models
}

func (s *study) meanOf(m *model, of theorem, pick func(bounds.Value) *float64) stats.Estimate {
	return m.mean(func(sub *substitute) *float64 { return pick(s.value(sub, of)) })
}

func order(v bounds.Value) *float64       { return v.Log10Order }
func phiByGamma2(v bounds.Value) *float64 { return v.Log10PhiByGamma2 }

// log10Gamma is for a geometric mean, with which a row's Φ and γ give its Φ/γ².
func log10Gamma(v bounds.Value) *float64 {
	if v.Gamma == nil {
		return nil
	}
	return new(math.Log10(*v.Gamma))
}

const (
	atMedian = "Where a network's 5th percentile is not positive, γ is the median of the positive training margins, for it and for the networks that it is compared with."
	ofKernel = "The norms are those of flattened kernels, so these values compare networks, and are no true bounds on a convolutional one."
)

// caveats are what anyone who quotes a bound must be told.
func (s *study) caveats() (all []string) {
	if slices.ContainsFunc(slices.Collect(maps.Values(s.boundValues)), func(v bounds.Value) bool { return v.GammaRule == bounds.MedianGamma }) {
		all = append(all, atMedian)
	}
	if s.Study.Bounds != nil && s.Study.Bounds.Convention == bounds.Kernel {
		all = append(all, ofKernel)
	}
	return all
}

func (s *study) boundNotes() []string {
	notes := append([]string{"A bound's order is what stands inside the theorem's O(·)."}, s.caveats()...)
	if s.Study.Bounds != nil && s.Study.Bounds.Gamma != 0 {
		notes[0] += " γ is the study's own."
	} else {
		notes[0] += " γ is the 5th percentile of the training margins, robust margins for a robust bound."
	}
	if len(s.Study.Seeds) > 1 {
		notes = append(notes, "Φ, γ and the bounds are geometric means over the seeds. Intervals are Student's, at 95%.")
	}
	return notes
}

// boundTable has a row for each model and theorem.
func (s *study) boundTable() table.Table {
	t := table.Table{Title: "Bounds and measured gaps", Notes: append(s.boundNotes(),
		"The explicit form has the proof's constants, and is left out where the proof does not hold, as with biases or batch norms. "+
			"A bound says nothing once it and the margin loss reach 1. A residual network's Φ is that of Theorem 9. "+
			"Φ/γ² changes with the input's normalisation, so compare networks that differ in that by their orders.")}
	for _, m := range s.bounded() {
		for i, of := range []theorem{standardBound, robustBound} {
			sub := m.firstSeed(hasBounds)
			if i > 0 && (sub == nil || of(sub.Bounds) == nil) {
				continue
			}
			kind, gap := "standard", standardGap
			if i > 0 {
				kind, gap = "robust, "+sub.Bounds.Attack.String(), robustGap
			}
			mean := func(pick func(bounds.Value) *float64) *float64 { return s.meanOf(m, of, pick).Value }
			phi, gamma := m.mean(boundsPhi).Value, mean(log10Gamma)
			if ratio := mean(phiByGamma2); ratio != nil { // Φ is then over the same seeds as γ.
				phi = new(*ratio + 2**gamma)
			}
			if gamma != nil {
				*gamma = math.Pow(10, *gamma)
			}
			t.Rows = append(t.Rows, append(s.identify(m),
				table.Plain("bound", "Bound", kind), cell("gap", "Measured gap", m.mean(gap), percent),
				table.Number("log10_phi", "Φ", phi, power),
				table.Number("gamma", "γ", gamma, short), table.Plain("gamma_rule", "γ's rule", s.rule(m, of)),
				table.Number("margin_loss", "Margin loss", mean(func(v bounds.Value) *float64 { return v.MarginLoss }), percent),
				table.Number("log10_phi_by_gamma2", "Φ/γ²", mean(phiByGamma2), power), logCell("order", "Order", s.meanOf(m, of, order)),
				table.Number("log10_explicit", "Explicit", mean(func(v bounds.Value) *float64 { return v.Log10Explicit }), power)))
		}
	}
	return t
}

func (s *study) transferBoundTable() table.Table {
	if s.Targets == nil {
		return table.Table{}
	}
	return table.Table{
		Title: "Wang and Farnia's Theorem 1",
		Notes: []string{"The bound on the attack's generalization error, with c = 1, at the λ shown. R_V is the largest of the targets'."},
		Rows: lists.Each(s.bounded(), func(m *model) table.Row {
			term := func(key, heading string, pick func(bounds.Transfer) *float64) table.Cell {
				return logCell(key, heading, m.mean(fromBounds(func(r *bounds.Report) *float64 { return pick(r.Transfer) })))
			}
			return append(s.identify(m),
				term("l_w", "L_w", func(t bounds.Transfer) *float64 { return t.Log10Lw }),
				term("r_w", "R_w", func(t bounds.Transfer) *float64 { return t.Log10Rw }),
				term("r_v", "R_V", func(t bounds.Transfer) *float64 { return t.Log10RV }),
				term("lambda", "λ", func(t bounds.Transfer) *float64 { return t.Log10Lambda }),
				term("order", "Order", func(t bounds.Transfer) *float64 { return t.Log10Order }))
		}),
	}
}

func (s *study) boundFindings() (all []string) {
	all = s.orderings()
	var values []bounds.Value
	for _, sub := range s.networks() {
		values = append(values, s.value(sub, standardBound), s.value(sub, robustBound))
	}
	if judged := lists.Where(values, func(v bounds.Value) bool { return v.Vacuous != nil }); len(judged) > 0 {
		vacuous := lists.Where(judged, func(v bounds.Value) bool { return *v.Vacuous })
		all = append(all, fmt.Sprintf("The standard and robust bounds are vacuous (they allow an error of 1) in %d of %s.", len(vacuous), number.Counted(len(judged), "case")))
		all = append(all, s.caveats()...)
	}
	return all
}
