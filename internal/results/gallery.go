package results

import (
	"cmp"
	"fmt"
	"math/rand/v2"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/plan"
)

// An Example is an image and its adversarial example, with the classes that a target gives them.
type Example struct {
	Shape            data.Shape
	Clean, Attacked  []float32 // C×H×W, in [0,1]
	Label, Predicted string
}

// Examples returns up to n of a run's examples, of images that the target classifies correctly when clean. Those that fool it come first.
func (t *Transfer) Examples(n int) ([]Example, error) { return t.examples(n) }

func (r reader) pickExamples(made, onClean, onExamples string, n int) (examples []Example, _ error) {
	set, err := r.Examples.Get(made)
	if err != nil {
		return nil, err
	}
	clean, attacked, classes := set.Clean, set.Attacked, r.result(made).Classes
	var picked []int
	for _, robust := range []bool{false, true} {
		var alike []int
		for i := range clean.Len() {
			if r.outcome(onClean).IsCorrect(i) && r.outcome(onExamples).IsCorrect(i) == robust {
				alike = append(alike, i)
			}
		}
		for _, place := range number.Spread(len(alike), n-len(picked)) {
			picked = append(picked, alike[place])
		}
	}
	name := func(class int) string {
		if class < len(classes) && !inputs.IsNumbered(classes) {
			return classes[class]
		}
		return fmt.Sprint("class ", class)
	}
	for _, i := range picked {
		x, err := clean.At(i)
		xAdv, other := attacked.At(i)
		if err := cmp.Or(err, other); err != nil {
			return nil, err
		}
		examples = append(examples, Example{clean.Shape, x, xAdv, name(clean.Labels[i]), name(r.outcome(onExamples).Predictions[i])})
	}
	return examples, nil
}

// A GalleryImage is an image whose regularised example transfers while its baseline's does not.
type GalleryImage struct {
	Shape                        data.Shape
	Clean, Baseline, Regularised []float32 // the image and its two examples, C×H×W in [0,1]
	Label, Predicted             string    // the true class, and the target's for the regularised example
}

// Gallery returns up to n adversarial examples that transfer where the baseline's do not.
func (t *Transfer) Gallery(n int) ([]GalleryImage, error) {
	if t.Gained.Count == 0 || t.gallery == nil {
		return nil, nil
	}
	return t.gallery(n)
}

func (r reader) gallery(t, baseline plan.Transfer, n int) (examples []GalleryImage, err error) {
	own, err := r.Examples.Get(t.Examples)
	other, unread := r.Examples.Get(baseline.Examples)
	if err := cmp.Or(err, unread); err != nil {
		return nil, err
	}
	clean, target := own.Clean, r.Plan.Targets[t.Target]
	scored, classes := r.outcome(t.Scored), r.result(t.Scored).Classes
	for _, i := range rand.New(rand.NewPCG(uint64(target.Seed), 2)).Perm(clean.Len()) {
		if len(examples) < n && r.outcome(target.OnReport).IsCorrect(i) && r.outcome(baseline.Scored).IsCorrect(i) && !scored.IsCorrect(i) {
			pick := func(im *data.Images) []float32 {
				floats, unreadable := im.At(i)
				err = cmp.Or(err, unreadable)
				return floats
			}
			examples = append(examples, GalleryImage{
				clean.Shape, pick(clean), pick(other.Attacked), pick(own.Attacked), classes[clean.Labels[i]], classes[scored.Predictions[i]],
			})
		}
	}
	return examples, err
}
