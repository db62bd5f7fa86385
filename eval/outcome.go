package eval

import (
	"slices"

	"github.com/advgap/advgap/data"
)

// An Outcome is what a classifier made of some images. Each slice but Stages has one value an image.
type Outcome struct {
	Labels        []int      `json:"labels"`
	Predictions   []int      `json:"predictions"`
	Margins       []float64  `json:"margins"`
	Loss          float64    `json:"loss"`               // the mean cross-entropy
	Surprise      float64    `json:"surprise,omitempty"` // the mean cross-entropy of the predictions themselves
	LeastMargins  []float64  `json:"-"`                  // in logits, over all that the attack saw, its result included
	ZeroGradients int        `json:"zero_gradients,omitempty"`
	NaNGradients  int        `json:"nan_gradients,omitempty"`
	Targets       []int      `json:"targets,omitempty"`       // of a targeted attack
	Residuals     []float64  `json:"residuals,omitempty"`     // of the attack lambda
	Stages        []Stage    `json:"stages,omitempty"`        // of the attack auto
	Probabilities int        `json:"probabilities,omitempty"` // how many images' outputs came from a softmax, a sigmoid or a tanh
	Range         [2]float64 `json:"range,omitzero"`          // the least and the greatest of all the outputs

	Examples *data.Images `json:"-"` // if the pass keeps them
}

// A Stage is one member of an attack, and how many images it broke.
type Stage struct {
	Name    string `json:"name"`
	Removed int    `json:"removed"`
}

// IsCorrect reports whether image i was classified correctly.
func (out *Outcome) IsCorrect(i int) bool { return out.Predictions[i] == out.Labels[i] }

// Correct counts the images that were classified correctly.
func (out *Outcome) Correct() (n int) {
	for i := range out.Labels {
		if out.IsCorrect(i) {
			n++
		}
	}
	return n
}

// Accuracy is the share of images that were classified correctly.
func (out *Outcome) Accuracy() float64 { return float64(out.Correct()) / float64(len(out.Labels)) }

// Hits counts the images that are taken for their target class, of
// those whose label is not the target already.
func (out *Outcome) Hits(targets []int) (hits, of int) {
	for i, target := range targets {
		if target != out.Labels[i] {
			of++
			if out.Predictions[i] == target {
				hits++
			}
		}
	}
	return hits, of
}

// Constant reports whether images of several classes all got the same prediction.
func (out *Outcome) Constant() bool {
	varies := func(values []int) bool {
		return slices.ContainsFunc(values, func(v int) bool { return v != values[0] })
	}
	return varies(out.Labels) && !varies(out.Predictions)
}
