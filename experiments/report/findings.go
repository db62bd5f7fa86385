package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
)

// findings says what was measured, in a sentence each.
func (s *study) findings() []string {
	several := len(lists.Where(s.models, func(m *model) bool { return m.baseline == nil })) > 1
	all := []string{s.variantFinding(), s.rankingFinding()}
	for _, models := range lists.GroupBy(lists.Where(s.models, isRegularised), (*model).regulariser) {
		with := "With " + models[0].regulariser()
		if trials := models[0].trials; isVariant(models[0]) && trials != nil {
			with = "With " + trials[0].difference()
		} else if !isVariant(models[0]) {
			if with = strings.Replace(with, "early stop", "early stopping", 1); models[0].norm != "" {
				with += " on the " + models[0].norm + "'s norm"
			}
		}
		all = append(all, effect(with, models, several))
	}
	all = append(all, lists.Each(lists.Where(s.paired(), isFromFile), fileFinding)...)
	if slices.ContainsFunc(s.paired(), func(t trial) bool { return t.rateChange().by.P != nil }) {
		all = append(all, "Each p of a transfer rate above is "+holm(s.testCount(), "comparison")+".")
	}
	all = append(all, s.chosenFinding(several), s.verdict())
	if !s.Study.Measures { // or else the ranking has said it
		all = append(all, lists.Each(lists.GroupBy(s.correlations(), func(c correlation) string { return c.predictor }), correlationFinding)...)
	}
	all = append(all, s.boundFindings()...)
	if all = lists.Where(all, isSaid); len(all) == 0 {
		all = s.ranges()
	}
	return lists.Where(slices.Concat([]string{s.scope()}, all, []string{s.collapsedNote()}), isSaid)
}

func isSaid(sentence string) bool { return sentence != "" }

// scope says what a study of one seed can show, once it compares anything.
func (s *study) scope() string {
	measured := lists.Where(s.models, func(m *model) bool { return m.TestAccuracy.Of > 0 || m.Bounds != nil })
	if len(s.Study.Seeds) > 1 || len(measured) < 2 || !slices.ContainsFunc(measured, func(m *model) bool { return !m.finished }) {
		return ""
	}
	return "There is one seed, so these findings describe the networks that it gave, and are no verdict on a method. " +
		"Another seed may order them otherwise. For a verdict, run three seeds or more."
}

func isRegularised(m *model) bool { return m.genErrChange().by.Value != nil && m.trainedPair() }

func isCompared(t trial) bool { return t.rateChange().by.Value != nil }

func isFromFile(t trial) bool { return isCompared(t) && !t.trainedPair() }

func (m *model) genErrChange() change { return m.change((*substitute).GenErr) }

func fileFinding(t trial) string {
	return fmt.Sprintf("The transfer rate of %s on %s (%s, %s) is %s. As %s is one network from a file, this shows no effect of training.",
		t.regulariser(), t.target, t.Dataset, t.evalAttack, against(t.rateChange()), cmp.Or(orZero(t.regulariser(), t.finished), "the baseline"))
}

func (s *study) chosenFinding(several bool) string {
	chosen := lists.Where(s.chosen, isRegularised)
	if len(chosen) == 0 {
		return ""
	}
	betas := slices.Concat(lists.Each(chosen, func(m *model) []string { return m.betas })...)
	listed := names.Join(distinct(betas, func(beta string) string { return beta }))
	return fmt.Sprintf("%s Here p is %s.", effect("With the β chosen on validation images ("+listed+")", chosen, several),
		holm(len(lists.Where(trialsOf(s.chosen), trial.testable)), "comparison"))
}

// effect gives the figures themselves if they are few, and otherwise counts. It names a lone model if the study has several baselines.
func effect(with string, models []*model, several bool) string {
	trials := lists.Where(trialsOf(models), isCompared)
	gaps, whose, over := lists.Each(models, (*model).genErrChange), "", ""
	if models[0].oneSeed {
		whose, over = " of this network", " over images"
	}
	if several {
		whose = fmt.Sprintf(" of %s (%s)", models[0].Arch, models[0].setting())
	}
	sentence := fmt.Sprintf("%s, Gen. Err.%s is %s", with, whose, against(gaps[0]))
	if len(models) > 1 {
		lower := lists.Where(gaps, func(c change) bool { return *c.by.Value < 0 })
		sentence = fmt.Sprintf("%s, Gen. Err. is lower in %d of %d substitutes (on average %s)", with, len(lower), len(gaps), against(average(gaps)))
	}
	switch {
	case len(trials) == 0:
		return sentence + "."
	case len(models) > 1 || !few(trials):
		rates := lists.Each(trials, trial.rateChange)
		return fmt.Sprintf("%s, and the transfer rate is %s%s (on average %s).", sentence, rateTally(rates), over, against(average(rates)))
	}
	return sentence + ", and the transfer rate is " + names.Join(lists.Each(trials, func(t trial) string {
		return fmt.Sprintf("%s on %s (%s)", against(t.rateChange()), t.target, significance(t.rateChange().by, over))
	})) + "."
}

// few reports whether a sentence can tell the trials' settings apart by naming their targets.
func few(trials []trial) bool {
	settings := len(alike(trials))
	return settings <= 3 && settings == len(distinct(trials, func(t trial) string { return t.target }))
}

func average(changes []change) change {
	return change{
		from: stats.Mean(lists.Each(changes, func(c change) float64 { return *c.from })).Value,
		to:   stats.Mean(lists.Each(changes, func(c change) float64 { return *c.to })).Value,
	}
}

// against gives both values and no direction, which only a test can give.
func against(c change) string { return percent(*c.to) + " against the baseline's " + percent(*c.from) }

// significance gives a test's p, and what it is over.
func significance(e stats.Estimate, over string) string {
	switch {
	case e.P == nil:
		return "untested"
	case e.TooFew:
		return "too few to tell"
	case *e.P < 0.001:
		return "p < 0.001" + over
	case e.Sign() == 0:
		return "p = " + plain(*e.P) + over + ", not significant"
	}
	return "p = " + plain(*e.P) + over
}

// signs counts the estimates that are clearly above zero, and clearly below.
func signs(estimates []stats.Estimate) (above, below int) {
	count := func(sign int) int {
		return len(lists.Where(estimates, func(e stats.Estimate) bool { return e.Sign() == sign }))
	}
	return count(1), count(-1)
}

func tested(estimates []stats.Estimate) []stats.Estimate {
	return lists.Where(estimates, func(e stats.Estimate) bool { return e.P != nil && !e.TooFew })
}

// tally says how many estimates are clearly above zero, clearly below, and neither, in the words given for each.
// One with no test, as when only one of several seeds is done, is none of these.
func tally(estimates []stats.Estimate, noun string, words ...string) string {
	n := len(tested(estimates))
	why := ""
	if slices.ContainsFunc(estimates, func(e stats.Estimate) bool { return e.TooFew }) {
		why = ", where there are too few to tell"
	}
	if n == 0 {
		return "untested in " + number.Counted(len(estimates), noun) + why
	}
	above, below := signs(estimates)
	var parts []string
	for i, count := range []int{above, below, n - above - below} {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%s in %d", words[i], count))
		}
	}
	text := fmt.Sprintf("%s of %s at p < 0.05", names.Join(parts), number.Counted(n, noun))
	if n < len(estimates) {
		text += fmt.Sprintf(", and untested in %d more%s", len(estimates)-n, why)
	}
	return text
}

func rateTally(rates []change) string {
	return tally(differences(rates), "comparison", "higher", "lower", "not clearly changed")
}

// correlationFinding takes one predictor's correlations.
func correlationFinding(all []correlation) string {
	var taus []stats.Estimate
	var details []string
	var trials []trial
	start := "Over these substitutes, "
	for _, c := range lists.Where(all, func(c correlation) bool { return c.Value != nil }) {
		taus, trials = append(taus, c.Estimate), append(trials, c.trials...)
		details = append(details, fmt.Sprintf("%.2f on %s (%d substitutes, %s)", *c.Value, c.trials[0].target, c.n, significance(c.Estimate, "")))
		if mixesNetworks(c.trials) {
			start = "Over these networks and regularisers together, "
		}
	}
	start += "Kendall's τ between " + all[0].predictor + " and the transfer rate "
	switch {
	case taus == nil:
		return ""
	case few(trials):
		return start + "is " + names.Join(details) + "."
	}
	values := lists.Each(taus, func(e stats.Estimate) float64 { return *e.Value })
	return fmt.Sprintf("%sruns from %.2f to %.2f, and is %s.",
		start, slices.Min(values), slices.Max(values), tally(taus, "setting", "positive", "negative", "not clearly different from zero"))
}

// mixesNetworks reports whether a correlation may come from the networks' differences, whatever their regularisers do.
func mixesNetworks(trials []trial) bool {
	return len(distinct(trials, func(t trial) string { return t.Arch })) > 1 && len(distinct(trials, trial.regulariser)) > 1
}

// ranges is what can be said where nothing is compared.
func (s *study) ranges() []string {
	all := []string{}
	for i, estimates := range [][]stats.Estimate{lists.Each(s.models, (*model).genErr), lists.Each(s.trials(), trial.rate)} {
		values := lists.Each(lists.Where(estimates, func(e stats.Estimate) bool { return e.Value != nil }), func(e stats.Estimate) float64 { return *e.Value })
		switch name := []string{"Gen. Err.", "The black-box transfer rate"}[i]; {
		case len(values) == 1:
			all = append(all, fmt.Sprintf("%s is %s.", name, percent(values[0])))
		case len(values) > 1:
			all = append(all, fmt.Sprintf("%s runs from %s to %s.", name, percent(slices.Min(values)), percent(slices.Max(values))))
		}
	}
	return all
}
