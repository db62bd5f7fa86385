package attacks

import "github.com/advgap/advgap/torch"

const (
	gradientPasses = 2   // A backward pass to the images costs about as much as a forward pass.
	usualSurvivors = 0.4 // the share of images that withstand a search, where nothing is known of the model
)

// Passes estimates the forward passes that evaluating one image under the attack costs. A gradient counts as two, and a
// query as one. Searches that drop the images which they break are taken to keep 40% of them. Refused settings cost 1.
func (c Settings) Passes() float64 {
	c, err := c.Resolve()
	if err != nil {
		return 1
	}
	if named, _ := lookUp(c.Name); named[0].passes != nil {
		return 1 + named[0].passes(c)
	} else if n := c.GradientCount(); n != nil {
		return 1 + gradientPasses*float64(*n)
	}
	return 1 + gradientPasses*float64(c.Steps*max(c.Restarts, 1))
}

// A metered attack can say how far it is with a batch.
type metered interface {
	perturb(r *search) Result
}

// Follow runs an attack against a defence, and meanwhile calls report with the share of its work that is done.
// A registered attack reports nothing, and of a random classifier it sees the mean logits.
func Follow(attack Attack, f Classifier, d Defence, x, y *torch.Tensor, report func(share float64)) Result {
	m, ok := attack.(metered)
	if !ok {
		result := attack.Perturb(d.averaged(d.Differentiable(f)), x, y)
		result.Gradients *= max(d.Draws, 1)
		return result
	}
	r := newSearch(f, x, y)
	r.Defence, r.f, r.meter.report = d, d.Differentiable(f), report
	result := m.perturb(r)
	result.Gradients = r.meter.gradients
	return result
}

// A meter follows a search's work. It expects the images that are in play to stay so.
type meter struct {
	report func(share float64) // may be nil
	step   float64             // the cost of the next step, for one image
	left   float64             // and of all the steps to come
	spent  float64             // on all images

	gradients int // taken so far, on all images
}

// expect announces steps of equal cost.
func (m *meter) expect(steps int) { m.step, m.left = 1, float64(steps) }

// tick counts a step on some images.
func (m *meter) tick(images int) {
	m.spent, m.left = m.spent+m.step*float64(images), max(m.left-m.step, 0)
	if m.report != nil {
		m.report(m.spent / (m.spent + m.left*float64(images)))
	}
}
