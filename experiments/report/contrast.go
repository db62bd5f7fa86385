package report

import (
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/table"
)

// A contrast is one network, trained on clean images and on attacked ones.
type contrast struct {
	standard, adversarial *model
	arch                  string
}

func (c contrast) comparable() bool { return !c.standard.collapsed() && !c.adversarial.collapsed() }

func (s *study) contrasts() (all []contrast) {
	plain := lists.Where(s.bounded(), func(m *model) bool { return m.baseline == nil && !m.network.External() })
	for _, adversarial := range lists.Where(plain, func(m *model) bool { return !m.Attack.IsNone() }) {
		own := network(s.Study.Substitutes, adversarial.Arch)
		clean := lists.Where(plain, func(m *model) bool {
			return m.Attack.IsNone() && m.Dataset == adversarial.Dataset && m.Regulariser() == adversarial.Regulariser()
		})
		// Its own name comes first. Failing that, two recipes for one architecture have two names.
		clean = slices.Concat(lists.Where(clean, func(m *model) bool { return m.Arch == own.Name }), lists.Where(clean, func(m *model) bool {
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
			"The robust gap is of accuracies under that attack, each an upper bound on robust accuracy. "+
			"Theorem 3 is for attacks in L2 only. Its proof needs smooth activations, so it is not proven for a network with ReLU or max pools.",
		"The measure is what the paper's two programs compute, Neyshabur's spectral_frobenius. It takes the kernels' norms, the distance "+
			"from the initial weights and a γ from clean margins. It has no B, so it changes with the input's normalisation, and it is no bound.")}
	var published bool
	for _, c := range s.contrasts() {
		row := func(source string, rule, measureRule any, values ...stats.Estimate) table.Row {
			return table.Row{
				table.Plain("dataset", "Data", c.adversarial.Dataset), table.Plain("source", "Network", source),
				cell("standard_gap", "Standard gap", values[0], percent), logCell("standard_order", "Theorem 2", values[1]),
				cell("robust_gap", "Robust gap", values[2], percent),
				logCell("fgm_order", "Theorem 3", values[3]), logCell("robust_order", "Theorem 1", values[4]),
				table.Plain("gamma_rule", "γ's rule", rule),
				logCell("standard_spectral_frobenius", "Standard measure", values[5]), logCell("robust_spectral_frobenius", "Robust measure", values[6]),
				table.Plain("measure_gamma_rule", "Its γ's rule", measureRule),
			}
		}
		measure, measureRule := c.programsMeasure()
		t.Rows = append(t.Rows, row(c.String(), s.rule(c.adversarial, robustBound), measureRule,
			c.standard.mean(standardGap), s.meanOf(c.standard, standardBound, order),
			c.adversarial.mean(robustGap), s.meanOf(c.adversarial, fgmBound, order), s.meanOf(c.adversarial, robustBound, order),
			c.standard.mean(measure), c.adversarial.mean(measure)))
		if values := publishedBounds(c.adversarial.Dataset); values != nil {
			t.Rows, published = append(t.Rows, row("published VGG-19 †", nil, nil, values...)), true
		}
		a, b := network(s.Study.Substitutes, c.standard.Arch), network(s.Study.Substitutes, c.adversarial.Arch)
		if !reflect.DeepEqual(a.Training, b.Training) {
			t.Notes = append(t.Notes, fmt.Sprintf("%s and %s are trained by different recipes, so the attack is not all that sets them apart.", a.Name, b.Name))
		}
		if !reflect.DeepEqual(a.Normalization, b.Normalization) {
			t.Notes = append(t.Notes, fmt.Sprintf("%s and %s normalise their input differently. The theorems allow for that through B, and the measure does not.", a.Name, b.Name))
		}
	}
	if published {
		t.Notes = append(t.Notes, "† Xiao, Sun and Luo's Table 1. It states no γ, δ, B or h, so the settings cannot be matched, and only the ordering can be compared.")
	}
	t.Notes = distinct(t.Notes, func(note string) string { return note })
	return t
}

// programsMeasure returns Neyshabur's spectral_frobenius, under one rule for the clean γ of both networks, and that rule.
func (c contrast) programsMeasure() (measure func(*substitute) *float64, rule any) {
	compared := lists.Where(boundsOf(standardBound, c.standard, c.adversarial), func(b *bounds.Bound) bool { return b.Gamma != nil })
	gammas := map[*bounds.Bound]float64{}
	for i, value := range bounds.Compare(lists.Each(compared, func(b *bounds.Bound) bounds.Bound { return *b })...) {
		gammas[compared[i]], rule = *value.Gamma, string(value.GammaRule)
	}
	return fromBounds(func(r *bounds.Report) *float64 {
		i := slices.IndexFunc(r.MeasureBounds, func(m bounds.Measure) bool { return m.Name == "spectral_frobenius" && m.Log10 != nil })
		if i < 0 {
			return nil
		}
		own := standardBound(r)
		return new(*r.MeasureBounds[i].Log10 + math.Log10(*own.Gamma/gammas[own]))
	}), rule
}

func (c contrast) String() string {
	name := c.adversarial.Arch
	if name != c.standard.Arch {
		name = fmt.Sprintf("%s (%s / %s)", filepath.Base(c.arch), c.standard.Arch, name)
	}
	name += ", " + c.adversarial.attack
	if !c.adversarial.Beta.Unclipped() {
		name += ", " + c.adversarial.regulariser() + " on the " + c.adversarial.norm + "'s norm"
	}
	return name
}

// orderings holds each contrast that is measured against the paper's. It judges by the bounds, as Φ/γ² alone would
// change with either network's normalisation.
func (s *study) orderings() (all []string) {
	contrasts := lists.Where(s.contrasts(), contrast.comparable)
	orders := func(m *model, of theorem) []*float64 {
		return lists.Each(m.seeds, func(sub *substitute) *float64 { return order(s.value(sub, of)) })
	}
	var changes []change
	for _, c := range contrasts {
		changes = append(changes, paired(orders(c.standard, standardBound), orders(c.adversarial, robustBound)),
			paired(lists.Each(c.standard.seeds, standardGap), lists.Each(c.adversarial.seeds, robustGap)))
	}
	changes = adjust(changes)
	for i, c := range contrasts {
		if bound, gap := changes[2*i], changes[2*i+1]; bound.seeds > 0 && gap.seeds > 0 {
			all = append(all, c.ordering(bound, gap, len(changes)))
		}
	}
	return all
}

// ordering describes the two networks, and with several seeds gives a verdict from a family of so many tests.
func (c contrast) ordering(bound, gap change, tests int) string {
	sentence := fmt.Sprintf("On %s with %v, the adversarially trained network has %s bound (of order %s against the standard one's %s) "+
		"and %s gap (%s against %s).", c.adversarial.Dataset, c, larger([2]*float64{bound.from, bound.to}), power(*bound.to), power(*bound.from),
		larger([2]*float64{gap.from, gap.to}), percent(*gap.to), percent(*gap.from))
	measure, _ := c.programsMeasure()
	if m := [2]*float64{c.standard.mean(measure).Value, c.adversarial.mean(measure).Value}; m[0] != nil && m[1] != nil {
		sentence += fmt.Sprintf(" By the measure of Xiao, Sun and Luo's programs it has %s value (%s against %s).",
			larger(m), power(*m[1]), power(*m[0]))
	}
	if bound.seeds < 2 || gap.seeds < 2 {
		return sentence
	}
	judgement := map[int]string{-1: "contradicts", 0: "neither supports nor contradicts", 1: "agrees with"}[min(bound.by.Sign(), gap.by.Sign())]
	return fmt.Sprintf("%s Over the seeds, that %s their ordering, in which both are larger (the bound: %s; the gap: %s; %s).",
		sentence, judgement, significance(bound.by, ""), significance(gap.by, ""), holm(tests, "comparison"))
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
