package report

import (
	"math"
	"slices"

	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/internal/lists"
)

// A change is a measure of a baseline and of its regularised model, over the seeds in which both have it.
type change struct {
	from, to *float64
	by       stats.Estimate
	seeds    int
}

// paired compares two measures seed by seed. Each list has a value for each seed, or nil.
func paired(before, after []*float64) change {
	var from, to, by []float64
	for i := range before {
		if before[i] != nil && after[i] != nil {
			from, to, by = append(from, *before[i]), append(to, *after[i]), append(by, *after[i]-*before[i])
		}
	}
	c := change{stats.Mean(from).Value, stats.Mean(to).Value, stats.Mean(by), len(by)}
	if by != nil {
		*c.by.Value = rounded(*c.by.Value)
	}
	return c
}

// adjust makes some changes one family of tests.
func adjust(changes []change) []change {
	for i, by := range stats.Adjust(differences(changes), len(changes)) {
		changes[i].by = by
	}
	return changes
}

func differences(changes []change) []stats.Estimate {
	return lists.Each(changes, func(c change) stats.Estimate { return c.by })
}

func (m *model) change(measure func(*substitute) *float64) change {
	if !m.comparable() {
		return change{}
	}
	c := paired(lists.Each(m.seeds, func(sub *substitute) *float64 { return measure(sub.Baseline) }), lists.Each(m.seeds, measure))
	if !m.trainedPair() {
		c.by, c.seeds = stats.Estimate{Value: c.by.Value}, min(c.seeds, 1)
	}
	return c
}

// rounded makes ties of values such as 0.9 − 0.6 and 0.8 − 0.5, which differ as floats.
func rounded(value float64) float64 { return math.Round(value*1e12) / 1e12 }

// rateChange is the rate less the baseline's, adjusted for the other tests of its family.
func (t trial) rateChange() change { return t.rateChanges[t.index] }

// unadjustedChange pairs by image in a study of one seed. With more it pairs by seed,
// since seeds share their images, and training varies more than images do.
func (t trial) unadjustedChange() change {
	c := t.change(func(sub *substitute) *float64 { return sub.Transfers[t.index].Rate.Value() })
	if t.oneSeed && t.comparable() {
		c.by = pairedByImage(t.Transfers[t.index])
	}
	return c
}

func pairedByImage(t *transfer) stats.Estimate {
	return stats.Paired(t.Gained.Count, t.Lost.Count, t.Gained.Of)
}

// testable reports whether a trial's change is one of the study's tests, measured yet or not.
func (t trial) testable() bool {
	return t.comparable() && (t.trainedPair() || t.oneSeed) &&
		!slices.ContainsFunc(t.seeds, func(sub *substitute) bool { return isCollapsedTarget(sub.Transfers[t.index].Target) })
}

// compareRates gives some trials their changes, as one family of tests.
func compareRates(trials []trial) {
	for _, t := range trials {
		c := t.unadjustedChange()
		c.by = stats.Estimate{Value: c.by.Value}
		t.rateChanges[t.index] = c
	}
	tests := lists.Where(trials, trial.testable)
	changes := lists.Each(tests, trial.unadjustedChange)
	pooled := poolVariants(tests)
	for i, t := range tests {
		if by, found := pooled[t]; found {
			changes[i].by = by
		}
	}
	for i, c := range adjust(changes) {
		tests[i].rateChanges[tests[i].index] = c
	}
}

// paired lists the trials of regularised models.
func (s *study) paired() []trial {
	return lists.Where(s.trials(), func(t trial) bool { return t.baseline != nil })
}

// comparable reports whether a model has a baseline, and both have learnt.
func (m *model) comparable() bool {
	return m.baseline != nil && !m.collapsed() && !m.baseline.collapsed()
}

// trainedPair reports whether each seed trains a model and its baseline anew. A file is one network whatever the
// seed, and the seeds' reporting images overlap, so its seeds are no sample of anything.
func (m *model) trainedPair() bool { return !m.finished && !m.baseline.finished }

// alike groups trials that differ only in network and regulariser. Rates of
// different data, attacks or targets are never ranked together.
func alike(trials []trial) [][]trial {
	return lists.GroupBy(trials, func(t trial) [4]string { return [4]string{t.Dataset, t.attack, t.evalAttack, t.target} })
}

// A correlation is Kendall's tau-b between a predictor and the rate, over n models that are each the mean of their seeds.
type correlation struct {
	stats.Estimate
	n         int
	predictor string
	trials    []trial
}

// correlations lists each predictor's correlation in each setting, as one family of tests.
func (s *study) correlations() (all []correlation) {
	for _, trials := range s.correlated() {
		all = append(all, lists.Each(s.predictors(), func(p predictor) correlation { return p.correlate(trials) })...)
	}
	for i, tau := range stats.Adjust(lists.Each(all, func(c correlation) stats.Estimate { return c.Estimate }), len(all)) {
		all[i].Estimate = tau
	}
	return all
}

// correlated lists the settings that have enough substitutes to correlate.
func (s *study) correlated() [][]trial {
	return lists.Where(alike(s.trials()), func(trials []trial) bool { return len(trials) >= fewestToCorrelate })
}

func (p predictor) correlate(trials []trial) correlation {
	var x, y []float64
	for _, t := range trials {
		if measure, rate := t.meanOf(p.measure).Value, t.rate().Value; measure != nil && rate != nil && !t.collapsed() {
			x, y = append(x, rounded(*measure)), append(y, rounded(*rate))
		}
	}
	c := correlation{n: len(x), predictor: p.name, trials: trials}
	if c.n >= fewestToCorrelate {
		c.Estimate = stats.Kendall(x, y)
	}
	return c
}

const fewestToCorrelate = 3
