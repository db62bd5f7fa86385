package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/results"
	"github.com/advgap/advgap/internal/table"
)

// results has a row for each substitute, seed, attack shown and target, and one
// for a substitute that is shown to none. Every run has the same columns, and then one for each registered axis of its own.
func (s *study) results() (t table.Table) {
	for _, sub := range s.Substitutes {
		transfers := sub.Transfers
		if transfers == nil {
			transfers = []*transfer{{Target: &results.Target{}}}
		}
		for _, transfer := range transfers {
			t.Rows = append(t.Rows, s.resultRow(sub, transfer))
		}
	}
	return t
}

func (s *study) resultRow(sub *substitute, t *transfer) (row table.Row) {
	add := func(key string, value any) { row = append(row, table.Plain(key, "", value)) }
	text := func(key, value string) { add(key, orNil(&value, value != "")) }
	number := func(key string, value *float64) { row = append(row, table.Number(key, "", value, percent)) }
	interval := func(key string, interval *[2]float64) {
		bounds := cmp.Or(interval, &[2]float64{})
		add(key+"_low", orNil(&bounds[0], interval != nil))
		add(key+"_high", orNil(&bounds[1], interval != nil))
	}

	text("dataset", sub.Dataset)
	text("arch", sub.Arch)
	text("attack", sub.Attack.Label())
	text("norm", string(sub.Attack.Norm))
	number("eps", sub.Eps)
	text("beta", sub.Beta.String())
	add("early_stop", sub.EarlyStop)
	add("seed", sub.Seed)
	number("train_acc", sub.TrainAccuracy.Value())
	number("test_acc", sub.TestAccuracy.Value())
	number("gen_err", sub.GenErr())
	text("eval_attack", orZero(t.Attack.Label(), t.Attack.Name != ""))
	text("target", t.Target.Name)
	number("rate", t.Rate.Value())
	number("rate_int", t.RateInt.Value())
	number("rate_int_twin", t.RateIntBaseline.Value())

	interval("rate", t.Rate.Interval())
	add("fooled", orNil(&t.Rate.Count, t.ErrorAll.Of > 0))
	add("correct", orNil(&t.Rate.Of, t.ErrorAll.Of > 0))
	add("rate_int_n", orNil(&t.RateInt.Of, t.Gained.Of > 0))
	number("error_all", t.ErrorAll.Value())
	number("target_acc", t.Target.Accuracy.Value())
	paired := pairedByImage(t)
	number("rate_change", paired.Value)
	interval("rate_change", paired.Interval)
	number("rate_change_p", paired.P)
	number("attack_gen_err", t.AttackGenErr)

	text("eval_norm", string(t.Attack.Norm))
	number("eval_eps", t.Eps)
	text("attack_label", s.attackName(sub.Attack))
	add("eval_attack_label", orNil(new(s.attackName(t.Attack)), t.Target.Name != ""))
	for _, key := range experiments.FlatAxes.Keys {
		add(key, sub.Axes[key])
	}
	add("beta_chosen", sub.Chosen)
	number("epoch", epochKept(sub))

	bound := s.value(sub, ownBound)
	number("log10_phi", boundsPhi(sub))
	number("gamma", bound.Gamma)
	text("gamma_rule", string(bound.GammaRule))
	number("log10_phi_by_gamma2", bound.Log10PhiByGamma2)
	number("log10_order", bound.Log10Order)
	text("clipped_norm", s.clippedNorm(sub))
	add("white_box", orNil(&t.WhiteBox, t.Target.Name != ""))
	add("gradients", orNil(t.Gradients, t.Gradients != nil && t.Target.Name != ""))
	g := guaranteeOf(sub)
	number("certified_error", g.certified)
	row = append(row, table.Number("heldout_bound", "", g.heldOut, atMost), table.Number("pac_bayes_bound", "", g.pacBayes, atMost))
	asked := cmp.Or(s.Study.Certify, &experiments.StudyCertify{})
	text("certified_norm", string(asked.Norm))
	number("certified_eps", g.eps)
	text("certified_method", string(asked.Method))
	text("variant", sub.Variant)
	number("gradient_norm", sub.GradientNorm)
	number("curvature", sub.Curvature)
	number("alignment", t.Alignment)
	add("n", orNil(&t.ErrorAll.Of, t.ErrorAll.Of > 0))
	number("targeted_rate", cmp.Or(t.Hits, &eval.Rate{}).Value())
	for _, key := range slices.Sorted(maps.Keys(s.Study.Axes)) {
		if slices.Contains(experiments.FlatAxes.Keys, key) {
			continue
		}
		column := key
		if slices.ContainsFunc(row, func(c table.Cell) bool { return c.Key == key }) {
			column = "axis_" + key
		}
		add(column, sub.Axes[key])
	}
	return row
}

func orNil[T any](value *T, defined bool) any {
	if !defined {
		return nil
	}
	return *value
}

// epochKept is the epoch whose weights were measured.
func epochKept(sub *substitute) *float64 {
	switch {
	case sub.Training == nil || sub.TestAccuracy.Of == 0:
		return nil
	case sub.EarlyStop:
		return new(float64(sub.Training.Best.Epoch))
	}
	return new(float64(len(sub.Training.History)))
}
