package importer

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

const (
	firstRound, mostImages = 500, 10_000
	significance           = 0.001 // strict, since it is asked of several candidates in several rounds
)

// A Trial is the score of one architecture under one normalisation.
type Trial struct {
	Arch          string           `json:"arch"`
	Activation    graph.Activation `json:"activation,omitempty"` // where the data cast doubt on ReLU
	Normalization string           `json:"normalization"`
	N             int              `json:"n"` // fewer for one that was soon clearly beaten
	Correct       int              `json:"correct"`
}

// Accuracy is the share of images that were classified correctly.
func (t Trial) Accuracy() float64 { return float64(t.Correct) / float64(t.N) }

type candidate struct {
	Trial
	model *models.Model
	seen  eval.Outcome // the labels and predictions so far
}

func (c *candidate) String() string {
	if c.Activation != "" {
		return fmt.Sprintf("%s with %s and %s", c.Arch, c.Activation, c.Normalization)
	}
	return c.Arch + " with " + c.Normalization
}

// crossed returns each of some ReLU candidates with each activation, not yet scored.
func crossed(candidates []*candidate, activations []graph.Activation) (all []*candidate) {
	for _, activation := range activations {
		for _, c := range candidates {
			m := c.model.With(nil)
			m.Architecture = withActivation(m.Architecture, activation)
			all = append(all, &candidate{Trial: Trial{Arch: c.Arch, Activation: activation, Normalization: c.Normalization}, model: m})
		}
	}
	return all
}

// A tournament compares candidates on the same images.
type tournament struct {
	session *torch.Session
	images  *data.Images
}

// rounds scores the candidates on twice as many images each round, until drop leaves one. It returns those left, the best first.
func (t tournament) rounds(ctx context.Context, candidates []*candidate, drop func(c, best *candidate) bool) ([]*candidate, error) {
	order := rand.New(rand.NewPCG(0, 0)).Perm(t.images.Len()) // files may be sorted by class
	order = order[:min(len(order), mostImages)]
	left := slices.Clone(candidates)
	for done := 0; done == 0 || len(left) > 1 && done < len(order); done = left[0].N {
		batch := t.images.Select(order[done:min(max(2*done, firstRound), len(order))])
		for _, c := range left {
			if err := c.score(ctx, t.session, batch); err != nil {
				return nil, err
			}
		}
		slices.SortStableFunc(left, func(a, b *candidate) int { return b.Correct - a.Correct })
		best := left[0]
		left = slices.DeleteFunc(left, func(c *candidate) bool { return drop(c, best) })
	}
	return left, nil
}

// race returns the candidates that are not clearly behind, the best first.
func (t tournament) race(ctx context.Context, candidates []*candidate) ([]*candidate, error) {
	return t.rounds(ctx, candidates, func(c, best *candidate) bool { return lead(best, c) < significance })
}

// challenge returns the activations that cast doubt on a candidate's ReLU. Nearly all
// networks have ReLU, and some others differ from it on hardly any image, so ReLU wins a tie.
func (t tournament) challenge(ctx context.Context, current *candidate) (better []graph.Activation, err error) {
	const promising, convincing = 0.2, 0.05
	all := crossed([]*candidate{current}, append([]graph.Activation{graph.ReLU}, otherActivations()...))
	relu := all[0]
	left, err := t.rounds(ctx, all, func(c, best *candidate) bool {
		return lead(best, c) < significance || c != relu && lead(c, relu) > promising
	})
	if err != nil || !slices.ContainsFunc(left, func(c *candidate) bool { return lead(c, relu) < convincing }) {
		return nil, err
	}
	for _, c := range all[1:] {
		if lead(c, relu) < promising {
			better = append(better, c.Activation)
		}
	}
	return better, nil
}

func (c *candidate) score(ctx context.Context, s *torch.Session, images *data.Images) error {
	return s.Scope(func() error {
		outcome, err := eval.Pass{Model: c.model.Freeze(torch.Float32)}.Run(ctx, s, images)
		if err != nil {
			return err
		}
		c.seen.Labels, c.seen.Predictions = append(c.seen.Labels, outcome.Labels...), append(c.seen.Predictions, outcome.Predictions...)
		c.N, c.Correct = len(c.seen.Labels), c.seen.Correct()
		return nil
	})
}

// lead is the p-value of McNemar's exact test, one-sided: of the images that only one of the two
// classifies correctly, the probability that a fair coin would give a at least as many as it has.
func lead(a, b *candidate) float64 {
	var wins, losses float64
	for i := range min(a.N, b.N) {
		if a.seen.IsCorrect(i) && !b.seen.IsCorrect(i) {
			wins++
		} else if b.seen.IsCorrect(i) && !a.seen.IsCorrect(i) {
			losses++
		}
	}
	if wins <= losses {
		return 1
	}
	return distuv.Binomial{N: wins + losses, P: 0.5}.CDF(losses)
}

// nearChance reports whether a score is less than a fifth of the way from guessing to perfect.
func (c *candidate) nearChance() bool {
	chance := 1 / float64(c.model.Architecture.Classes())
	return c.Accuracy() < chance+(1-chance)/5
}

// dataWarning says why the data may not be the model's, or returns "".
func (c *candidate) dataWarning() string {
	if reason := c.seen.Mislabelled(); reason != "" || c.N == 0 || !c.nearChance() {
		return reason
	}
	return fmt.Sprintf("it classifies only %d of %d images correctly; check the architecture, the normalisation and the data", c.Correct, c.N)
}

// undecided explains why a race has no winner, or returns nil if it has one.
func undecided(left []*candidate, advice string) error {
	best := left[0]
	if best.nearChance() {
		return fmt.Errorf("even the best choice, %v, classifies only %d of %d images correctly; check that this is the model's data, or else %s", best, best.Correct, best.N, advice)
	}
	if len(left) == 1 {
		return nil
	}
	scores := lists.Each(left, func(c *candidate) string { return fmt.Sprintf("%v gets %d", c, c.Correct) })
	return fmt.Errorf("no choice is clearly the best: of %d images, %s; see how the model was trained, and %s", best.N, strings.Join(scores, ", "), advice)
}
