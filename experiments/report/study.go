package report

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/stats"
)

type (
	substitute = experiments.Substitute
	transfer   = experiments.Transfer
)

// A study is a run's results, arranged for comparison.
type study struct {
	*experiments.Results
	models      []*model
	attackNames map[string]string              // by the settings as JSON
	boundValues map[*bounds.Bound]bounds.Value // all under one rule for γ
}

// A model is the substitutes that differ only in their seed.
type model struct {
	*substitute // the first seed's
	seeds       []*substitute
	attack      string // that trained it
	finished    bool   // it comes from a file, and the study only attacks it
	twin        *model
	trials      []trial
}

// A trial is one attack's examples of a model, shown to one target.
type trial struct {
	*model
	index         int // in each seed's Transfers
	shown, target string
}

func arrange(results *experiments.Results) *study {
	s := &study{Results: results}
	s.nameAttacks()
	s.compareBounds()
	modelOf := map[*substitute]*model{}
	for _, seeds := range groupBy(s.Substitutes, func(sub *substitute) string {
		return asJSON([]any{sub.Dataset, sub.Arch, sub.Attack, sub.Regulariser()})
	}) {
		m := &model{substitute: seeds[0], seeds: seeds, attack: s.attackName(seeds[0].Attack)}
		m.finished = network(s.Study.Substitutes, m.Arch).Model != ""
		for i, t := range m.Transfers {
			m.trials = append(m.trials, trial{m, i, s.attackName(t.Attack), t.Target.Name})
		}
		s.models, modelOf[m.substitute] = append(s.models, m), m
	}
	for _, m := range s.models {
		m.twin = modelOf[m.Twin]
	}
	return s
}

func (s *study) attackName(attack attacks.Settings) string { return s.attackNames[asJSON(attack)] }

// nameAttacks tells apart attacks of one short name by the settings in which they differ.
func (s *study) nameAttacks() {
	byName := map[string]map[string]bool{}
	add := func(attack attacks.Settings) {
		if byName[attack.String()] == nil {
			byName[attack.String()] = map[string]bool{}
		}
		byName[attack.String()][asJSON(attack)] = true
	}
	for _, sub := range s.Substitutes {
		add(sub.Attack)
		for _, t := range sub.Transfers {
			add(t.Attack)
		}
	}
	s.attackNames = map[string]string{}
	for name, alike := range byName {
		for attack := range alike {
			var others []string
			for other := range alike {
				others = append(others, settingsNotIn(attack, other)...)
			}
			slices.Sort(others)
			s.attackNames[attack] = strings.Join(append([]string{name}, slices.Compact(others)...), " ")
		}
	}
}

// settingsNotIn lists, as key=value, what one JSON object holds and another does not.
func settingsNotIn(own, other string) (settings []string) {
	var a, b map[string]json.RawMessage
	_, _ = json.Unmarshal([]byte(own), &a), json.Unmarshal([]byte(other), &b) // both are from asJSON
	for _, key := range slices.Sorted(maps.Keys(a)) {
		if string(a[key]) != string(b[key]) {
			settings = append(settings, fmt.Sprintf("%s=%s", key, strings.Trim(string(a[key]), `"`)))
		}
	}
	return settings
}

func (s *study) trials() (all []trial) {
	for _, m := range s.models {
		all = append(all, m.trials...)
	}
	return all
}

// mean averages a measure over the seeds that have it.
func (m *model) mean(measure func(*substitute) *float64) stats.Estimate {
	var values []float64
	for _, sub := range m.seeds {
		if value := measure(sub); value != nil {
			values = append(values, *value)
		}
	}
	return stats.Mean(values)
}

// share is a rate with Wilson's interval, or in a study of several seeds their mean.
func (m *model) share(rate func(*substitute) experiments.Rate) stats.Estimate {
	return meanRate(each(m.seeds, rate))
}

func meanRate(seeds []experiments.Rate) stats.Estimate {
	if len(seeds) == 1 {
		return stats.Estimate{Value: seeds[0].Value(), Interval: seeds[0].Interval()}
	}
	defined := where(seeds, func(r experiments.Rate) bool { return r.Of > 0 })
	mean := stats.Mean(each(defined, func(r experiments.Rate) float64 { return *r.Value() }))
	if mean.Interval != nil {
		mean.Interval = &[2]float64{max(0, mean.Interval[0]), min(1, mean.Interval[1])}
	}
	return mean
}

func (m *model) genErr() stats.Estimate { return m.mean((*substitute).GenErr) }

// seedsDone counts the seeds whose accuracies and transfers are all measured.
func (m *model) seedsDone() int {
	return len(where(m.seeds, func(sub *substitute) bool {
		return sub.GenErr() != nil && !slices.ContainsFunc(sub.Transfers, func(t *transfer) bool { return t.ErrorAll.Of == 0 })
	}))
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
	return strings.Replace(strings.TrimPrefix(m.Regulariser(), "β=inf, "), "β=inf", "β=∞", 1)
}

func (m *model) String() string {
	return fmt.Sprintf("%s %s (%s, %s)", m.Dataset, m.Arch, m.attack, m.regulariser())
}

func (t trial) share(rate func(*transfer) experiments.Rate) stats.Estimate {
	return t.model.share(func(sub *substitute) experiments.Rate { return rate(sub.Transfers[t.index]) })
}

func (t trial) rate() stats.Estimate {
	return t.share(func(t *transfer) experiments.Rate { return t.Rate })
}

// asJSON is for settings, which hold nothing that JSON cannot.
func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}
