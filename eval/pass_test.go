package eval_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

// pairs are five images of two pixels, whose margins under pixels are 0.5, 0.125, −0.25, 0.25 and 0.75.
var pairs = &data.Images{
	Shape:  data.Shape{Channels: 1, Height: 1, Width: 2},
	Floats: []float32{0.75, 0.25, 0.5, 0.625, 0.25, 0.5, 0.25, 0.5, 0.875, 0.125},
	Labels: []int{0, 1, 0, 1, 0},
}

func pixels(x *torch.Tensor) *torch.Tensor { return x.Flatten(1).Add(1) }

func TestBatchSizeChangesNothingAndDropsNoImage(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		attack, err := within("fgm", attacks.Linf, 0.09375).Build(attacks.Units{})
		testkit.OK(t, err)
		for _, size := range []int{1, 2, 0} {
			out, err := eval.Pass{Model: pixels, Attack: attack, BatchSize: size, Keep: true}.Run(t.Context(), s, pairs)
			testkit.OK(t, err)
			want := []float64{0.3125, -0.0625, -0.4375, 0.0625, 0.5625}
			if !slices.Equal(out.Margins, want) || !slices.Equal(out.LeastMargins, want) || out.Accuracy() != 0.6 || len(out.Warnings()) > 0 {
				t.Errorf("in batches of %d: %+v", size, out)
			}
			if again := attacked(t, s, pixels, attacks.Settings{}, out.Examples); !slices.Equal(again.Margins, want) {
				t.Errorf("the kept images have margins %v", again.Margins)
			}
		}
	})
}

func TestStagesAddUpToWhatFell(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		out := attacked(t, s, pixels, within("auto", attacks.Linf, 0.4), pairs)
		if want := []eval.Stage{{Name: "apgd-ce", Removed: 4}, {Name: "apgd-t"}, {Name: "fab-t"}, {Name: "square"}, {Name: "polish"}}; !slices.Equal(out.Stages, want) || out.Correct() != 0 {
			t.Errorf("stages %v with %d standing, want %v", out.Stages, out.Correct(), want)
		}
	})
}

func TestHitsLeaveOutImagesOfTheTargetClass(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		c := within("pgd", attacks.Linf, 0.3)
		c.TargetClass = "1"
		out := attacked(t, s, pixels, c, pairs)
		if hits, of := out.Hits(out.Targets); hits != 2 || of != 3 {
			t.Errorf("%d hits of %d, want 2 of 3", hits, of)
		}
	})
}

func TestWarnings(t *testing.T) {
	softmax := func(x *torch.Tensor) *torch.Tensor { return pixels(x).Mul(1e4).LogSoftmax().Exp() }
	// masked has the values of pixels, and gradients that lead the wrong way.
	masked := func(x *torch.Tensor) *torch.Tensor { return pixels(x.Detach().Mul(2).Sub(x)) }
	twins := &data.Images{Shape: pairs.Shape, Floats: []float32{0.25, 0.5, 0.5, 0.25}, Labels: []int{1, 0}}
	rounded := func(x *torch.Tensor) *torch.Tensor { return pixels(x.Mul(255).Round()) }
	testkit.Run(t, func(s *torch.Session) {
		for want, out := range map[string]*eval.Outcome{
			"may have rounded to 0 or 1":       attacked(t, s, softmax, within("pgd", attacks.L2, 0.1), pairs),
			"5 of 5 images had a zero":         attacked(t, s, rounded, within("pgd", attacks.L2, 0.1), pairs),
			"5 of 5 images the attack lambda":  attacked(t, s, pixels, attacks.Settings{Name: "lambda", Options: option.Values{"lambda": 5}, Steps: 1}, pairs),
			"square, which takes no gradient,": attacked(t, s, masked, within("auto", attacks.Linf, 0.1255), twins),
		} {
			if warnings := out.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], want) {
				t.Errorf("warnings %q, want one with %q; stages %v", warnings, want, out.Stages)
			}
		}
	})
}

// adding is a faulty attack.
type adding struct {
	attacks.Ball
	amount float64
}

func (a adding) Perturb(_ attacks.Classifier, x, _ *torch.Tensor) attacks.Result {
	return attacks.Result{Images: x.Add(a.amount)}
}

func TestFaultsAreErrorsNotNumbers(t *testing.T) {
	ball := attacks.Ball{Norm: attacks.Linf, Eps: 0.1}
	testkit.Run(t, func(s *torch.Session) {
		for want, pass := range map[string]eval.Pass{
			"past its budget": {Model: pixels, Attack: adding{ball, 0.101}},
			"outside [0,1]":   {Model: pixels, Attack: adding{ball, 0.2}},
			"predicts none":   {Model: func(x *torch.Tensor) *torch.Tensor { return pixels(x).Mul(math.Inf(-1)) }},
			"not a mask":      {Model: func(x *torch.Tensor) *torch.Tensor { return pixels(x).Mul(math.Inf(1)) }},
			"not finite":      {Model: func(x *torch.Tensor) *torch.Tensor { return pixels(x).Mul(math.NaN()) }},
		} {
			if _, err := pass.Run(t.Context(), s, pairs); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got error %v, want %q", err, want)
			}
		}
	})
}

func TestAnInterruptEndsAnAttackWithinABatch(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		ctx, cancel := context.WithCancel(t.Context())
		attack, err := within("auto", attacks.L2, 0.01).Build(attacks.Units{})
		testkit.OK(t, err)
		calls := 0
		model := func(x *torch.Tensor) *torch.Tensor {
			if calls++; calls == 3 {
				cancel()
			}
			return pixels(x)
		}
		if _, err := (eval.Pass{Model: model, Attack: attack}).Run(ctx, s, pairs); !errors.Is(err, context.Canceled) || calls != 3 {
			t.Errorf("got error %v after %d calls", err, calls)
		}
	})
}

// inPlace is a faulty attack that changes the clean images themselves.
type inPlace struct{ attacks.Ball }

func (inPlace) Perturb(_ attacks.Classifier, x, _ *torch.Tensor) attacks.Result {
	x.CopyFrom(x.ZerosLike())
	return attacks.Result{Images: x}
}

func TestAnAttackCannotMoveItsOwnBudget(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		_, err := eval.Pass{Model: pixels, Attack: inPlace{attacks.Ball{Eps: 0.1}}}.Run(t.Context(), s, pairs)
		if err == nil || !strings.Contains(err.Error(), "past its budget") {
			t.Errorf("got %v", err)
		}
	})
}
