package experiments

import (
	"cmp"
	"context"
	"fmt"

	"github.com/advgap/advgap/certify"
)

// errorBound is the held-out bound on the true robust error, or else the assumption of it that is known to fail.
// It returns a function, since it is known before hours of certifying whether there will be a bound.
func (j *certifyJob) errorBound(ctx context.Context, w *worker, d *dataset) (bound func(certify.Result) float64, noBound string, _ error) {
	if j.Unseen {
		return func(proven certify.Result) float64 { return proven.HeldOutBound() }, "", nil
	} else if of, _ := d.split(j.Images.Part); of == trainPart {
		return nil, "these are training images, and the bound needs images that nothing was fitted to", nil
	}
	made, err := w.provenance(j.Model)
	seen, unread := w.seen(ctx, made.Seen, j.Images)
	if j.Model.EarlyStop { // Its own study has kept those validation images apart.
		made.TestStops--
	}
	switch err = cmp.Or(err, unread); {
	case err != nil:
		return nil, "", err
	case holdsExamples(d.path):
		return nil, "these are adversarial examples, and the bound needs a random sample of clean images", nil
	case d.Unsplit && d.Train != nil:
		return nil, d.noPlainSample(), nil
	case made.TestStops > 0:
		return nil, "a study stopped this model or its start early, by validation images from the test split; a study's key certify leaves those images out", nil
	case j.Images.Without != "" || overlaps(seen) || made.sampledFrom(d.Test): // Training may have picked its images by their labels.
		return nil, fmt.Sprintf("the model was trained on images of %s, or stopped early by them, and the bound needs a random sample that nothing was fitted to; "+
			"keep one apart, in a test split or a file of its own", d.path), nil
	}
	if made.Images > 0 && (made.Seen == nil || made.ImageSums != nil) && j.Model.File != "" && (d.Unsplit || !w.trainedOnData(ctx, made, j.Images.dataRef)) {
		return nil, "an earlier advgap trained this model or its start, and kept too few checksums to tell that it has not seen these images; " +
			"certify it on the test split of its own data, or train it again", nil
	}
	return func(proven certify.Result) float64 {
		for i, duplicate := range seen { // The few duplicates of training images count as errors.
			if duplicate && proven.Proven[i] {
				proven.Certified--
			}
		}
		return proven.HeldOutBound()
	}, "", nil
}

// noPlainSample says why the splits that are made of unsplit data give no bound.
func (d *dataset) noPlainSample() string {
	return fmt.Sprintf("%s names no splits, and those made for it keep the classes' proportions, which can leave rare classes out of one; "+
		"give it train and test splits that were drawn at random", d.path)
}
