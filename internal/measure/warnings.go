package measure

import "fmt"

// settled is the relative residual up to which the attack lambda has found its fixed point.
const settled = 0.01

// Warnings gives the reasons to doubt an outcome under attack, one sentence each.
func (out *Outcome) Warnings() (warnings []string) {
	n := len(out.Labels)
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if out.Probabilities == n && n > 0 {
		warn("the model's outputs look like probabilities, not logits, which weakens gradient attacks; remove its last softmax")
	}
	if out.ZeroGradients > 0 {
		warn("%d of %d images had a zero gradient at every step, so they may be less robust than they seem; "+
			"the attack auto also searches without gradients", out.ZeroGradients, n)
	}
	for _, stage := range out.Stages {
		// One image, or one in 500, can slip past the gradients by chance.
		if stage.Name == "square" && stage.Removed > max(1, n/500) {
			warn("square, which takes no gradient, broke %d images that every gradient attack left standing; "+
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
func (out *Outcome) CleanWarnings() []string {
	if out.Constant() {
		return []string{"it predicts one class for every image; check its normalisation, and that it was trained on such data"}
	}
	if reason := out.Mislabelled(); reason != "" {
		return []string{reason}
	}
	return nil
}

// Mislabelled says why clean images' labels seem not to be the model's classes, or
// returns "". A weak model merges classes: it takes a for b, but b for b too.
// Where the labels are in another order, it takes a for b and b for something else.
func (out *Outcome) Mislabelled() string {
	const enough = 10 // images of a class
	images, taken := map[int]int{}, map[[2]int]int{}
	for i, label := range out.Labels {
		images[label]++
		taken[[2]int{label, out.Predictions[i]}]++
	}
	for i, a := range out.Labels {
		b := out.Predictions[i]
		if n := taken[[2]int{a, b}]; min(images[a], images[b]) >= enough && 2*n > images[a] && 10*taken[[2]int{b, b}] < images[b] {
			return fmt.Sprintf("it takes %d of the %d images of class %d for class %d, and hardly any of class %[4]d's own; "+
				"unless these are adversarial examples, the data's classes are not in the model's order", n, images[a], a, b)
		}
	}
	return ""
}
