package device_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/parity"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// Devices draw different random numbers, so these jobs draw none that matter: training takes one batch an epoch.
func TestTheDeviceMatchesTheCPU(t *testing.T) {
	on := device(t, torch.GPUOptions{})
	compare(t, "norms", torch.CPU, on, 1e-4, norms)
	compare(t, "pgd", torch.CPU, on, 0.05, perturbations(pgd("pgd", false)))
	compare(t, "mi+ti", torch.CPU, on, 0.05, perturbations(pgd("mi+ti", false)))
	t.Run("margin", func(t *testing.T) {
		task := train.Task{Settings: train.Settings{Objective: "margin"}, Attack: pgd("pgd", false)}
		agree(t, torch.CPU, on, 0.05, lipschitz, updates(task))
	})
	for _, optimizer := range []string{"sgd", "adam"} {
		compare(t, optimizer, torch.CPU, on, 0.05, updates(train.Task{Settings: train.Settings{Optimizer: optimizer}, Attack: pgd("pgd", false), Beta: 2}))
	}
}

func TestEveryAttackIsAsStrongAsOnTheCPU(t *testing.T) {
	on := device(t, torch.GPUOptions{})
	eachAttack(t, func(t *testing.T, c attacks.Settings) { agreeByChance(t, on, tiny, harm(c)) })
}

func TestCertificatesMatchTheCPUs(t *testing.T) {
	on := device(t, torch.GPUOptions{})
	proofs := func(c certify.Settings) job {
		return func(t *testing.T, s *torch.Session, m *models.Model) []float64 {
			c.Eps = &attacks.Size{Value: 0.01}
			proven, err := certify.Task{Settings: c, Model: m, Seed: int(s.RandInt(1000, 1).Item())}.Run(t.Context(), s, images())
			testkit.OK(t, err)
			return append(proven.Margins, proven.Radii...)
		}
	}
	for _, method := range []certify.Method{certify.IBP, certify.CROWN, certify.AlphaCROWN} {
		for _, norm := range []attacks.Norm{attacks.L2, attacks.Linf} {
			t.Run(string(method)+"/"+string(norm), func(t *testing.T) {
				agree(t, torch.CPU, on, 1e-6, tiny, proofs(certify.Settings{Method: method, Norm: norm}))
			})
		}
	}
	t.Run("smooth", func(t *testing.T) {
		agree(t, torch.CPU, on, 1e-5, lipschitz, proofs(certify.Settings{Method: certify.Lipschitz}))
		agreeByChance(t, on, tiny, proofs(certify.Settings{Method: certify.Smooth, Sigma: 0.25, Samples: 200}))
	})
}

func TestBranchAndBoundFindsTheCPUsRadii(t *testing.T) {
	small := func(_ *testing.T, s *torch.Session) *models.Model {
		return parity.Fill(s, models.Architecture{Input: []int{3, 32, 32}, Layers: models.Sequence{
			graph.Conv{Name: "first", Out: 2, Kernel: 16, Stride: 16}, graph.ReLU, graph.Flatten{},
			graph.Linear{Name: "hidden", Out: 6, Bias: true}, graph.ReLU, graph.Linear{Name: "last", Out: 3, Bias: true},
		}}, parity.Normalization)
	}
	agree(t, torch.CPU, device(t, torch.GPUOptions{}), 0.05, small, func(t *testing.T, s *torch.Session, m *models.Model) []float64 {
		c := certify.Settings{Method: certify.Complete, Norm: attacks.Linf, Radius: true, Timeout: 20}
		return testkit.Must(certify.Task{Settings: c, Model: m}.Run(t.Context(), s, images().First(1))).RadiusLow
	})
}

func TestSearchesSeldomWaitAndUseFewBatchSizes(t *testing.T) {
	if device(t, torch.GPUOptions{}) == torch.CPU {
		t.Skip("neither costs the CPU anything")
	}
	for _, c := range []attacks.Settings{
		{Name: "square", Norm: attacks.Linf, Eps: &attacks.Size{Value: 0.03}, Steps: 200},
		{Name: "square", Norm: attacks.L2, Eps: &attacks.Size{Value: 2}, Steps: 200},
		{Name: "fab-t", Norm: attacks.L2, Eps: &attacks.Size{Value: 0.5}},
		{Name: "auto-fast", Norm: attacks.Linf, Eps: &attacks.Size{Value: 0.01}},
		{Name: "spatial", Steps: 5},
	} {
		testkit.Run(t, func(s *torch.Session) {
			attack, err := c.Build(attacks.Units{})
			testkit.OK(t, err)
			f, x := tiny(t, s).Freeze(torch.Float32), s.Rand(50, 3, 32, 32)
			calls, sizes, before := 0, map[int]bool{}, s.Waits()
			attack.Perturb(func(x *torch.Tensor) *torch.Tensor { calls, sizes[x.Len()] = calls+1, true; return f(x) }, x, f(x).ArgMax(1))
			waits, seen := s.Waits()-before, slices.Sorted(maps.Keys(sizes))
			t.Logf("%s: %d waits in %d calls, on batches of %v", c.Name, waits, calls, seen)
			if waits > calls/10 || slices.ContainsFunc(seen, func(n int) bool { return n != 50 && n&(n-1) != 0 }) {
				t.Error("want a wait for ten calls at most, and batches of 50 or a power of two")
			}
		})
	}
}

func TestAStudyRuns(t *testing.T) {
	on := device(t, torch.GPUOptions{})
	study, err := experiments.LoadStudy("demo", "images={train: 40, validation: 20, report: 20}", "seeds=0",
		"substitutes={arch: mlp, hidden: 8}", "targets={arch: mlp, hidden: 8}", "training.epochs=2", "target_training.epochs=1", "bounds=true")
	testkit.OK(t, err)
	planned, err := run.New(t.Context(), plan.Study{Study: study}, t.TempDir(), "")
	testkit.OK(t, err)
	costs, err := planned.Estimate(t.Context(), on)
	testkit.OK(t, err)
	testkit.OK(t, planned.Execute(t.Context(), on))
	for _, job := range planned.Status() {
		if job.State != run.Done || !(costs[job.ID].Seconds > 0) {
			t.Errorf("%s is %s, and was to take %g s", job.Label, job.State, costs[job.ID].Seconds)
		}
	}
}
