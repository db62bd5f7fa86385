package checkpoint

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/measure"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

const (
	firstRound, mostImages = 500, 10_000
	significance           = 0.001 // strict, since it is asked of several rivals in several rounds
)

// A Trial is the score of one architecture under one normalisation.
type Trial struct {
	Arch          string `json:"arch"`
	Normalization string `json:"normalization"`
	N             int    `json:"n"` // fewer for one that was soon clearly beaten
	Correct       int    `json:"correct"`
}

// Accuracy is the share of images that were classified correctly.
func (t Trial) Accuracy() float64 { return float64(t.Correct) / float64(t.N) }

type contender struct {
	Trial
	model *models.Model
	seen  measure.Outcome // the labels and predictions so far
}

func (c *contender) String() string { return c.Arch + " with " + c.Normalization }

// race scores the contenders on twice as many images each round, dropping those
// that are clearly behind, and returns the ones left, the best first.
func race(ctx context.Context, s *torch.Session, contenders []*contender, images *data.Images) ([]*contender, error) {
	order := rand.New(rand.NewPCG(0, 0)).Perm(images.Len()) // files may be sorted by class
	order = order[:min(len(order), mostImages)]
	left := slices.Clone(contenders)
	for done := 0; done == 0 || len(left) > 1 && done < len(order); done = left[0].N {
		batch := images.Select(order[done:min(max(2*done, firstRound), len(order))])
		for _, c := range left {
			if err := c.score(ctx, s, batch); err != nil {
				return nil, err
			}
		}
		slices.SortStableFunc(left, func(a, b *contender) int { return b.Correct - a.Correct })
		best := left[0]
		left = slices.DeleteFunc(left, func(c *contender) bool { return clearlyBetter(&best.seen, &c.seen) })
	}
	return left, nil
}

func (c *contender) score(ctx context.Context, s *torch.Session, images *data.Images) error {
	return s.Scope(func() error {
		outcome, err := measure.Pass{Model: c.model.Freeze(torch.Float32)}.Run(ctx, s, images)
		if err != nil {
			return err
		}
		c.seen.Labels, c.seen.Predictions = append(c.seen.Labels, outcome.Labels...), append(c.seen.Predictions, outcome.Predictions...)
		c.N, c.Correct = len(c.seen.Labels), c.seen.Correct()
		return nil
	})
}

// clearlyBetter is McNemar's exact test, one-sided: of the images that only one
// of the two gets right, a's share is too large for a fair coin.
func clearlyBetter(a, b *measure.Outcome) bool {
	var wins, losses float64
	for i := range a.Labels {
		if a.Right(i) && !b.Right(i) {
			wins++
		} else if b.Right(i) && !a.Right(i) {
			losses++
		}
	}
	return wins > losses && distuv.Binomial{N: wins + losses, P: 0.5}.CDF(losses) < significance
}

// nearChance reports whether a score is less than a fifth of the way from guessing to perfect.
func (c *contender) nearChance() bool {
	chance := 1 / float64(c.model.Architecture.Classes())
	return c.Accuracy() < chance+(1-chance)/5
}

// doubt says why the data may not be the model's, or returns "".
func (c *contender) doubt() string {
	if reason := c.seen.Mislabelled(); reason != "" || c.N == 0 || !c.nearChance() {
		return reason
	}
	return fmt.Sprintf("it gets only %d of %d images right; check the architecture, the normalisation and the data", c.Correct, c.N)
}

// undecided explains why a race has no winner, or returns nil if it has one.
func undecided(left []*contender, advice string) error {
	best := left[0]
	if best.nearChance() {
		return fmt.Errorf("even the best choice, %v, gets only %d of %d images right; check that this is the model's data, or else %s", best, best.Correct, best.N, advice)
	}
	if len(left) == 1 {
		return nil
	}
	var scores []string
	for _, c := range left {
		scores = append(scores, fmt.Sprintf("%v gets %d", c, c.Correct))
	}
	return fmt.Errorf("no choice is clearly the best: of %d images, %s; see how the model was trained, and %s", best.N, strings.Join(scores, ", "), advice)
}
