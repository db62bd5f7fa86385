package eval

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/advgap/advgap/data"
)

// ScoringDraws is how often a random classifier is shown each image, to measure its accuracy.
const ScoringDraws = 32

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
	Stages        []Stage    `json:"stages,omitempty"`        // of a suite such as auto
	Probabilities int        `json:"probabilities,omitempty"` // how many images' outputs came from a softmax, a sigmoid or a tanh
	Range         [2]float64 `json:"range,omitzero"`          // the least and the greatest of all the outputs
	Gradients     int        `json:"gradients,omitempty"`     // that the attack counted, for all the images together
	Queries       []int      `json:"queries,omitempty"`       // that a query attack took to break each image, or 0

	// Draws is nil unless the classifier is random. Bit d then says whether it was correct at draw d. The other fields
	// are of a further draw.
	Draws []int64 `json:"draws,omitempty"`

	// Wavers says that a classifier which gives only labels, and was taken to be fixed, gave others when it was asked
	// again.
	Wavers bool `json:"-"`

	Examples *data.Images `json:"-"` // if the pass keeps them
}

// A Stage is one member of an attack, and how many images it broke.
type Stage struct {
	Name    string `json:"name"`
	Removed int    `json:"removed"`
}

// IsCorrect reports whether image i was classified correctly.
func (out *Outcome) IsCorrect(i int) bool { return out.Predictions[i] == out.Labels[i] }

// Share is the share of draws at which image i was classified correctly. It is 0 or 1 unless the classifier is random.
func (out *Outcome) Share(i int) float64 { return out.shareOf(i, 1<<ScoringDraws-1) }

// shareOf is [Outcome.Share] among the draws whose bits are set.
func (out *Outcome) shareOf(i int, draws uint64) float64 {
	if out.Draws != nil {
		return float64(bits.OnesCount64(uint64(out.Draws[i])&draws)) / float64(bits.OnesCount64(draws))
	} else if out.IsCorrect(i) {
		return 1
	}
	return 0
}

// MeanCorrect counts the images that were classified correctly, as a mean over a random classifier's draws.
func (out *Outcome) MeanCorrect() (n float64) {
	for i := range out.Labels {
		n += out.Share(i)
	}
	return n
}

// Correct is [Outcome.MeanCorrect], to the nearest whole image.
func (out *Outcome) Correct() int { return int(math.Round(out.MeanCorrect())) }

// WorstCase counts the images that are classified correctly in all of some outcomes, which are of the same images.
// For a random classifier, half of the draws choose each image's worst outcome and the other half score it,
// since the least of several noisy means would be too low.
func WorstCase(outcomes ...*Outcome) (n float64) {
	const half = 1<<(ScoringDraws/2) - 1
	outcomes = slices.SortedFunc(slices.Values(outcomes),
		func(a, b *Outcome) int { return cmp.Compare(a.MeanCorrect(), b.MeanCorrect()) })
	for i := range outcomes[0].Labels {
		for _, draws := range [][2]uint64{{half, half << (ScoringDraws / 2)}, {half << (ScoringDraws / 2), half}} {
			worst := slices.MinFunc(outcomes, func(a,
				b *Outcome) int {
				return cmp.Compare(a.shareOf(i, draws[0]), b.shareOf(i, draws[0]))
			})
			n += worst.shareOf(i, draws[1]) / 2
		}
	}
	return min(n, outcomes[0].MeanCorrect())
}

// Accuracy is the share of images that were classified correctly.
func (out *Outcome) Accuracy() float64 { return out.MeanCorrect() / float64(len(out.Labels)) }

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
