package eval_test

import (
	"encoding/json"
	"math"
	"slices"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

// linearProblem returns a linear classifier, and images that it classifies correctly.
func linearProblem(s *torch.Session, classes int, scale float64) (attacks.Classifier, *data.Images) {
	weights, x := s.Randn(classes, 12).Mul(scale), s.Rand(30, 3, 2, 2)
	f := func(x *torch.Tensor) *torch.Tensor { return x.Flatten(1).Sub(0.5).Linear(weights, nil) }
	return f, &data.Images{Shape: data.Shape{Channels: 3, Height: 2, Width: 2}, Floats: torch.Values[float32](x), Labels: torch.Values[int](f(x).ArgMax(1))}
}

func then(f attacks.Classifier, last func(*torch.Tensor) *torch.Tensor) attacks.Classifier {
	return func(x *torch.Tensor) *torch.Tensor { return last(f(x)) }
}

func softmax(z *torch.Tensor) *torch.Tensor { return z.Session().Call("softmax.int", z, 1)[0] }
func sigmoid(z *torch.Tensor) *torch.Tensor { return z.Session().Call("sigmoid", z)[0] }

func TestProbabilitiesAreAttackedAsTheirLogits(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		f, images := linearProblem(s, 5, 1.5)
		other, _ := linearProblem(s, 5, 1.5)
		two, binary := linearProblem(s, 2, 1.5)
		difference := then(two, func(z *torch.Tensor) *torch.Tensor { return z.Slice(1, 1, 2).Sub(z.Slice(1, 0, 1)) })
		for name, c := range map[string]struct {
			plain, squashed attacks.Classifier
			images          *data.Images
		}{
			"softmax":         {f, then(f, softmax), images},
			"sigmoid":         {f, then(f, sigmoid), images},
			"tanh":            {f, then(f, (*torch.Tensor).Tanh), images},
			"one logit":       {two, difference, binary},
			"one probability": {two, then(difference, sigmoid), binary},
			"ensemble":        {attacks.Ensemble(f, other), attacks.Ensemble(then(f, softmax), then(other, sigmoid)), images},
		} {
			pgd := within("pgd", attacks.L2, 0.2)
			got, want := attacked(t, s, c.squashed, pgd, c.images), attacked(t, s, c.plain, pgd, c.images)
			testkit.AllNear(t, name, torch.New(s, got.LeastMargins), want.LeastMargins, 0.01)
			if !slices.Equal(got.Predictions, want.Predictions) || len(got.Warnings()) > 0 {
				t.Errorf("%s: %d are correct, not %d, with the warnings %q", name, got.Correct(), want.Correct(), got.Warnings())
			}
		}
	})
}

func TestProbabilitiesOfZeroSpoilNoGradient(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		f, images := linearProblem(s, 5, 15)
		f = then(f, func(z *torch.Tensor) *torch.Tensor { return torch.Cat(1, z, z.Sub(500)) })
		pgd := within("pgd", attacks.Linf, 0.05)
		got, want := attacked(t, s, then(f, softmax), pgd, images), attacked(t, s, f, pgd, images)
		if got.Correct() != want.Correct() || len(got.Warnings()) > 0 {
			t.Errorf("%d are correct, not %d, with the warnings %q", got.Correct(), want.Correct(), got.Warnings())
		}
	})
}

func TestSmallLogitsAreNotTakenForProbabilities(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		f := func(x *torch.Tensor) *torch.Tensor { return x.Flatten(1) }
		if out := attacked(t, s, f, attacks.Settings{}, pairs.First(1)); out.Probabilities > 0 || out.LeastMargins[0] != 0.5 {
			t.Errorf("got %+v", out)
		}
	})
}

func TestMaskedClassesChangeNoAttack(t *testing.T) {
	settings := []attacks.Settings{{Name: "lambda", Options: option.Values{"lambda": 10}}, {Name: "spatial", Steps: 2}}
	for _, c := range []attacks.Settings{
		{Name: "pgd"}, {Name: "pgd", Loss: "kl"}, {Name: "pgd", Loss: "margin"}, {Name: "pgd", TargetClass: "least-likely"},
		{Name: "si", Steps: 3}, {Name: "apgd-ce", Steps: 10}, {Name: "apgd-t", Steps: 10}, {Name: "fab-t", Steps: 5}, {Name: "square", Steps: 30},
	} {
		c.Norm, c.Eps = attacks.Linf, &attacks.Size{Value: 0.05}
		settings = append(settings, c)
	}
	testkit.Run(t, func(s *torch.Session) {
		f, images := linearProblem(s, 3, 1)
		masked := then(f, func(z *torch.Tensor) *torch.Tensor { return torch.Cat(1, z, z.Add(math.Inf(-1))) })
		for _, c := range settings {
			s.Seed(1)
			got := attacked(t, s, masked, c, images)
			s.Seed(1)
			if want := attacked(t, s, f, c, images); got.Correct() != want.Correct() || got.NaNGradients+got.ZeroGradients > 0 {
				t.Errorf("%v leaves %d correct, not %d: %q", c, got.Correct(), want.Correct(), got.Warnings())
			}
		}
		random := within("pgd", attacks.Linf, 0.05)
		random.TargetClass = "random"
		if targets := attacked(t, s, masked, random, images).Targets; slices.Max(targets) > 2 {
			t.Errorf("the targets %v hold a masked class", targets)
		}

		images.Labels[0] = 4
		out, err := eval.Pass{Model: masked}.Run(t.Context(), s, images)
		testkit.OK(t, err)
		if _, err = json.Marshal(out); err != nil || out.Correct() != 29 {
			t.Errorf("with one label masked, %d are correct: %v", out.Correct(), err)
		}
	})
}
