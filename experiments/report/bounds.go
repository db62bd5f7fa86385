package report

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/stats"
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
	atMedian = "γ is the median of the positive training margins for every bound, because some network's 5th percentile is not positive."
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
	} else if !slices.Contains(notes, atMedian) {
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
		"The explicit form has the proof's constants. A bound says nothing once it and the margin loss reach 1. "+
			"For residual networks Φ/γ² and the bounds use Theorem 9, and Φ does not.")}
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
			gamma := mean(log10Gamma)
			if gamma != nil {
				*gamma = math.Pow(10, *gamma)
			}
			t.Rows = append(t.Rows, append(identify(m),
				table.Plain("bound", "Bound", kind), cell("gap", "Measured gap", m.mean(gap)),
				table.Number("log10_phi", "Φ", m.mean(log10Phi).Value, power),
				table.Number("gamma", "γ", gamma, short),
				table.Number("margin_loss", "Margin loss", mean(func(v bounds.Value) *float64 { return v.MarginLoss }), share),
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
		Rows: each(s.bounded(), func(m *model) table.Row {
			term := func(key, heading string, pick func(bounds.Transfer) *float64) table.Cell {
				return logCell(key, heading, m.mean(fromBounds(func(r *bounds.Report) *float64 { return pick(r.Transfer) })))
			}
			return append(identify(m),
				term("l_w", "L_w", func(t bounds.Transfer) *float64 { return t.Log10Lw }),
				term("r_w", "R_w", func(t bounds.Transfer) *float64 { return t.Log10Rw }),
				term("r_v", "R_V", func(t bounds.Transfer) *float64 { return t.Log10RV }),
				term("lambda", "λ", func(t bounds.Transfer) *float64 { return t.Log10Lambda }),
				term("order", "Order", func(t bounds.Transfer) *float64 { return t.Log10Order }))
		}),
	}
}

// A contrast is one network, trained on clean images and on attacked ones.
type contrast struct {
	standard, adversarial *model
	arch                  string
}

func (s *study) contrasts() (all []contrast) {
	plain := where(s.bounded(), func(m *model) bool { return m.twin == nil && !m.finished })
	for _, adversarial := range where(plain, func(m *model) bool { return !m.Attack.IsNone() }) {
		own := network(s.Study.Substitutes, adversarial.Arch)
		clean := where(plain, func(m *model) bool {
			return m.Attack.IsNone() && m.Dataset == adversarial.Dataset && m.Regulariser() == adversarial.Regulariser()
		})
		// Its own name comes first. Failing that, two recipes for one architecture have two names.
		clean = slices.Concat(where(clean, func(m *model) bool { return m.Arch == own.Name }), where(clean, func(m *model) bool {
			other := network(s.Study.Substitutes, m.Arch).Spec
			other.Init = own.Init
			return own.Arch != "" && reflect.DeepEqual(other, own.Spec)
		}))
		if len(clean) > 0 {
			all = append(all, contrast{clean[0], adversarial, own.Arch})
		}
	}
	return all
}

func network(networks []experiments.Network, name string) experiments.Network {
	return networks[slices.IndexFunc(networks, func(n experiments.Network) bool { return n.Name == name })]
}

// contrastTable is Xiao, Sun and Luo's Table 1, with a row for each of its columns.
func (s *study) contrastTable() table.Table {
	t := table.Table{Title: "Standard against adversarial training", Notes: append(s.boundNotes(),
		"The standard columns are of the network trained on clean images, and the robust ones of the network trained under the attack. "+
			"Theorem 3 is for attacks in L2 only.")}
	var published bool
	for _, c := range s.contrasts() {
		row := func(source string, values ...stats.Estimate) table.Row {
			return table.Row{
				table.Plain("dataset", "Data", c.adversarial.Dataset), table.Plain("source", "Network", source),
				cell("standard_gap", "Standard gap", values[0]), logCell("standard_order", "Theorem 2", values[1]),
				cell("robust_gap", "Robust gap", values[2]), logCell("fgm_order", "Theorem 3", values[3]), logCell("robust_order", "Theorem 1", values[4]),
				logCell("standard_phi_by_gamma2", "Standard Φ/γ²", values[5]), logCell("robust_phi_by_gamma2", "Robust Φ/γ²", values[6]),
			}
		}
		t.Rows = append(t.Rows, row(c.String(), c.standard.mean(standardGap), s.meanOf(c.standard, standardBound, order),
			c.adversarial.mean(robustGap), s.meanOf(c.adversarial, fgmBound, order), s.meanOf(c.adversarial, robustBound, order),
			s.meanOf(c.standard, standardBound, phiByGamma2), s.meanOf(c.adversarial, robustBound, phiByGamma2)))
		if values := publishedBounds(c.adversarial.Dataset); values != nil {
			t.Rows, published = append(t.Rows, row("published VGG-19 †", values...)), true
		}
		if a, b := network(s.Study.Substitutes, c.standard.Arch), network(s.Study.Substitutes, c.adversarial.Arch); !reflect.DeepEqual(a.Training, b.Training) {
			t.Notes = append(t.Notes, fmt.Sprintf("%s and %s are trained by different recipes, so the attack is not all that sets them apart.", a.Name, b.Name))
		}
	}
	if published {
		t.Notes = append(t.Notes, "† Xiao, Sun and Luo's Table 1. It states no γ, δ, B or h, so the settings cannot be matched, and only the ordering can be compared.")
	}
	t.Notes = distinct(t.Notes, func(note string) string { return note })
	return t
}

func (c contrast) String() string {
	name := c.adversarial.Arch
	if name != c.standard.Arch {
		name = fmt.Sprintf("%s (%s / %s)", filepath.Base(c.arch), c.standard.Arch, name)
	}
	name += ", " + c.adversarial.attack
	if !c.adversarial.Beta.Unclipped() {
		name += ", " + c.adversarial.regulariser()
	}
	return name
}

func (s *study) boundFindings() (all []string) {
	for _, c := range s.contrasts() {
		phi := [2]*float64{s.meanOf(c.standard, standardBound, phiByGamma2).Value, s.meanOf(c.adversarial, robustBound, phiByGamma2).Value}
		gap := [2]*float64{c.standard.mean(standardGap).Value, c.adversarial.mean(robustGap).Value}
		if slices.Contains(append(phi[:], gap[:]...), nil) || c.standard.collapsed() || c.adversarial.collapsed() {
			continue
		}
		judgement := "which is not"
		if *phi[1] > *phi[0] && *gap[1] > *gap[0] {
			judgement = "which is"
		}
		all = append(all, fmt.Sprintf("On %s with %v, adversarial training gives %s Φ/γ² (%s against standard training's %s) "+
			"and %s gap (%s against %s), %s Xiao, Sun and Luo's ordering.",
			c.adversarial.Dataset, c, larger(phi), power(*phi[1]), power(*phi[0]), larger(gap), share(*gap[1]), share(*gap[0]), judgement))
	}
	var values []bounds.Value
	for _, sub := range s.Substitutes {
		values = append(values, s.value(sub, standardBound), s.value(sub, robustBound))
	}
	if judged := where(values, func(v bounds.Value) bool { return v.Vacuous != nil }); len(judged) > 0 {
		vacuous := where(judged, func(v bounds.Value) bool { return *v.Vacuous })
		all = append(all, fmt.Sprintf("The standard and robust bounds are vacuous (they allow an error of 1) in %d of %s.", len(vacuous), number.Counted(len(judged), "case")))
		all = append(all, s.caveats()...)
	}
	return all
}

func larger(values [2]*float64) string {
	if *values[1] > *values[0] {
		return "a larger"
	}
	if *values[1] < *values[0] {
		return "a smaller"
	}
	return "the same"
}
