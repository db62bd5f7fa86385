package eval

import (
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// settled is the relative residual up to which the attack lambda has found its fixed point.
const settled = 0.01

// slipping is how many of n images can slip past the gradients by chance: one, or one in 500.
func slipping(n int) int { return max(1, n/500) }

// Warnings gives the reasons to doubt an outcome under attack, one sentence each.
func (out *Outcome) Warnings() (warnings []string) {
	n := len(out.Labels)
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if out.NaNGradients > 0 {
		warn("%d of %d images had NaN or an infinity in their gradient, so they may be less robust than they seem; "+
			"check for a root, a logarithm or a division at 0 in the model, or take the attack square, which needs no gradient", out.NaNGradients, n)
	}
	if out.ZeroGradients > 0 {
		advice := "the attack auto also searches without gradients"
		if out.Probabilities > 0 {
			advice = "their outputs may have rounded to 0 or 1, which loses the logits, so give the model without its last softmax, sigmoid or tanh"
		}
		warn("%d of %d images had a zero gradient at every step, so they may be less robust than they seem; %s", out.ZeroGradients, n, advice)
	}
	for _, stage := range out.Stages {
		if stage.Name == "square" && len(out.Stages) > 1 && stage.Removed > slipping(n) {
			warn("square, which takes no gradient, broke %d images that every gradient attack left unbroken; "+
				"the model may mask its gradients, and be less robust than measured", stage.Removed)
		}
	}
	unsettled := 0
	for _, residual := range out.Residuals {
		if residual > settled {
			unsettled++
		}
	}
	if unsettled > 0 {
		warn("on %d of %d images the attack lambda ended over %g%% from its fixed point; "+
			"raise lambda or the steps (a ReLU network may have no fixed point)", unsettled, n, 100*settled)
	}
	return warnings
}

// CleanWarnings gives the reasons, in what a model makes of clean images, to doubt that it fits them.
// They are remarks only. [Outcome.Mislabelled] has the causes that are sure enough to refuse on.
func (out *Outcome) CleanWarnings() []string {
	const level = 0.01 // of each one-sided binomial test
	const causes = "check that the labels are in the model's order of classes, its normalisation, and that it was trained on such data"
	if len(out.Labels) == 0 {
		return nil
	}
	c := newConfusion(out)
	chance, correct := c.chance(), float64(c.correct)
	guessing := distuv.Binomial{N: float64(c.images), P: chance}
	last, beyond := slices.Max(out.Labels), 0
	for class, images := range c.predicted {
		if class > last {
			beyond += images
		}
	}
	switch score := fmt.Sprintf("it classifies %d of %d images correctly", c.correct, c.images); {
	case out.Constant():
		return []string{"it predicts one class for every image; check its normalisation, and that it was trained on such data"}
	case guessing.CDF(correct) < level:
		return []string{score + ", which is below chance; " + causes}
	case out.Accuracy() < (1+chance)/2 && (c.correct == 0 || guessing.Survival(correct-1) > level):
		return []string{score + ", which cannot be told from chance; " + causes}
	case c.images >= 10 && 2*beyond > c.images:
		return []string{fmt.Sprintf("it takes %d of the %d images for classes past the data's last label, %d; %s", beyond, c.images, last, causes)}
	}
	return nil
}
