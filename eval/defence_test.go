package eval_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// line classifies an image as 0 where its mean is over ½. Its images' margins are evenly spaced from 0 to 0.2.
func line(n int) (attacks.Classifier, *data.Images) {
	images := &data.Images{Shape: data.Shape{Channels: 1, Height: 4, Width: 4}, Labels: make([]int, n)}
	for i := range n {
		images.Floats = append(images.Floats, slices.Repeat([]float32{0.5 + 0.2*(float32(i)+0.5)/float32(n)}, 16)...)
	}
	return func(x *torch.Tensor) *torch.Tensor { return x.Mean(1, 2, 3).Sub(0.5).Mul(20).Unsqueeze(1).Pad(0, 1) }, images
}

func TestARandomModelIsScoredByItsMeanOverDraws(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		const n, sigma, eps = 400, 0.1, 0.05
		f, images := line(n)
		noisy := func(x *torch.Tensor) *torch.Tensor { return f(x.AddScaled(s.Randn(x.Len(), 1, 1, 1), sigma)) }
		attack, err := attacks.Settings{Name: "apgd-ce", Norm: attacks.Linf, Eps: &attacks.Size{Value: eps},
			Steps: 3}.Build(attacks.Units{})
		testkit.OK(t, err)
		out, err := eval.Pass{Model: noisy, Attack: attack, Defence: attacks.Defence{Draws: 100}}.Run(t.Context(), s,
			images)
		testkit.OK(t, err)
		want := 0.0
		for i := range n {
			want += distuv.UnitNormal.CDF((float64(images.Floats[16*i])-0.5-eps)/sigma) / n
		}
		testkit.Near(t, "the robust accuracy", out.Accuracy(), want, 0.015)
	})
}

func TestTheWorstCaseIsTakenImageByImage(t *testing.T) {
	labels := []int{0, 0, 0, 0}
	a, b := &eval.Outcome{Labels: labels, Predictions: []int{1, 0, 0, 1}}, &eval.Outcome{Labels: labels,
		Predictions: []int{0, 1, 0, 1}}
	testkit.Near(t, "of a fixed model", eval.WorstCase(a, b), 1, 0)

	// Five attacks leave each image correct at half of the draws. The least of their means would be about 0.4.
	random, outcomes := rand.New(rand.NewPCG(1, 2)), make([]*eval.Outcome, 5)
	for i := range outcomes {
		outcomes[i] = &eval.Outcome{Labels: make([]int, 1000)}
		for range 1000 {
			outcomes[i].Draws = append(outcomes[i].Draws, int64(random.Uint32()))
		}
	}
	testkit.Near(t, "of a random one", eval.WorstCase(outcomes...), 500, 10)
}

func TestEachCheckFindsItsOwnKindOfMasking(t *testing.T) {
	f, images := line(64)
	for name, c := range map[string]struct {
		model  attacks.Classifier
		failed []string
	}{
		"plain":  {f, nil},
		"kinked": {func(x *torch.Tensor) *torch.Tensor { return f(x.Sub(0.58).ReLU().Mul(3).Add(x)) }, nil},
		"rounded": {func(x *torch.Tensor) *torch.Tensor { return f(x.Mul(64).Round().Div(64)) },
			[]string{"unbounded", "black-box", "explain"}},
		"branching": {func(x *torch.Tensor) *torch.Tensor {
			return f(x.AddScaled(x.Mean(1, 2, 3).Lt(0.62).To(torch.Float32).Reshape(-1, 1, 1, 1), 0.1))
		}, []string{"explain"}},
	} {
		testkit.Run(t, func(s *torch.Session) {
			settings, err := attacks.Settings{Name: "pgd", Norm: attacks.Linf, Eps: &attacks.Size{Value: 0.1}}.Resolve()
			attack, unbuilt := settings.Build(attacks.Units{})
			pass := eval.Pass{Model: c.model, Attack: attack}
			out, failed := pass.Run(t.Context(), s, images)
			testkit.OK(t, errors.Join(err, unbuilt, failed))
			checks, err := eval.Checker{Pass: pass, Settings: settings}.Run(t.Context(), s, images, out)
			if testkit.OK(t, err); len(checks) != 4 {
				t.Fatalf("%s: %+v", name, checks)
			}
			for _, check := range checks {
				if fails := slices.ContainsFunc(c.failed,
					func(word string) bool { return strings.Contains(check.Name, word) }); fails == check.Passed {
					t.Errorf("%s: %+v", name, check)
				}
			}
		})
	}
}

// The model is wrong on all the images of a call, or on none.
func TestTheIntervalHoldsWhereABatchSharesItsDraw(t *testing.T) {
	f, images := line(256)
	misses := 0
	for seed := range 40 {
		testkit.Run(t, func(s *torch.Session) {
			s.Seed(seed)
			either := func(x *torch.Tensor) *torch.Tensor { return f(x).Mul(s.Rand(1).Sub(0.3)) }
			out, err := eval.Pass{Model: either, Raw: true, BatchSize: 256, Defence: attacks.Defence{Draws: 1}}.Run(t.Context(), s, images)
			testkit.OK(t, err)
			if interval := eval.Wilson(out.MeanCorrect(), 256); interval[0] > 0.7 || interval[1] < 0.7 {
				misses++
			}
		})
	}
	if misses > 2 {
		t.Errorf("%d of 40 intervals miss the accuracy", misses)
	}
}
