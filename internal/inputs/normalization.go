package inputs

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

func (r ModelOptions) normalizes() bool {
	return r.InputNormalization != "" && names.Fold(r.InputNormalization) != "none"
}

// unnormalized keeps the models whose files do not say which normalisation they expect.
func (o *Opener) unnormalized(refs []ModelRef) []ModelRef {
	return slices.DeleteFunc(slices.Clone(refs), func(ref ModelRef) bool {
		d, _ := o.Describe(ref) // Opening the model reports a failure.
		return !d.Unnormalized
	})
}

// CheckNormalization refuses a normalisation that is named for some outside models, if none of them would take it.
func (o *Opener) CheckNormalization(refs ...ModelRef) error {
	if !refs[0].normalizes() || len(o.unnormalized(refs)) > 0 {
		return nil
	}
	return fault.Newf("%s has its own normalisation; `normalization` is for a .pt2, ONNX, TorchScript or Python model that has none", o.Files.Locate(refs[0].File))
}

// CheckModel opens an outside model, and refuses one that does not suit some clean images of the data.
func (o *Opener) CheckModel(ctx context.Context, ref ModelRef, d *Dataset, clean *data.Images) error {
	m, err := o.Model(ctx, ref, d)
	if err != nil || ref.InputNormalization != "" || !m.Unnormalized {
		return err
	}
	return o.tryNormalizations(ctx, m, "none", d, clean)
}

// CheckSharedNormalization tries each of several models under the one normalisation that a command names for them all.
func (o *Opener) CheckSharedNormalization(ctx context.Context, refs []ModelRef, d *Dataset, clean *data.Images) (err error) {
	if refs = o.unnormalized(refs); len(refs) < 2 || !refs[0].normalizes() || clean == nil {
		return nil
	}
	for _, ref := range refs {
		given := ref.InputNormalization
		ref.InputNormalization = ""
		if err := o.Session.Scope(func() error {
			m, err := o.Model(ctx, ref, d)
			if err != nil {
				return err
			}
			return o.tryNormalizations(ctx, m, given, d, clean)
		}); err != nil {
			return err
		}
	}
	return nil
}

// tryNormalizations refuses a model that is clearly more accurate under another normalisation than the given one.
func (o *Opener) tryNormalizations(ctx context.Context, bare Model, given string, d *Dataset, clean *data.Images) error {
	if d.modelLabelled {
		return nil
	}
	better, evidence, err := o.betterNormalization(ctx, bare, given, clean)
	switch {
	case better == "":
		return fault.In(bare.Path, err)
	case given != "none":
		return fault.Newf("%s: `normalization` applies to every file that has none, and does not suit this one: %s; "+
			"give each its own, with advgap import or in a study", bare.Path, evidence)
	}
	return fault.Newf("%s: it seems to expect normalised images: %s; give `normalization` with the one that it was trained with, "+
		"or `normalization` none if it does take images in [0,1]", bare.Path, evidence)
}

// betterNormalization returns a usual normalisation behind which a model is clearly more accurate than behind the given one, or "".
// Only those that keep correcting some of its errors are tried on more images, so an accurate model costs one batch.
func (o *Opener) betterNormalization(ctx context.Context, bare Model, given string, images *data.Images) (name, evidence string, _ error) {
	const firstRound, mostImages, leastGain, significance = 64, 512, 0.04, 0.001
	type rival struct {
		name         string
		wins, losses int // on the images that only it gets correct, or only the given one
	}
	var rivals []*rival
	for _, c := range append(models.UsualConventions(images.Shape.Channels, bare.Outputs), models.Bytes) {
		if name := c.Name; name != given && (given == "none" || name == "none") { // A given one need only be better than none.
			rivals = append(rivals, &rival{name: name})
		}
	}
	order := number.First(rand.New(rand.NewPCG(0, 0)).Perm(images.Len()), mostImages)
	correct := func(name string, positions []int) ([]bool, error) {
		return o.correctUnder(ctx, bare, name, images.Select(positions))
	}
	for done, correctAsGiven := 0, 0; done < len(order) && len(rivals) > 0; {
		round := number.First(order[done:], max(done, firstRound))
		own, err := correct(given, round)
		if err != nil {
			return "", "", err
		}
		done, correctAsGiven = done+len(round), correctAsGiven+CountTrue(own)
		missed := Except(round, own)
		rest := slices.DeleteFunc(slices.Clone(round), func(i int) bool { return slices.Contains(missed, i) })
		rivals = slices.DeleteFunc(rivals, func(r *rival) bool {
			won, failed := correct(r.name, missed) // A model that fails on normalised images does not expect them.
			if r.wins += CountTrue(won); failed != nil || float64(r.wins) < leastGain*float64(done) {
				return true
			}
			kept, failed := correct(r.name, rest)
			r.losses += len(kept) - CountTrue(kept)
			return failed != nil || r.wins <= r.losses
		})
		slices.SortStableFunc(rivals, func(a, b *rival) int { return (b.wins - b.losses) - (a.wins - a.losses) })
		if len(rivals) == 0 {
			break
		}
		// A normalisation makes the signal larger beside a model's own noise, so a random one must gain much more.
		if bare.Random && rivals[0].wins-rivals[0].losses < correctAsGiven {
			continue
		}
		// McNemar's exact test, one-sided.
		if r := rivals[0]; float64(r.wins-r.losses) >= leastGain*float64(done) && (distuv.Binomial{N: float64(r.wins + r.losses), P: 0.5}).CDF(float64(r.losses)) < significance {
			return r.name, fmt.Sprintf("of %d images it classifies %d correctly under the normalisation %s, and %d under the normalisation %s",
				done, correctAsGiven, given, correctAsGiven+r.wins-r.losses, r.name), nil
		}
	}
	return "", "", ctx.Err()
}

// correctUnder reports which images a model classifies correctly under the named normalisation.
func (o *Opener) correctUnder(ctx context.Context, m Model, name string, images *data.Images) (correct []bool, err error) {
	if images.Len() == 0 {
		return nil, nil
	}
	err = o.Session.Scope(func() error {
		if m.Opened, err = m.Normalized(o.Session, name); err != nil {
			return err
		}
		f, _, _ := m.Expose(torch.Float32, nil) // Only an attack can fail to fit.
		out, err := eval.Pass{Name: "trying the normalisation " + name, Model: f}.Run(ctx, o.Session, images)
		for i := range out.Predictions {
			correct = append(correct, out.IsCorrect(i))
		}
		return err
	})
	return correct, err
}
