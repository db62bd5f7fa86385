package train_test

import (
	"errors"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

func certifiedTask(s *torch.Session) train.Task {
	task := smallTask(s)
	task.Objective, task.Beta, task.Augment = "ibp", 0, false
	task.Attack = attacks.Settings{Name: "pgd", Norm: attacks.Linf, Eps: &attacks.Size{Value: 0.03}, Steps: 1}
	return task
}

func TestCertifiedTrainingHasShisRecipe(t *testing.T) {
	c, err := train.Settings{Objective: "IBP"}.Resolve()
	testkit.OK(t, err)
	if c.Epochs != 70 || c.BatchSize != 256 || c.LR != 5e-4 || c.EpsWarmup != 20 || c.Decay != 0.2 || !slices.Equal(c.Milestones, []int{50, 60}) {
		t.Errorf("the recipe is %+v", c)
	}
	testkit.Run(t, func(s *torch.Session) {
		a := models.Architecture{Input: []int{1, 20, 20}, Init: models.IBPInit, Layers: models.Sequence{graph.Flatten{}, graph.Linear{Name: "fc", Out: 100}}}
		weight := models.New(s, a, models.Normalization{}).Weights["fc.weight"]
		testkit.Near(t, "the standard deviation", weight.Square().Mean().Sqrt().Item()*400, math.Sqrt(2*math.Pi), 0.03)
		testkit.Near(t, "what a layer does to a radius", weight.Abs().Sum(1).Mean().Item(), 2, 0.03)
	})
}

func TestCertifiedTrainingMakesMoreCertifiable(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := certifiedTask(s)
		task.Epochs, task.Images, task.Attack.Eps.Value = 20, stripes(256, 1), 0.07
		certified := func() float64 {
			settings := certify.Settings{Method: certify.IBP, Norm: attacks.Linf, Eps: task.Attack.Eps}
			out, err := certify.Task{Settings: settings, Model: run(t, s, task).Final}.Run(t.Context(), s, stripes(200, 3))
			testkit.OK(t, err)
			return out.CertifiedAccuracy
		}
		with := certified()
		task.Objective = ""
		if without := certified(); with < 0.8 || with < without+0.1 {
			t.Errorf("%g are certified, and %g after adversarial training", with, without)
		}
	})
}

func TestCertifiedAndNoisyRunsCarryOnWithTheSameBits(t *testing.T) {
	for name, change := range map[string]func(*train.Task){
		"ibp":       func(*train.Task) {},
		"mtl-ibp":   func(task *train.Task) { task.Objective = "mtl-ibp" },
		"noise":     func(task *train.Task) { task.Objective, task.Options = "", task.Options.With("noise", 0.25) },
		"posterior": func(task *train.Task) { task.Posterior = &train.Posterior{Sigma: 0.05, Images: 100} },
	} {
		testkit.Run(t, func(s *torch.Session) {
			task := certifiedTask(s)
			change(&task)
			unbroken, stop := run(t, s, task), errors.New("stop")
			task.StateFile, task.Log = filepath.Join(t.TempDir(), "state"), func(train.Record) error { return stop }
			if _, err := task.Run(t.Context(), s); !errors.Is(err, stop) {
				t.Fatal(err)
			}
			if task.Log = nil; !sameBits(run(t, s, task).Final, unbroken.Final) {
				t.Errorf("%s: the resumed run differs", name)
			}
		})
	}
}

func TestNoiseHasItsDeviationInPixels(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := certifiedTask(s)
		clear(task.Images.Pixels)
		task.Objective, task.Attack, task.Epochs, task.BatchSize, task.Options = "", attacks.Settings{}, 1, 65, task.Options.With("noise", 0.25)
		deviation := 0.0
		task.Hooks = []train.Hook{{Batch: func(b *train.Batch) { deviation = b.Attacked.Square().Mean().Sqrt().Item() }}}
		run(t, s, task)
		testkit.Near(t, "the standard deviation", deviation, 0.25, 0.01)
	})
}

func TestAPosteriorKeepsItsStatisticsAndPaysForMoving(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := certifiedTask(s)
		task.LR, task.Epochs = 0.002, 10
		moved := func(images int) float64 {
			task.Posterior = &train.Posterior{Sigma: 0.01, Images: images}
			final := run(t, s, task).Final
			testkit.AllNear(t, "the running mean", final.Weights["bn.running_mean"], torch.Values[float64](task.Model.Weights["bn.running_mean"]), 0)
			return final.Weights["hidden.weight"].Sub(task.Model.Weights["hidden.weight"]).Norm(2).Item()
		}
		if few, many := moved(10), moved(1e9); few > many/5 {
			t.Errorf("the mean moves by %g for a bound on 10 images, and by %g for one on 10⁹", few, many)
		}
	})
}

func TestCertifiedTrainingRefusesWhatItCannotBound(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		for cause, change := range map[string]func(*train.Task){
			"fp32":   func(task *train.Task) { task.BFloat16 = true },
			"budget": func(task *train.Task) { task.Attack = attacks.Settings{} },
			"silu":   func(task *train.Task) { task.Model.Architecture.Layers[1] = graph.Activation("silu") },
		} {
			task := certifiedTask(s)
			change(&task)
			_, err := task.Run(t.Context(), s)
			testkit.Refused(t, err, cause)
		}
	})
}

func TestMTLIBPLiesBetweenAdversarialAndCertifiedTraining(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		loss := func(objective string, share any) (first float64) {
			task := certifiedTask(s)
			task.Objective, task.Options, task.Epochs, task.BatchSize = objective, task.Options.With("ibp_share", share), 1, task.Images.Len()
			task.Model.Architecture.Layers[6] = graph.Dropout{} // Each pass would draw its own mask.
			task.Zero.EpsWarmup, task.Log = true, func(r train.Record) error { first = r.History[0].Loss; return nil }
			run(t, s, task)
			return first
		}
		certified, attacked := loss("ibp", nil), loss("", nil)
		if certified < 1.05*attacked {
			t.Fatalf("IBP's loss is %g, and that under attack %g", certified, attacked)
		}
		testkit.Near(t, "the loss", loss("mtl-ibp", 0.3), 0.3*certified+0.7*attacked, 1e-4*certified)
		_, err := train.Settings{Objective: "mtl-ibp", Options: option.Values{"ibp_share": 1.5}}.Resolve()
		testkit.Refused(t, err, "above 1")
	})
}

// IBP runs libtorch's batch norm, and the attacked pass runs advgap's own, on the same running statistics.
func TestMTLIBPTrainsAConvWithABatchNorm(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := normedTask(s)
		task.Objective, task.Attack, task.Beta = "mtl-ibp", certifiedTask(s).Attack, 0
		if history := run(t, s, task).History; history[2].Accuracy < 0.9 {
			t.Errorf("the history is %+v", history)
		}
	})
}
