package attacks

import (
	"math"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// build returns an attack with no units.
func build(t testkit.T, c Settings) Attack {
	t.Helper()
	attack, err := c.Build(Units{})
	testkit.OK(t, err)
	return attack
}

func within(name string, norm Norm, eps float64) Settings {
	return Settings{Name: name, Norm: norm, Eps: &Size{Value: eps}}
}

// brief cuts an attack's steps, for tests that do not ask for its strength.
func brief(t testkit.T, c Settings) Attack {
	t.Helper()
	if c.Name != "fgm" && c.Takes("steps") {
		c.Steps = 4
	}
	if c.IsQuery() && !c.Takes("steps") {
		c.Queries = 40
	}
	if c.Takes("neighbors") {
		c.Options = c.Options.With("neighbors", 2)
	}
	if c.Takes("scales") {
		c.Options = c.Options.With("scales", 2)
	}
	if c.Takes("copies") {
		c.Options = c.Options.With("copies", 2)
	}
	attack := build(t, c)
	if a, ok := attack.(auto); ok {
		a.settings.Steps = 4
		return a
	}
	return attack
}

// smoothNetwork returns a random classifier with one tanh layer.
func smoothNetwork(s *torch.Session, inputs, classes int) Classifier {
	const hidden = 12
	first, second := s.Randn(hidden, inputs).Mul(2/math.Sqrt(float64(inputs))), s.Randn(classes, hidden)
	return func(x *torch.Tensor) *torch.Tensor {
		return x.Flatten(1).Sub(0.5).Linear(first, nil).Tanh().Linear(second, nil)
	}
}

// problem returns a smooth network, images away from 0 and 1, and its labels for them.
func problem(s *torch.Session, n, classes int) (f Classifier, x, y *torch.Tensor) {
	f, x = smoothNetwork(s, 3*6*6, classes), s.Rand(n, 3, 6, 6).Mul(0.5).Add(0.25)
	return f, x, f(x).ArgMax(1)
}

// residualProblem returns a smooth network that every attack can work in, images away from 0 and 1, and its labels for them.
func residualProblem(t testkit.T, s *torch.Session, classes int, shape ...int) (f Classifier, network *graph.Compiled, x, y *torch.Tensor) {
	a := models.Architecture{Input: shape[1:], Layers: models.Sequence{
		graph.Conv{Name: "conv", Out: 3, Kernel: 1, Stride: 1}, graph.MaxPool{Kernel: 1},
		graph.Flatten{}, graph.Linear{Name: "first", Out: 12}, graph.Activation("tanh"),
		models.Sum{{graph.Linear{Name: "branch", Out: 12}, graph.Activation("tanh")}, {}}, graph.Linear{Name: "last", Out: classes, Bias: true},
	}}
	testkit.OK(t, a.Validate())
	m := models.New(s, a, models.Normalization{})
	m.Samples = []models.Weights{m.Weights}
	f, network = m.Open(torch.Float32)
	x = s.Rand(shape...).Mul(0.5).Add(0.25)
	return f, network, x, f(x).ArgMax(1)
}

func inside(t testkit.T, attack Attack, network *graph.Compiled) Attack {
	t.Helper()
	attack, err := Inside(attack, network)
	testkit.OK(t, err)
	return attack
}

func times(f Classifier, factor float64) Classifier {
	return func(x *torch.Tensor) *torch.Tensor { return f(x).Mul(factor) }
}

func count(condition *torch.Tensor) int { return int(condition.Sum().Item()) }

func standing(f Classifier, x, y *torch.Tensor) int { return count(f(x).ArgMax(1).Eq(y)) }

func same(t testkit.T, what string, got, want *torch.Tensor, tolerance float64) {
	t.Helper()
	testkit.AllNear(t, what, got, torch.Values[float64](want), tolerance)
}
