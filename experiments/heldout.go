package experiments

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/number"
)

// whyNoBound names an assumption of the held-out bound that is known to fail, or returns "".
func (j *certifyJob) whyNoBound(c classifier, d *dataset, images *data.Images) (string, error) {
	of, split := d.split(j.Images.Part)
	switch {
	case j.Unseen:
		return "", nil
	case of == trainPart:
		return "these are training images, and the bound needs images that nothing was fitted to", nil
	case d.Unsplit && d.Train != nil:
		return d.noPlainSample(), nil
	case !j.Images.Shuffled && images.Len() < split.Len() && (d.limitWarning(j.Images) != "" || isClumped(split.Labels)):
		return fmt.Sprintf("the images of %s are grouped by class, so the first %d are no random sample; leave the limit out", d.path, images.Len()), nil
	case c.model == nil:
		return "", nil
	}
	made, err := provenanceOf(c.path)
	if err != nil {
		return "", err
	}
	if j.Model.EarlyStop { // Its own study has kept those validation images apart.
		made.TestStops--
	}
	if made.TestStops > 0 {
		return "a study stopped this model or its start early, by validation images from the test split; a study's key certify leaves those images out", nil
	}
	seen, err := wasTrainedOn(made, d, images)
	if seen {
		return fmt.Sprintf("the model was trained on images of %s that are among these, and the bound needs images that nothing was fitted to; keep some apart, in a test split or a file of their own", d.path), nil
	}
	return "", err
}

// noPlainSample says why the splits that are made of unsplit data give no bound.
func (d *dataset) noPlainSample() string {
	return fmt.Sprintf("%s names no splits, and those made for it keep the classes' proportions, which can leave rare classes out of one; "+
		"give it train and test splits that were drawn at random", d.path)
}

// isClumped reports whether neighbours share a label far more often than they would in a random order.
func isClumped(labels []int) bool {
	counts, same, chance, n := map[int]float64{}, 0.0, 0.0, float64(len(labels))
	for i, label := range labels {
		if counts[label]++; i > 0 && labels[i-1] == label {
			same++
		}
	}
	for _, count := range counts {
		chance += count * (count - 1) / (n * (n - 1))
	}
	return same > 0 && chance < 1 && distuv.Binomial{N: n - 1, P: chance}.Survival(same-1) < 1e-6
}

// wasTrainedOn looks among some images for those that a model's file remembers. One alone may be a duplicate.
func wasTrainedOn(made provenance, d *dataset, images *data.Images) (bool, error) {
	if made.Trained.Images.Data != "" && d.Unsplit { // Data without splits is all training data, and all test data.
		if key, err := data.Fingerprint(d.path); err != nil || key == made.Trained.Images.Data {
			return err == nil, err
		}
	}
	if made.ImageSums == nil {
		return false, nil
	}
	sums, err := imageSums(images)
	found := slices.DeleteFunc(slices.Clone(made.ImageSums), func(sum string) bool { return !slices.Contains(sums, sum) })
	return len(found) > 1, err
}

// remember adds the checksums of the first few training images, and of some evenly spaced ones, to those of an earlier training.
func remember(earlier []string, images *data.Images) ([]string, error) {
	first := number.Spread(min(images.Len(), 8), 8)
	sums, err := imageSums(images.Select(append(first, number.Spread(images.Len(), 56)...)))
	return slices.Compact(slices.Sorted(slices.Values(append(sums, earlier...)))), err
}

func imageSums(images *data.Images) (sums []string, _ error) {
	for i := range images.Len() {
		pixels, err := images.At(i)
		if err != nil {
			return nil, err
		}
		hash := fnv.New64a()
		_ = binary.Write(hash, binary.LittleEndian, pixels) // A hash takes all that it is given.
		sums = append(sums, fmt.Sprintf("%016x", hash.Sum64()))
	}
	return sums, nil
}
