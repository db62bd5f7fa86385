package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/experiments/report/internal/stats"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/label"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/results"
)

type (
	substitute = results.Substitute
	transfer   = results.Transfer
)

// A study is a run's stored, arranged for comparison.
type study struct {
	*results.Results
	models      []*model
	chosen      []*model // one for each choice of β
	attackName  func(attacks.Settings) string
	boundValues map[*bounds.Bound]bounds.Value // under the rule for γ that each shares with those that it is compared to
}

// A model is the substitutes that differ only in their seed.
type model struct {
	*substitute // the first seed's
	seeds       []*substitute
	attack      string              // that trained it
	network     experiments.Network // as the study lists it, or its variant if that is external
	finished    bool                // it is one file in every seed
	oneSeed     bool                // whether the study has only one
	norm        string              // that was clipped, if any
	betas       []string            // of each seed, where the model stands for each seed's choice of β
	baseline    *model
	isBaseline  bool           // whether it is the baseline of the study's variants
	rateChanges map[int]change // by each trial's index
	trials      []trial
}

// A trial is one attack's examples of a model, shown to one target.
type trial struct {
	*model
	index              int // in each seed's Transfers
	evalAttack, target string
}

func arrange(stored *results.Results) *study {
	s := &study{Results: withoutCollapsed(stored)}
	if s.attackName = label.Attacks(s.attacks()); s.Comparison != nil {
		return s
	}
	modelOf := map[*substitute]*model{}
	for _, seeds := range lists.GroupBy(s.Substitutes, func(sub *substitute) string {
		return canon.JSON([]any{sub.Dataset, sub.Arch, sub.Attack, sub.Regulariser(), sub.Variant})
	}) {
		m := &model{substitute: seeds[0], seeds: seeds, attack: s.attackName(seeds[0].Attack), rateChanges: map[int]change{}}
		m.norm, m.oneSeed = s.clippedNorm(m.substitute), len(seeds) == 1
		if m.network = s.Study.Variant(m.Variant).Network; !m.network.External() {
			m.network = network(s.Study.Substitutes, m.Arch)
		}
		m.finished = m.network.OneFile()
		for i, t := range m.Transfers {
			m.trials = append(m.trials, trial{m, i, s.attackName(t.Attack), t.Target.Name})
		}
		s.models, modelOf[m.substitute] = append(s.models, m), m
	}
	for _, m := range s.models {
		if m.baseline = modelOf[m.Baseline]; isVariant(m) {
			m.baseline.isBaseline = true
		}
	}
	s.chosen = s.chooseBetas()
	compareRates(s.paired())
	compareRates(trialsOf(s.chosen))
	s.compareBounds()
	return s
}

// attacks lists every attack that the study trains with or shows.
func (s *study) attacks() (all []attacks.Settings) {
	for _, sub := range s.Substitutes {
		all = append(all, sub.Attack)
		for _, t := range sub.Transfers {
			all = append(all, t.Attack)
		}
	}
	return all
}

// name tells a substitute from all the others.
func (s *study) name(sub *substitute) string {
	return fmt.Sprintf("%s %s (%s, %s, seed %d)", sub.Dataset, sub.Arch, s.attackName(sub.Attack), sub.Regulariser(), sub.Seed)
}

// clippedNorm names the norm that a substitute's β bounds, or is "".
func (s *study) clippedNorm(sub *substitute) string {
	switch {
	case sub.Beta.Unclipped():
		return ""
	case *cmp.Or(s.Study.Variant(sub.Variant).ClipKernel, &s.Study.ClipKernel):
		return "kernel"
	}
	return "operator"
}

// trials lists the black-box trials, which alone enter means, comparisons and correlations.
func (s *study) trials() []trial { return trialsOf(s.models) }

func trialsOf(models []*model) (all []trial) {
	for _, m := range models {
		all = append(all, blackBox(m.trials)...)
	}
	return all
}

func blackBox(trials []trial) []trial {
	return lists.Where(trials, func(t trial) bool { return !t.whiteBox() })
}

func (t trial) whiteBox() bool {
	return slices.ContainsFunc(t.seeds, func(sub *substitute) bool { return sub.Transfers[t.index].WhiteBox })
}

// chooseBetas returns a model for each choice of β. Its seeds are those that each seed chose, so their β may differ.
func (s *study) chooseBetas() (all []*model) {
	clipped := lists.Where(s.models, func(m *model) bool { return !m.Beta.Unclipped() && !isVariant(m) })
	for _, candidates := range lists.GroupBy(clipped, func(m *model) string {
		rest := m.Condition
		rest.Beta = jobs.Beta{}
		return canon.JSON(rest)
	}) {
		m := *candidates[0]
		m.seeds, m.rateChanges = nil, map[int]change{}
		for i := range candidates[0].seeds {
			m.seeds = append(m.seeds, lists.Where(lists.Each(candidates, func(r *model) *substitute { return r.seeds[i] }), isChosen)...)
		}
		if m.seeds == nil {
			continue
		}
		m.substitute, m.betas = m.seeds[0], lists.Each(m.seeds, func(sub *substitute) string { return sub.Beta.String() })
		m.trials = lists.Each(m.trials, func(t trial) trial { return trial{&m, t.index, t.evalAttack, t.target} })
		all = append(all, &m)
	}
	return all
}

func isChosen(sub *substitute) bool { return sub.Chosen }

// mean averages a measure over the seeds that have it.
func (m *model) mean(measure func(*substitute) *float64) stats.Estimate {
	var values []float64
	for _, sub := range m.seeds {
		if value := measure(sub); value != nil {
			values = append(values, *value)
		}
	}
	return overSeeds(stats.Mean(values), m.finished)
}

// overSeeds leaves a file's mean without an interval, as its seeds are one network on overlapping images.
func overSeeds(mean stats.Estimate, file bool) stats.Estimate {
	return stats.Estimate{Value: mean.Value, Interval: orZero(mean.Interval, !file)}
}

// networks lists a model's substitutes, of which a file has one.
func (m *model) networks() []*substitute {
	if m.finished {
		return m.seeds[:1]
	}
	return m.seeds
}

func (s *study) networks() []*substitute {
	return slices.Concat(lists.Each(s.models, (*model).networks)...)
}

// share is a rate with Wilson's interval, or in a study of several seeds their mean.
func (m *model) share(rate func(*substitute) eval.Rate) stats.Estimate {
	return meanRate(lists.Each(m.seeds, rate), m.finished)
}

func wilson(r eval.Rate) stats.Estimate {
	return stats.Estimate{Value: r.Value(), Interval: r.Interval()}
}

func meanRate(seeds []eval.Rate, file bool) stats.Estimate {
	if len(seeds) == 1 {
		return wilson(seeds[0])
	}
	defined := lists.Where(seeds, func(r eval.Rate) bool { return r.Of > 0 })
	mean := stats.Mean(lists.Each(defined, func(r eval.Rate) float64 { return *r.Value() }))
	if mean.Interval != nil {
		mean.Interval = &[2]float64{max(0, mean.Interval[0]), min(1, mean.Interval[1])}
	}
	return overSeeds(mean, file)
}

// genErr has, with one seed, the test accuracy's interval, since the training accuracy is no estimate.
func (m *model) genErr() stats.Estimate {
	gap := m.mean((*substitute).GenErr)
	if test := m.TestAccuracy.Interval(); m.oneSeed && gap.Value != nil {
		train := *m.TrainAccuracy.Value()
		gap.Interval = &[2]float64{train - test[1], train - test[0]}
	}
	return gap
}

// seedsDone counts the seeds whose accuracies and transfers are all measured. A file counts as one.
func (m *model) seedsDone() int {
	waits := func(t *transfer) bool { return t.ErrorAll.Of == 0 && !isCollapsedTarget(t.Target) }
	return min(len(m.networks()), len(lists.Where(m.seeds, func(sub *substitute) bool {
		return sub.TestAccuracy.Of > 0 && !slices.ContainsFunc(sub.Transfers, waits)
	})))
}

// firstSeed returns the first seed's substitute that has something, or nil.
func (m *model) firstSeed(has func(*substitute) bool) *substitute {
	if i := slices.IndexFunc(m.seeds, has); i >= 0 {
		return m.seeds[i]
	}
	return nil
}

// regulariser leaves out the β of a model that is regularised in another way.
func (m *model) regulariser() string {
	text := m.Regulariser()
	if m.isBaseline {
		return "baseline"
	} else if isVariant(m) {
		return text
	}
	if len(slices.Compact(slices.Clone(m.betas))) > 1 {
		text = strings.Replace(text, m.Beta.String(), strings.Join(m.betas, ", "), 1)
	}
	return strings.Replace(strings.TrimPrefix(text, "β=inf, "), "β=inf", "β=∞", 1)
}

func (m *model) String() string {
	return fmt.Sprintf("%s %s (%s, %s)", m.Dataset, m.Arch, m.attack, m.regulariser())
}

func (t trial) share(rate func(*transfer) eval.Rate) stats.Estimate {
	return t.model.share(func(sub *substitute) eval.Rate { return rate(sub.Transfers[t.index]) })
}

func (t trial) rate() stats.Estimate {
	return t.share(func(t *transfer) eval.Rate { return t.Rate })
}
