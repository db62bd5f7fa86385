package attacks

import (
	"slices"
	"sort"

	"github.com/advgap/advgap/internal/fault"
)

// GradientCount is how many gradients the attack takes for each image, or the most if it can stop early.
// A gradient of an ensemble counts once. It is nil for settings that are refused, and for an attack
// whose [Definition] does not say.
func (c Settings) GradientCount() *int {
	c, err := c.Resolve()
	if named, _ := lookUp(c.Name); err == nil && (named[0].Gradients != nil || named[0].part != nil) {
		return new(c.count(named))
	}
	return nil
}

// count is the gradients of resolved settings.
func (c Settings) count(named []Definition) int {
	if named[0].part == nil {
		return named[0].Gradients(c)
	}
	const endless = 1 << 40 // No setting can make it overflow.
	n := c.Steps
	for _, d := range slices.Backward(withIncluded(named)) {
		if d.part.calls != nil {
			n = min(d.part.calls(c, n), endless)
		}
	}
	return n * max(c.Restarts, 1)
}

func noGradients(Settings) int { return 0 }

// copyOptions are the options that multiply an attack's gradients, with their limits, in the order in which a budget scales them.
var copyOptions = []struct {
	key  string
	most int
}{{"copies", mostSteps}, {"neighbors", mostSteps}, {"scales", mostScales}}

// setSteps keeps steps × step size, as the default step size does by itself.
func (c *Settings) setSteps(n int) {
	if c.StepSize != nil && n != c.Steps {
		c.StepSize = &Size{Value: c.StepSize.Value * float64(c.Steps) / float64(n), Percent: c.StepSize.Percent}
	}
	c.Steps = n
}

// spend converts a budget of gradients to the settings that use the most of it. It scales the copies
// that the user has not given, and the steps only where there are none, or there can be no more.
func (c *Settings) spend(named []Definition, given Settings) error {
	budget := c.Gradients
	c.Gradients = 0
	// Binary-search the largest value of a setting within the budget. If there is none, it is set to 1 and the result is 0.
	maximise := func(set func(*Settings, int), most int) int {
		n := sort.Search(most, func(i int) bool {
			trial := *c
			set(&trial, i+1)
			return trial.count(named) > budget
		})
		set(c, max(n, 1))
		return n
	}
	stepsNext := true
	for _, o := range copyOptions {
		unused := o.key == "neighbors" && given.Steps == 1 // The first step of vmi takes no neighbours.
		if c.Takes(o.key) && given.Options[o.key] == nil && !unused {
			n := maximise(func(c *Settings, n int) { c.Options = c.Options.With(o.key, n) }, o.most)
			if stepsNext = n == o.most; n > 0 {
				break
			}
		}
	}
	if stepsNext && c.Takes("steps") {
		maximise((*Settings).setSteps, mostSteps)
	}
	if least := c.count(named); least > budget {
		return fault.Newf("`gradients` %d is too few for %s, which takes at least %d for each image with `steps` %d", budget, c.Name, least, c.Steps)
	}
	return nil
}
