package certify

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mathext"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/torch"
)

const (
	choosingCopies = 100   // of an image, which choose its class
	smoothingRisk  = 0.001 // that one radius is too large
)

// smooth is randomised smoothing (Cohen et al., "Certified Adversarial Robustness via Randomized Smoothing").
func (t Task) smooth(ctx context.Context, s *torch.Session, images *data.Images, out *Result, bar *progress.Bar) error {
	if t.Classifier == nil {
		t.Classifier = t.Model.Freeze(torch.Float32)
	}
	if most := t.radius(t.Samples); most < out.Eps {
		out.Warnings = append(out.Warnings, fmt.Sprintf("%d samples at sigma %g prove no radius above %.3g, so none reaches eps; "+
			"take more samples or a larger sigma", t.Samples, t.Sigma, most))
	}
	return images.Each(s, 1, func(x, y *torch.Tensor) error {
		s.Seed(t.Seed, -2, len(out.Radii)) // Training takes the keys from 0 up.
		label, done := int(y.Item()), bar.Part(progress.Fine)
		chosen := choosingCopies / float64(choosingCopies+t.Samples)
		first, err := t.votes(ctx, x, label, choosingCopies, done.Between(0, chosen))
		if err != nil {
			return err
		}
		radius := 0.0
		if slices.Index(first, slices.Max(first)) == label { // Another class is not certified, whatever its radius.
			votes, err := t.votes(ctx, x, label, t.Samples, done.Between(chosen, 1))
			if err != nil {
				return err
			}
			radius = t.radius(votes[label])
		}
		if radius > 0 {
			out.Correct++
		}
		out.Radii, out.Proven = append(out.Radii, radius), append(out.Proven, radius > 0 && radius >= out.Eps)
		done(1)
		return nil
	})
}

// radius is σ·Φ⁻¹(p), p being the Clopper–Pearson lower limit on a class's share of the samples. It is 0 at p ≤ ½.
func (c Settings) radius(votes int) float64 {
	if 2*votes <= c.Samples {
		return 0
	}
	p := mathext.InvRegIncBeta(float64(votes), float64(c.Samples-votes+1), smoothingRisk)
	return max(0, c.Sigma*mathext.NormalQuantile(p))
}

// votes counts the classes of fresh noisy copies of one image.
func (t Task) votes(ctx context.Context, x *torch.Tensor, label, copies int, done progress.Part) (votes []int, err error) {
	s, size := x.Session(), cmp.Or(t.BatchSize, eval.DefaultBatchSize)
	for drawn := 0; drawn < copies && err == nil; drawn += size {
		done(float64(drawn) / float64(copies))
		err = s.Scope(func() error {
			n := min(size, copies-drawn)
			logits := logit.Unmask(t.Classifier(x.AddScaled(s.Randn(append([]int{n}, x.Shape()[1:]...)...), t.Sigma)))
			shape := logits.Shape()
			switch {
			case len(shape) != 2 || shape[0] != n || shape[1] <= max(label, 1):
				return fault.Newf("the model makes %v of %d images, not a row of logits for each with room for the label %d", shape, n, label)
			case logits.IsFinite().Not().Sum().Item() > 0:
				return fault.Newf("the model gives logits that are not finite; smoothing shows it pixels outside [0,1]")
			case votes == nil:
				votes = make([]int, shape[1])
			}
			for _, class := range torch.Values[int](logits.ArgMax(1)) {
				votes[class]++
			}
			return ctx.Err()
		})
	}
	return votes, err
}
