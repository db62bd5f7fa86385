package experiments

import (
	"cmp"
	"math/rand/v2"
	"path/filepath"

	"github.com/advgap/advgap/data"
)

// A GalleryImage is an image whose regularised example transfers while its twin's does not.
type GalleryImage struct {
	Shape                     data.Shape
	Clean, Twins, Regularised []float32 // the image and its two examples, C×H×W in [0,1]
	Label, Predicted          string    // the true class, and the target's for the regularised example
}

// Gallery draws up to n of the transfer's Gained images by the study's seed,
// for Wang and Farnia's Figure 2.
func (t *Transfer) Gallery(n int) ([]GalleryImage, error) {
	if t.Gained.Count == 0 || t.gallery == nil {
		return nil, nil
	}
	return t.gallery(n)
}

func (r *reader) gallery(t, twin transferPlan, target targetPlan, n int) (examples []GalleryImage, err error) {
	clean, regularised, err := readExamples(filepath.Join(r.store.Dir(t.Examples), examplesFile))
	if err != nil {
		return nil, err
	}
	_, twins, err := readExamples(filepath.Join(r.store.Dir(twin.Examples), examplesFile))
	if err != nil {
		return nil, err
	}
	scored, classes := r.outcome(t.Scored), r.result(t.Scored).Classes
	for _, i := range rand.New(rand.NewPCG(uint64(target.Seed), 2)).Perm(clean.Len()) {
		if len(examples) < n && r.outcome(target.OnReport).Right(i) && r.outcome(twin.Scored).Right(i) && !scored.Right(i) {
			pick := func(im *data.Images) []float32 {
				floats, unreadable := im.At(i)
				err = cmp.Or(err, unreadable)
				return floats
			}
			examples = append(examples, GalleryImage{
				clean.Shape, pick(clean), pick(twins), pick(regularised), classes[clean.Labels[i]], classes[scored.Predictions[i]],
			})
		}
	}
	return examples, err
}
