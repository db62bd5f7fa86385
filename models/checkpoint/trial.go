package checkpoint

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
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

const (
	firstRound, mostImages = 500, 10_000
	significance           = 0.001 // strict, since it is asked of several contenders in several rounds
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

type contender struct {
	Trial
	model *models.Model
	seen  eval.Outcome // the labels and predictions so far
}

func (c *contender) String() string {
	if c.Activation != "" {
		return fmt.Sprintf("%s with %s and %s", c.Arch, c.Activation, c.Normalization)
	}
	return c.Arch + " with " + c.Normalization
}

// crossed returns each of some ReLU contenders with each activation, not yet scored.
func crossed(contenders []*contender, activations []graph.Activation) (all []*contender) {
	for _, activation := range activations {
		for _, c := range contenders {
			m := c.model.With(nil)
			m.Architecture = withActivation(m.Architecture, activation)
			all = append(all, &contender{Trial: Trial{Arch: c.Arch, Activation: activation, Normalization: c.Normalization}, model: m})
		}
	}
	return all
}

// A tournament compares contenders on the same images.
type tournament struct {
	session *torch.Session
	images  *data.Images
}

// rounds scores the contenders on twice as many images each round, until drop leaves one. It returns those left, the best first.
func (t tournament) rounds(ctx context.Context, contenders []*contender, drop func(c, best *contender) bool) ([]*contender, error) {
	order := rand.New(rand.NewPCG(0, 0)).Perm(t.images.Len()) // files may be sorted by class
	order = order[:min(len(order), mostImages)]
	left := slices.Clone(contenders)
	for done := 0; done == 0 || len(left) > 1 && done < len(order); done = left[0].N {
		batch := t.images.Select(order[done:min(max(2*done, firstRound), len(order))])
		for _, c := range left {
			if err := c.score(ctx, t.session, batch); err != nil {
				return nil, err
			}
		}
		slices.SortStableFunc(left, func(a, b *contender) int { return b.Correct - a.Correct })
		best := left[0]
		left = slices.DeleteFunc(left, func(c *contender) bool { return drop(c, best) })
	}
	return left, nil
}

// race returns the contenders that are not clearly behind, the best first.
func (t tournament) race(ctx context.Context, contenders []*contender) ([]*contender, error) {
	return t.rounds(ctx, contenders, func(c, best *contender) bool { return lead(best, c) < significance })
}

// challenge returns the activations that cast doubt on a contender's ReLU. Nearly all
// networks have ReLU, and some others differ from it on hardly any image, so a tie leaves it standing.
func (t tournament) challenge(ctx context.Context, holder *contender) (better []graph.Activation, err error) {
	const promising, convincing = 0.2, 0.05
	all := crossed([]*contender{holder}, append([]graph.Activation{graph.ReLU}, otherActivations()...))
	relu := all[0]
	left, err := t.rounds(ctx, all, func(c, best *contender) bool {
		return lead(best, c) < significance || c != relu && lead(c, relu) > promising
	})
	if err != nil || !slices.ContainsFunc(left, func(c *contender) bool { return lead(c, relu) < convincing }) {
		return nil, err
	}
	for _, c := range all[1:] {
		if lead(c, relu) < promising {
			better = append(better, c.Activation)
		}
	}
	return better, nil
}

func (c *contender) score(ctx context.Context, s *torch.Session, images *data.Images) error {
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

// lead is the p-value of McNemar's exact test, one-sided: the chance that a fair
// coin gives a so large a share of the images that only one of the two gets right.
func lead(a, b *contender) float64 {
	var wins, losses float64
	for i := range min(a.N, b.N) {
		if a.seen.Right(i) && !b.seen.Right(i) {
			wins++
		} else if b.seen.Right(i) && !a.seen.Right(i) {
			losses++
		}
	}
	if wins <= losses {
		return 1
	}
	return distuv.Binomial{N: wins + losses, P: 0.5}.CDF(losses)
}

// nearChance reports whether a score is less than a fifth of the way from guessing to perfect.
func (c *contender) nearChance() bool {
	chance := 1 / float64(c.model.Architecture.Classes())
	return c.Accuracy() < chance+(1-chance)/5
}

// dataWarning says why the data may not be the model's, or returns "".
func (c *contender) dataWarning() string {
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
