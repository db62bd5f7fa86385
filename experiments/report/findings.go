package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
)

// findings says what was measured, in a sentence each.
func (s *study) findings() []string {
	regularised := where(s.models, isRegularised)
	several := len(where(s.models, func(m *model) bool { return m.twin == nil })) > 1
	all := []string{s.variantFinding(), s.rankingFinding()}
	for _, models := range groupBy(regularised, (*model).regulariser) {
		with := "With " + models[0].regulariser()
		if !isVariant(models[0]) {
			if with = strings.Replace(with, "early stop", "early stopping", 1); models[0].norm != "" {
				with += " on the " + models[0].norm + "'s norm"
			}
		}
		all = append(all, effect(with, models, several))
	}
	if chosen := where(s.chosen(), isRegularised); len(chosen) > 0 {
		betas := slices.Concat(each(chosen, func(m *model) []string { return m.betas })...)
		listed := names.Join(distinct(betas, func(beta string) string { return beta }))
		all = append(all, effect("With the β chosen on validation images ("+listed+")", chosen, several))
	}
	all = append(all, verdict(where(s.trials(), isCompared)))
	for _, p := range s.predictors() {
		if !s.Study.Measures { // or else the ranking has said it
			all = append(all, p.finding(s.trials()))
		}
	}
	all = append(all, s.boundFindings()...)
	if all = where(all, func(sentence string) bool { return sentence != "" }); len(all) == 0 {
		all = s.ranges()
	}
	if collapsed := where(s.models, (*model).collapsed); len(collapsed) > 0 {
		all = append(all, "The comparisons and correlations above leave out each substitute that predicts one class for every image, in any seed: "+
			names.Join(each(collapsed, (*model).String))+".")
	}
	return all
}

func isRegularised(m *model) bool { return m.comparable() && m.genErrChange().by.Value != nil }

func isCompared(t trial) bool { return t.comparable() && t.rateChange().by.Value != nil }

func (m *model) genErrChange() change { return m.change((*substitute).GenErr) }

// effect gives the figures themselves if they are few, and otherwise counts. It names a lone model if the study has several twins.
func effect(with string, models []*model, several bool) string {
	trials := where(slices.Concat(each(models, func(m *model) []trial { return blackBox(m.trials) })...), isCompared)
	gaps := each(models, (*model).genErrChange)
	sentence := with + ", Gen. Err. " + moves(gaps[0])
	if len(models) == 1 && several {
		sentence = fmt.Sprintf("%s, Gen. Err. of %s (%s) %s", with, models[0].Arch, models[0].setting(), moves(gaps[0]))
	} else if len(models) > 1 {
		fell := where(gaps, func(c change) bool { return *c.by.Value < 0 })
		sentence = fmt.Sprintf("%s, Gen. Err. falls in %d of %d substitutes (on average it %s)", with, len(fell), len(gaps), moves(average(gaps)))
	}
	switch {
	case len(trials) == 0:
		return sentence + "."
	case len(models) > 1 || !few(trials):
		rates := each(trials, trial.rateChange)
		return fmt.Sprintf("%s, and the transfer rate is %s (on average it %s).", sentence, rateTally(rates), moves(average(rates)))
	}
	return sentence + ", and the transfer rate " + names.Join(each(trials, func(t trial) string {
		return fmt.Sprintf("%s on %s (%s)", moves(t.rateChange()), t.target, chance(t.rateChange().by))
	})) + "."
}

// few reports whether a sentence can tell the trials' settings apart by naming their targets.
func few(trials []trial) bool {
	settings := len(alike(trials))
	return settings <= 3 && settings == len(distinct(trials, func(t trial) string { return t.target }))
}

func average(changes []change) change {
	return change{
		from: stats.Mean(each(changes, func(c change) float64 { return *c.from })).Value,
		to:   stats.Mean(each(changes, func(c change) float64 { return *c.to })).Value,
	}
}

func moves(c change) string {
	switch from, to := share(*c.from), share(*c.to); {
	case from == to:
		return "stays at " + to
	case *c.to < *c.from:
		return "falls from " + from + " to " + to
	default:
		return "rises from " + from + " to " + to
	}
}

func chance(e stats.Estimate) string {
	switch {
	case e.P == nil:
		return "untested"
	case e.TooFew:
		return "too few to tell"
	case *e.P < 0.001:
		return "p < 0.001"
	case e.Sign() == 0:
		return "p = " + share(*e.P) + ", within chance"
	}
	return "p = " + share(*e.P)
}

// signs counts the estimates that are clearly above zero, and clearly below.
func signs(estimates []stats.Estimate) (above, below int) {
	count := func(sign int) int {
		return len(where(estimates, func(e stats.Estimate) bool { return e.Sign() == sign }))
	}
	return count(1), count(-1)
}

func differences(changes []change) []stats.Estimate {
	return each(changes, func(c change) stats.Estimate { return c.by })
}

func tested(estimates []stats.Estimate) []stats.Estimate {
	return where(estimates, func(e stats.Estimate) bool { return e.P != nil && !e.TooFew })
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

// verdict holds the run against Wang and Farnia's claim that a substitute that generalizes better transfers better.
func verdict(compared []trial) string {
	measured := where(compared, func(t trial) bool { return t.genErrChange().by.Value != nil })
	rates := each(where(measured, func(t trial) bool { return *t.genErrChange().by.Value < 0 }), trial.rateChange)
	higher, lower := signs(differences(rates))
	judgement := "agrees with"
	switch {
	case len(measured) == 0:
		return ""
	case len(rates) == 0:
		return "No regulariser lowers Gen. Err., so this run does not test Wang and Farnia's finding that a smaller gap brings more transfer."
	case higher == 0 && lower == 0:
		judgement = "neither supports nor contradicts"
	case higher == 0:
		judgement = "contradicts"
	case lower > 0:
		judgement = "in part contradicts"
	case 2*higher <= len(rates):
		judgement = "gives weak support to"
	}
	return fmt.Sprintf("Where a regulariser lowers Gen. Err., the transfer rate is %s, which %s Wang and Farnia's finding that a smaller gap brings more transfer.",
		rateTally(rates), judgement)
}

func (p predictor) finding(trials []trial) string {
	var taus []stats.Estimate
	var details []string
	for _, group := range alike(trials) {
		if tau := p.correlate(group); tau.Value != nil {
			taus = append(taus, tau.Estimate)
			details = append(details, fmt.Sprintf("%.2f on %s (%d substitutes, %s)", *tau.Value, group[0].target, tau.n, chance(tau.Estimate)))
		}
	}
	start := "Kendall's τ between " + p.name + " and the transfer rate "
	if slices.ContainsFunc(alike(trials), mixesNetworks) {
		start = "Over networks and regularisers together, " + start
	}
	switch {
	case taus == nil:
		return ""
	case few(trials):
		return start + "is " + names.Join(details) + "."
	}
	values := each(taus, func(e stats.Estimate) float64 { return *e.Value })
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
	for i, estimates := range [][]stats.Estimate{each(s.models, (*model).genErr), each(s.trials(), trial.rate)} {
		values := each(where(estimates, func(e stats.Estimate) bool { return e.Value != nil }), func(e stats.Estimate) float64 { return *e.Value })
		switch name := []string{"Gen. Err.", "The black-box transfer rate"}[i]; {
		case len(values) == 1:
			all = append(all, fmt.Sprintf("%s is %s.", name, share(values[0])))
		case len(values) > 1:
			all = append(all, fmt.Sprintf("%s runs from %s to %s.", name, share(slices.Min(values)), share(slices.Max(values))))
		}
	}
	return all
}
