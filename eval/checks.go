package eval

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

// A Check is one test for masked gradients, after Athalye et al., "Obfuscated Gradients Give a False Sense of
// Security".
type Check struct {
	Name    string  `json:"name"`
	Images  int     `json:"images"`  // that it was made on
	Against float64 `json:"against"` // those of them that speak against the result
	Passed  bool    `json:"passed"`
}

// The checks.
const (
	unboundedCheck = "an unbounded budget reaches 0"
	stepsCheck     = "more steps do no worse"
	blackBoxCheck  = "black-box does not beat white-box"
	jumpsCheck     = "the gradients explain the outputs"
)

// Doubt says what a failed check found, or is "".
func (c Check) Doubt() string {
	if c.Passed {
		return ""
	}
	return fmt.Sprintf(map[string]string{
		unboundedCheck: "%.3g of %d images withstand a gradient attack even with no limit on its budget",
		stepsCheck:     "one step of the gradient breaks %.3g of %d images that withstood the attack",
		blackBoxCheck:  "a search without gradients breaks %.3g of %d images that withstood the gradients",
		jumpsCheck: "near %.3g of %d unbroken images the outputs change in a way that their gradient does not show, " +
			"as after a branch or a rounding, so the model needs an adaptive attack",
	}[c.Name], c.Against, c.Images)
}

// A Checker looks for masked gradients among a few of the images that withstood a pass's attack.
type Checker struct {
	Pass
	Settings attacks.Settings // of that attack
	Units    attacks.Units
}

// Run returns the checks that apply. There are none without gradients or a budget, or if no image withstood the attack.
func (c Checker) Run(ctx context.Context, s *torch.Session, images *data.Images, out *Outcome) (checks []Check, err error) {
	const fewest, most = 4, 32
	var unbroken []int
	for i := range out.Labels {
		if out.Share(i) >= 0.5 {
			unbroken = append(unbroken, i)
		}
	}
	if c.Defence.StraightThrough != nil { // It gives the same outputs, and the gradients that the attack followed.
		c.Model, c.Defence.NoGradients = c.Defence.StraightThrough, false
	}
	bounded, ok := c.Attack.(attacks.Bounded)
	if !ok || bounded.Budget().Eps == 0 || c.Settings.Norm == attacks.L1 || out.Targets != nil || out.Queries != nil ||
		unbroken == nil || !c.Defence.HasGradients() || c.Settings.IsControl() {
		return nil, nil
	}
	// Their number keeps the checks a small part of the work.
	positions := number.At(unbroken, number.Spread(len(unbroken), min(max(images.Len()/8, fewest), most)))
	sample, n, before := images.Select(positions), len(positions), 0.0
	for _, i := range positions {
		before += out.Share(i)
	}
	left := func(a attacks.Settings) float64 {
		p := Pass{Name: "checking for masked gradients", Model: c.Model, Defence: c.Defence, BatchSize: c.BatchSize}
		var failed error
		if p.Attack, failed = a.Build(c.Units); cmp.Or(err, failed) != nil {
			err = cmp.Or(err, failed)
			return 0
		}
		out, failed := p.Run(ctx, s, sample)
		if err = failed; err != nil {
			return 0
		}
		return out.MeanCorrect()
	}
	// One image, or one in ten, may fall to a weaker attack by chance.
	add := func(name string, against float64) {
		checks = append(checks, Check{name, n, max(against, 0), against <= max(1, float64(n)/10)})
	}

	own, budget := c.Settings, attacks.Settings{Norm: c.Settings.Norm, Eps: c.Settings.Eps}
	unbeaten, guessing := left(unbounded(own.Norm, images.Shape)), 0.0
	if c.Defence.Draws > 0 { // Noise may give it the label by chance.
		guessing = float64(n) / 4
	}
	checks = append(checks, Check{unboundedCheck, n, unbeaten, unbeaten <= guessing+float64(n)/20})
	if budget.Name = "fgm"; own.Name != "fgm" {
		add(stepsCheck, before-left(budget))
	}
	if last := slices.IndexFunc(out.Stages, func(stage Stage) bool { return attacks.Settings{Name: stage.Name}.Takes("queries") }); last >= 0 {
		broken := out.Stages[last].Removed // A suite has made this check on every image.
		checks = append(checks, Check{blackBoxCheck, len(unbroken) + broken, float64(broken),
			broken <= slipping(images.Len())})
	} else if !c.Defence.NoScores {
		budget.Name, budget.Queries = "square", min(max(int(4*own.Passes()), 100), 1000)*max(c.Defence.Draws, 1)
		budget.Queries = min(budget.Queries, attacks.MostQueries)
		add(blackBoxCheck, before-left(budget))
	}
	if !c.Smooth && c.Defence.Draws == 0 && !c.Defence.NoScores && err == nil {
		var jumping int
		jumping, err = c.jumping(s, sample, bounded.Budget())
		add(jumpsCheck, float64(jumping))
	}
	return checks, err
}

// unbounded returns an attack that only the gradients guide, with a budget that reaches every image.
func unbounded(norm attacks.Norm, shape data.Shape) attacks.Settings {
	eps := map[attacks.Norm]float64{attacks.Linf: 1, attacks.L2: math.Sqrt(float64(shape.Size()))}[norm]
	return attacks.Settings{Name: "pgd", Norm: norm, Eps: &attacks.Size{Value: eps}, Steps: 20}
}
