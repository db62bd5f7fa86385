package eval_test

import (
	"fmt"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/pretrained"
	"github.com/advgap/advgap/torch"
)

// The counts to match are of the first test images, and were measured with PyTorch 2.13.

func firstImages(t *testing.T, path string, n int) *data.Images {
	set, err := data.Open(t.Context(), testkit.Data(t, path), data.Options{})
	testkit.OK(t, err)
	return set.Test.First(n)
}

func within(name string, norm attacks.Norm, eps float64) attacks.Settings {
	return attacks.Settings{Name: name, Norm: norm, Eps: &attacks.Size{Value: eps}}
}

func stepping(c attacks.Settings, steps int, size float64) attacks.Settings {
	c.Steps, c.StepSize = steps, &attacks.Size{Value: size}
	return c
}

func attacked(t *testing.T, s *torch.Session, f attacks.Classifier, c attacks.Settings, images *data.Images) *eval.Outcome {
	t.Helper()
	attack, err := c.Build(attacks.Units{})
	testkit.OK(t, err)
	s.Seed(0)
	out, err := eval.Pass{Model: f, Attack: attack, Keep: true}.Run(t.Context(), s, images)
	testkit.OK(t, err)
	return out
}

// mi and ni are torchattacks'.
func TestTransferMatchesPyTorch(t *testing.T) {
	testkit.Claim(t)
	images := firstImages(t, "data/cifar-10-sample.tar.gz", 1000)
	testkit.Run(t, func(s *torch.Session) {
		source, target := pretrained.Load(t, s, "resnet2b").Freeze(torch.Float32), pretrained.Load(t, s, "resnet20").Freeze(torch.Float32)
		clean := attacked(t, s, target, attacks.Settings{}, images)
		for _, want := range []struct {
			attack                    attacks.Settings
			robust, fooled, tolerance float64
		}{
			{within("fgm", attacks.Linf, 2.0/255), 553, 12, 3},
			{within("pgd", attacks.Linf, 2.0/255), 550, 12, 3},
			{within("pgd", attacks.Linf, 8.0/255), 202, 125, 3},
			{within("fgm", attacks.L2, 0.5), 306, 33, 3},
			{within("pgd", attacks.L2, 0.5), 256, 37, 3},
			{stepping(within("mi", attacks.Linf, 8.0/255), 10, 2.0/255), 203, 133, 5},
			{stepping(within("ni", attacks.Linf, 8.0/255), 10, 2.0/255), 303, 119, 5},
		} {
			out := attacked(t, s, source, want.attack, images)
			shown, fooled := attacked(t, s, target, attacks.Settings{}, out.Examples), 0
			for i := range images.Len() {
				if clean.IsCorrect(i) && !shown.IsCorrect(i) {
					fooled++
				}
			}
			t.Logf("%v: %d robust; the target has %d fooled and %d misclassified", want.attack, out.Correct(), fooled, images.Len()-shown.Correct())
			testkit.Near(t, "robust", float64(out.Correct()), want.robust, want.tolerance)
			testkit.Near(t, "fooled", float64(fooled), want.fooled, want.tolerance)
		}
	})
}

// The counts are of one run of TransferAttack. The tolerances are three deviations of a count over seeds, or more.
func TestTransferMatchesTransferAttack(t *testing.T) {
	testkit.Claim(t)
	images := firstImages(t, "data/cifar-10-sample.tar.gz", 300)
	testkit.Run(t, func(s *torch.Session) {
		source, target := pretrained.Load(t, s, "resnet2b").Freeze(torch.Float32), pretrained.Load(t, s, "resnet20").Freeze(torch.Float32)
		counts := []struct {
			name                                             string
			robust, robustTolerance, fooled, fooledTolerance float64
		}{
			{"admix", 96, 6, 40, 9}, {"ssm", 94, 3, 33, 6}, {"bsr", 162, 10, 26, 16}, {"pgn", 78, 3, 46, 6}, {"mef", 89, 3, 40, 4},
		}
		for _, want := range testkit.Sized(counts[:1], counts) {
			attack, err := within(want.name, attacks.Linf, 8.0/255).Build(attacks.Units{})
			testkit.OK(t, err)
			s.Seed(0)
			out, rates, err := eval.Pass{Model: source, Attack: attack, BatchSize: 100}.Transfer(t.Context(), s, images, target)
			testkit.OK(t, err)
			testkit.Near(t, want.name+": robust", float64(out.Correct()), want.robust, want.robustTolerance)
			testkit.Near(t, want.name+": fooled", float64(rates[0].Count), want.fooled, want.fooledTolerance)
		}
	})
}

func TestAdversariallyTrainedLeNetMatchesPyTorch(t *testing.T) {
	testkit.Slow(t)
	images := firstImages(t, "data/mnist", 1000)
	testkit.Run(t, func(s *torch.Session) {
		out := attacked(t, s, pretrained.Load(t, s, "lenet").Freeze(torch.Float32), stepping(within("pgd", attacks.Linf, 0.3), 40, 0.01), images)
		t.Logf("%d robust", out.Correct())
		testkit.Near(t, "robust", float64(out.Correct()), 920, 3)
	})
}

// The counts are those of fra31/auto-attack's standard version, with seed 0.
func TestAsStrongAsAutoAttack(t *testing.T) {
	testkit.Claim(t)
	images := firstImages(t, "data/cifar-10-sample.tar.gz", 250)
	for _, want := range []struct {
		name            string
		scale           float64 // of the logits
		linf, l2, slack int
	}{
		{"pgd", 1, 56, 72, 1},
		{"apgd-ce", 1, 47, 69, 3},
		{"apgd-t", 1, 46, 63, 3},
		{"fab-t", 1, 47, 64, 3},
		{"square", 1, 65, 109, 8},
		{"auto", 1, 46, 61, 1},
		{"auto", 1000, 46, 61, 2},
		{"auto-fast", 1, 46, 61, 1},
		{"auto-fast", 1000, 46, 61, 1},
	} {
		for ball, theirs := range map[attacks.Ball]int{{Norm: attacks.Linf, Eps: 8.0 / 255}: want.linf, {Norm: attacks.L2, Eps: 0.5}: want.l2} {
			name := fmt.Sprintf("%s/%s/x%g", want.name, ball.Norm, want.scale)
			if !testkit.Full() && name != "auto/linf/x1" && name != "apgd-t/l2/x1" && name != "auto-fast/l2/x1" {
				continue
			}
			t.Run(name, func(t *testing.T) {
				testkit.Run(t, func(s *torch.Session) {
					model := pretrained.Load(t, s, "resnet2b").Freeze(torch.Float32)
					f := func(x *torch.Tensor) *torch.Tensor { return model(x).Mul(want.scale) }
					out := attacked(t, s, f, within(want.name, ball.Norm, ball.Eps), images)
					t.Logf("%d are robust, against %d; stages %v", out.Correct(), theirs, out.Stages)
					if out.Correct() > theirs+want.slack {
						t.Errorf("more than %d too many are robust", want.slack)
					}
				})
			})
		}
	}
}
