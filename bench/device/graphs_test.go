package device_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

func TestGraphsMatchEagerCalls(t *testing.T) {
	eager, graphs := device(t, torch.GPUOptions{Deterministic: true}), device(t, torch.GPUOptions{Deterministic: true, Graphs: true})
	for _, name := range []string{"pgd", "mi+di+ti"} {
		compare(t, name, eager, graphs, 1e-3, perturbations(pgd(name, true)))
	}
	eachAttack(t, func(t *testing.T, c attacks.Settings) {
		if c.IsSuite() {
			t.Skip("its members are tried, each with few steps")
		}
		c.Exhaustive = true // A search that drops no image can be recorded.
		agree(t, eager, graphs, 1e-3, tiny, perturbations(c))
	})
	recipe := train.Settings{BatchSize: 4, Augment: true, Schedule: "cosine"}
	compare(t, "clean training", eager, graphs, 1e-2, updates(train.Task{Settings: recipe}))
	compare(t, "clipped training", eager, graphs, 1e-2, updates(train.Task{Settings: recipe, Attack: pgd("pgd", true), Beta: 2}))
	compare(t, "bf16 training", eager, graphs, 0.05, updates(train.Task{Settings: recipe, Attack: pgd("pgd", true), BFloat16: true}))
}

func TestEveryWayToTrainGivesTheSameUnderGraphs(t *testing.T) {
	eager, graphs := device(t, torch.GPUOptions{Deterministic: true}), device(t, torch.GPUOptions{Deterministic: true, Graphs: true})
	tasks := map[string]train.Task{
		"warm-ups": {Settings: train.Settings{Optimizer: "adamw", WeightDecay: 0.1, LRWarmup: 1, EpsWarmup: 1}},
		"game":     {Attack: attacks.Settings{Name: "game", Eps: &attacks.Size{Value: 0.5}, Steps: 1}},
	}
	for _, o := range train.Objectives() {
		tasks[o.Name] = train.Task{Settings: train.Settings{Objective: o.Name}}
	}
	for _, regulariser := range train.Options() {
		tasks[regulariser.Key] = train.Task{Settings: train.Settings{Options: option.Values{}.With(regulariser.Key, 0.1)}}
	}
	for _, o := range train.Objectives() {
		for _, own := range o.Options { // It is an objective's setting, and no regulariser.
			delete(tasks, own.Key)
		}
	}
	tasks["lgv"] = train.Task{Settings: train.Settings{Options: option.Values{"lgv": 2.0}}}
	tasks["data-free"] = train.Task{Settings: train.Settings{Objective: "margin"}, DataFree: &train.DataFree{KLWeight: 1}}
	for name, task := range tasks {
		if task.BatchSize = 4; task.Attack.IsNone() {
			task.Attack = pgd("pgd", true)
		}
		model := tiny
		if task.Objective == "margin" {
			model = lipschitz
		}
		t.Run(name, func(t *testing.T) { agree(t, eager, graphs, 1e-3, model, updates(task)) })
	}
}

func TestMemoryIsFlatOverTwentyEpochsOfGraphs(t *testing.T) {
	on := device(t, torch.GPUOptions{Graphs: true})
	testkit.OK(t, torch.Run(on, func(s *torch.Session) error {
		var held []float64 // at the end of each epoch, while its graph lives
		task := train.Task{
			Settings: train.Settings{Epochs: 20, BatchSize: 4, Schedule: "cosine"},
			Model:    builtIn("resnet20")(t, s), Images: images(), Attack: pgd("pgd", true),
			Hooks: []train.Hook{{AfterEpoch: func(context.Context, *train.Epoch, func() *models.Model) error {
				held = append(held, s.Call("advgap::reserved_bytes", on)[0].Item()/(1<<20))
				return nil
			}}},
		}
		if _, err := task.Run(t.Context(), s); err != nil {
			return err
		}
		t.Logf("MiB after each epoch: %.0f", held)
		// The first epochs also hold what cuDNN took to time its kernels, which could hide a leak.
		if early, late := slices.Max(held[2:6]), slices.Max(held[6:]); len(held) != 20 || early == 0 || late > 1.1*early {
			t.Errorf("the device's memory went from %.0f MiB to %.0f", early, late)
		}
		return nil
	}))
}

func TestAnInterruptStopsReplays(t *testing.T) {
	testkit.OK(t, torch.Run(device(t, torch.GPUOptions{Graphs: true}), func(s *torch.Session) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		batches := 0
		pass := eval.Pass{Model: tiny(t, s).Freeze(torch.Float32), BatchSize: 2, Save: func(*data.Images) error {
			if batches++; batches == 5 {
				cancel()
			}
			return nil
		}}
		if _, err := pass.Run(ctx, s, images()); !errors.Is(err, context.Canceled) || batches != 5 {
			t.Errorf("got %v after %d batches, want an interruption after 5", err, batches)
		}
		return nil
	}))
}

// Assigning under a mask waits for the device inside the operator, where Session.Waits cannot see it.
func TestWorkThatCannotBeRecordedRunsEagerly(t *testing.T) {
	testkit.OK(t, torch.Run(device(t, torch.GPUOptions{Graphs: true}), func(s *torch.Session) error {
		calls := 0
		masked := torch.Repeat(s, func(in ...*torch.Tensor) *torch.Tensor {
			calls++
			return s.Call("index_put", in[0], []*torch.Tensor{in[0].Gt(2)}, s.Full(torch.Float32, 10, 1))[0].Sum()
		})
		for i, want := range []float64{0, 2, 4, 20, 20, 20} {
			testkit.Near(t, "the sum", masked(s.Full(torch.Float32, float64(i), 2)).Item(), want, 0)
		}
		testkit.Near(t, "the calls, with the one that failed", float64(calls), 7, 0)

		calls = 0
		later := torch.Repeat(s, func(in ...*torch.Tensor) *torch.Tensor { calls++; return in[0].Add(s.Rand(1)) })
		for i := range 6 {
			testkit.Near(t, "a later graph's sum", later(s.Full(torch.Float32, float64(i), 1)).Item(), float64(i)+0.5, 0.5)
		}
		testkit.Near(t, "the later graph's calls", float64(calls), 3, 0)
		return nil
	}))
}
