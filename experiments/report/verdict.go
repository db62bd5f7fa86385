package report

import (
	"fmt"
	"slices"

	"github.com/advgap/advgap/internal/lists"
)

// verdict holds the run against Wang and Farnia's claim that a substitute that generalizes better transfers better.
// That is a claim about training, so only what several seeds have trained counts.
func (s *study) verdict() string {
	models := lists.Where(s.models, func(m *model) bool {
		return m.comparable() && m.trainedPair() && !slices.ContainsFunc(m.trials, func(t trial) bool { return !t.attackedAlike() })
	})
	var rates []change
	measured := false
	for i, gap := range adjust(lists.Each(models, (*model).genErrChange)) {
		trials := lists.Where(blackBox(models[i].trials), trial.testable)
		own := lists.Where(lists.Each(trials, trial.rateChange), func(c change) bool { return c.seeds > 1 })
		if measured = measured || len(own) > 0; gap.by.Sign() < 0 {
			rates = append(rates, own...)
		}
	}
	higher, lower := signs(differences(rates))
	judgement := "agrees with"
	switch {
	case !measured:
		return ""
	case len(rates) == 0:
		return "No regulariser clearly lowers Gen. Err., so this run does not test Wang and Farnia's finding that a smaller gap brings more transfer."
	case higher == 0 && lower == 0:
		judgement = "neither supports nor contradicts"
	case higher == 0:
		judgement = "contradicts"
	case lower > 0:
		judgement = "in part contradicts"
	case 2*higher <= len(rates):
		judgement = "gives weak support to"
	}
	return fmt.Sprintf("Where a regulariser clearly lowers Gen. Err., the transfer rate is %s, which %s Wang and Farnia's finding that a smaller gap brings more transfer.",
		rateTally(rates), judgement)
}
