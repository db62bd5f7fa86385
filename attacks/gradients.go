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

// A knob is a setting that a budget of gradients turns.
type knob struct {
	key   string
	most  int
	fixed func(given Settings) bool // whether the user has set it, or has left it no use
	set   func(c *Settings, n int)
}

// copyKnobs are the kinds of copy, in the order in which a budget turns them.
var copyKnobs = []knob{
	{"copies", mostSteps, func(c Settings) bool { return c.Options.Map()["copies"] != nil }, func(c *Settings, n int) { c.Options = c.Options.With("copies", n) }},
	{"neighbors", mostSteps, func(c Settings) bool { return c.Neighbors != 0 || c.Steps == 1 }, func(c *Settings, n int) { c.Neighbors = n }},
	{"scales", mostScales, func(c Settings) bool { return c.Scales != 0 }, func(c *Settings, n int) { c.Scales = n }},
}

// stepKnob keeps steps × step size, as the usual step size does by itself.
var stepKnob = knob{key: "steps", most: mostSteps, set: func(c *Settings, n int) {
	if c.StepSize != nil && n != c.Steps {
		c.StepSize = &Size{Value: c.StepSize.Value * float64(c.Steps) / float64(n), Percent: c.StepSize.Percent}
	}
	c.Steps = n
}}

// spend turns a budget of gradients into the settings that use the most of it. It scales the copies
// that the user has not given, and the steps only where there are none, or there can be no more.
func (c *Settings) spend(named []Definition, given Settings) error {
	budget := c.Gradients
	c.Gradients = 0
	// turn gives the knob the largest value within the budget, and returns it. If that is 0, it gives it 1.
	turn := func(k knob) (n int) {
		n = sort.Search(k.most, func(i int) bool {
			trial := *c
			k.set(&trial, i+1)
			return trial.count(named) > budget
		})
		k.set(c, max(n, 1))
		return n
	}
	stepsNext := true
	for _, k := range copyKnobs {
		if c.Takes(k.key) && !k.fixed(given) {
			n := turn(k)
			if stepsNext = n == k.most; n > 0 {
				break
			}
		}
	}
	if stepsNext && c.Takes("steps") {
		turn(stepKnob)
	}
	if least := c.count(named); least > budget {
		return fault.Newf("`gradients` %d is too few for %s, which takes at least %d for each image with `steps` %d", budget, c.Name, least, c.Steps)
	}
	return nil
}
