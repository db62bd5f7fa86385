package train_test

import (
	"encoding/json"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

func built(t *testing.T, spec models.Spec) models.Architecture {
	t.Helper()
	a, err := spec.Build(data.Shape{Channels: 3, Height: 32, Width: 32}, 10)
	testkit.OK(t, err)
	return a
}

func given(c train.Settings, key string) train.Settings {
	c.Given(key)
	return c
}

func TestAdamWDecaysAsPyTorchsUnlessToldNotTo(t *testing.T) {
	for _, c := range []struct {
		settings train.Settings
		want     float64
	}{
		{train.Settings{Optimizer: "AdamW"}, 0.01},
		{train.Settings{}, 0},
		{given(train.Settings{Optimizer: "adamw"}, "weight_decay"), 0},
		{given(train.Settings{Optimizer: "adamw", WeightDecay: 0.5}, "weight_decay"), 0.5},
	} {
		for range 2 { // A recipe is stored, and resolved again.
			resolved, err := c.settings.Resolve()
			testkit.OK(t, err)
			testkit.Near(t, "the decay", resolved.WeightDecay, c.want, 0)
			text, _ := json.Marshal(resolved)
			c.settings = train.Settings{}
			testkit.OK(t, json.Unmarshal(text, &c.settings))
		}
	}
	// The text of a job's recipe is part of its identity.
	stored, err := given(train.Settings{Optimizer: "adamw"}, "weight_decay").For(train.Job{})
	testkit.OK(t, err)
	if text, _ := json.Marshal(stored); string(text) != `{"epochs":100,"batch_size":128,"optimizer":"adamw","lr":0.001,"schedule":"constant"}` {
		t.Errorf("a job without decay stores %s", text)
	}
}

func TestOnlyDeepTightlyClippedNetworksWarmUp(t *testing.T) {
	fgm, inception := attacks.Settings{Name: "fgm", Eps: &attacks.Size{Value: 1}}, models.Spec{Arch: "inception"}
	for name, c := range map[string]struct {
		settings train.Settings
		spec     models.Spec
		attack   attacks.Settings
		beta     float64
		want     int
	}{
		"inception":   {train.Settings{}, inception, fgm, 1, 3},
		"a short run": {train.Settings{Epochs: 4}, inception, fgm, 1, 2},
		"given":       {train.Settings{EpsWarmup: 7}, inception, fgm, 1, 7},
		"given as 0":  {given(train.Settings{}, "eps_warmup"), inception, fgm, 1, 0},
		"loose":       {train.Settings{}, inception, fgm, 1.3, 0},
		"unclipped":   {train.Settings{}, inception, fgm, 0, 0},
		"clean":       {train.Settings{}, inception, attacks.Settings{}, 1, 0},
		"no biases":   {train.Settings{}, models.Spec{Arch: "inception", Bias: new(false)}, fgm, 1, 0},
		"shallow":     {train.Settings{}, models.Spec{Arch: "alexnet"}, fgm, 1, 0},
		"residual":    {train.Settings{}, models.Spec{Arch: "resnet18"}, fgm, 1, 0},
	} {
		ahead, err := c.settings.ResolveAhead(false)
		testkit.OK(t, err)
		network := func() (models.Architecture, error) { return built(t, c.spec), nil }
		got, err := ahead.For(train.Job{Attack: c.attack, Beta: c.beta, Network: network})
		if testkit.OK(t, err); got.EpsWarmup != c.want || got.Zero != (train.Zeros{}) {
			t.Errorf("%s: the recipe is %+v, want a warm-up of %d", name, got, c.want)
		}
	}
}

func forImages(t *testing.T, c train.Settings, n int) train.Settings {
	t.Helper()
	c, err := c.ResolveAhead(false)
	testkit.OK(t, err)
	c, err = c.For(train.Job{Images: func() (int, error) { return n, nil }})
	testkit.OK(t, err)
	return c
}

func TestOnlyAShortRampShrinksTheBatch(t *testing.T) {
	for _, c := range []struct{ epochs, batch, images, want int }{
		{0, 0, 60000, 256}, {10, 0, 60000, 256}, {0, 0, 2000, 32}, {5, 0, 2000, 4}, {1, 0, 10, 4}, {5, 256, 2000, 256},
	} {
		if got := forImages(t, train.Settings{Objective: "ibp", Epochs: c.epochs, BatchSize: c.batch}, c.images); got.BatchSize != c.want {
			t.Errorf("%+v: the batch size is %d", c, got.BatchSize)
		}
	}
	if got, err := forImages(t, given(train.Settings{Objective: "ibp"}, "eps_warmup"), 2000).Resolve(); err != nil || got.EpsWarmup != 0 {
		t.Errorf("a warm-up of 0 became %d: %v", got.EpsWarmup, err)
	}
}

func TestAShortCertifiedRunLearnsByDefault(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		a := models.Architecture{Input: []int{1, 8, 8}, Init: models.IBPInit, Layers: models.Sequence{
			graph.Flatten{}, graph.Linear{Name: "a", Out: 32, Bias: true}, graph.ReLU,
			graph.Linear{Name: "b", Out: 32, Bias: true}, graph.ReLU, graph.Linear{Name: "out", Out: 2, Bias: true},
		}}
		s.Seed(0)
		task := train.Task{
			Model: models.New(s, a, models.Normalization{}), Images: stripes(512, 1),
			Attack: attacks.Settings{Name: "pgd", Norm: attacks.Linf, Eps: &attacks.Size{Value: 0.05}},
		}
		for batch, learns := range map[int]bool{0: true, 256: false} {
			task.Settings = forImages(t, train.Settings{Objective: "ibp", Epochs: 4, BatchSize: batch}, 512)
			if r := run(t, s, task); (r.History[3].Accuracy > 0.8 && !r.Collapsed) != learns {
				t.Errorf("with the batch size %d the record is %+v", task.BatchSize, r.Record)
			}
		}
	})
}

func TestARelativeBetaLowersTheDefaultRate(t *testing.T) {
	for want, c := range map[float64]train.Settings{1e-5: {}, 1e-4: {Optimizer: "sgd"}, 0.01: {LR: 0.01}} {
		c, err := c.ResolveAhead(true)
		testkit.OK(t, err)
		c, err = c.For(train.Job{Beta: 80, Relative: true})
		testkit.OK(t, err)
		testkit.Near(t, "the rate", c.LR, want, 1e-12)
	}
}
