// Package certify proves that a classifier keeps an image's label under every perturbation within a
// budget, and bounds its true robust error from the share of images for which it could.
package certify

import (
	"cmp"
	"context"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// A Task certifies one model.
type Task struct {
	Settings
	Name       string // of the progress bar
	Model      *models.Model
	Classifier attacks.Classifier // in place of Model; only Smooth takes one
	Units      attacks.Units      // only for an ε in percent

	// VerdictsOnly skips CROWN and α-CROWN on images that IBP certifies or that are misclassified. They keep IBP's margin.
	VerdictsOnly bool

	Seed, BatchSize int // of Smooth's noisy copies
}

// A Result is what was proven of some images.
type Result struct {
	Method  Method       `json:"method"`
	Norm    attacks.Norm `json:"norm"`
	Eps     float64      `json:"eps"` // in pixel units
	Sigma   float64      `json:"sigma,omitempty"`
	Samples int          `json:"samples,omitempty"`
	Delta   float64      `json:"delta"`

	N                 int     `json:"n"`
	Correct           int     `json:"correct"` // when clean; under Smooth, by the smoothed classifier, which may abstain
	Certified         int     `json:"certified"`
	CertifiedAccuracy float64 `json:"certified_accuracy"`

	Proven   []bool    `json:"-"`                 // whether each image is certified
	Margins  []float64 `json:"margins,omitempty"` // the proven least margin of each image
	Radii    []float64 `json:"radii,omitempty"`   // under Smooth and Lipschitz; 0 where the class is wrong or it abstains
	Warnings []string  `json:"warnings,omitempty"`

	// Complete sorts the images that it does not certify. A study's attack fills in Broken under other methods too.
	Timeout float64 `json:"timeout,omitempty"`
	Broken  *int    `json:"broken,omitempty"` // misclassified, when clean or under attack
	Unknown *int    `json:"unknown,omitempty"`
	Refuted []bool  `json:"-"` // whether each image is broken

	// Each image is robust at its RadiusLow, unless that is 0. It has an adversarial example at its
	// RadiusHigh, unless that is nil.
	RadiusLow  []float64  `json:"radius_low,omitempty"`
	RadiusHigh []*float64 `json:"radius_high,omitempty"`

	Lipschitz *float64 `json:"lipschitz,omitempty"` // under that method: the proven constant of all before the last linear layer
	Curve     []Point  `json:"curve,omitempty"`     // likewise, and with radii from Complete
}

// A method has a test of the networks that it takes, and fills in a result.
type method struct {
	check func(models.Architecture) error
	run   func(Task, context.Context, *torch.Session, *data.Images, *Result, *progress.Bar) error
}

var methods = map[Method]method{
	IBP:        {Check, Task.prove},
	CROWN:      {Check, Task.prove},
	AlphaCROWN: {CheckUnrolled, Task.search},
	Complete:   {CheckUnrolled, Task.search},
	Lipschitz:  {CheckLipschitz, Task.lipschitz},
	Smooth:     {nil, Task.smooth},
}

// Validate reports whether the task's method can take its model.
func (t Task) Validate() (err error) {
	switch t.Settings, err = t.Resolve(); {
	case err != nil:
		return err
	case (t.Model == nil) == (t.Classifier == nil):
		return fault.Newf("a certificate needs either a model or a classifier")
	case t.Method == Smooth:
		return nil
	case t.Model == nil:
		err = fault.Newf("%s must see the layers, which TorchScript and other functions hide", t.Method)
	default:
		err = methods[t.Method].check(t.Model.Architecture.WithoutParametrizations())
	}
	if err == nil {
		return nil
	} else if t.Model != nil && CheckLipschitz(t.Model.Architecture.WithoutParametrizations()) == nil {
		return fault.Newf("%w; `method` lipschitz takes this network, and `method` smooth certifies any model, in l2", err)
	}
	return fault.Newf("%w; `method` smooth certifies any model, in l2", err)
}

// Run certifies each image. Its memory does not grow with their number.
func (t Task) Run(ctx context.Context, s *torch.Session, images *data.Images) (_ *Result, err error) {
	if err := t.Validate(); err != nil {
		return nil, err
	}
	t.Settings, _ = t.Resolve() // Validate has passed them.
	if t.Model != nil {
		err = eval.Fits(images, t.Model.Architecture.InputShape(), t.Model.Architecture.Classes())
	} else if images.Len() == 0 {
		err = fault.Newf("there are no images")
	}
	if err != nil {
		return nil, err
	}
	out := &Result{Method: t.Method, Norm: t.Norm, Sigma: t.Sigma, Samples: t.Samples, Delta: t.Delta, Timeout: t.Timeout}
	out.N = images.Len()
	if out.Eps, err = t.Eps.Pixels(t.Units); err != nil {
		return nil, err
	}
	bar := progress.Start(ctx, cmp.Or(t.Name, string(t.Method)), int64(out.N)*progress.Fine)
	defer bar.Finish()
	err = s.Scope(func() error {
		if t.Model != nil {
			t.Model = t.Model.WithoutParametrizations(s)
		}
		return methods[t.Method].run(t, ctx, s, images, out, bar)
	})
	if err != nil {
		return nil, err
	}
	out.Certified = count(out.Proven)
	out.CountBroken()
	out.CertifiedAccuracy = float64(out.Certified) / float64(out.N)
	return out, nil
}

// CountBroken sets Broken and Unknown from Refuted, if the method has sorted the images.
func (r *Result) CountBroken() {
	if r.Refuted != nil {
		r.Broken, r.Unknown = new(count(r.Refuted)), new(r.N-r.Certified-count(r.Refuted))
	}
}

func count(marks []bool) int {
	return len(lists.Where(marks, func(marked bool) bool { return marked }))
}
