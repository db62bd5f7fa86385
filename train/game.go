package train

import (
	"maps"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

// A game is the generator's side of the adversarial example game: it climbs the loss that the run descends.
type game struct {
	generator attacks.Generator
	keys      []string
	steps     int
	optimizer *optimizer
	ball      attacks.Ball // of the step under way
}

// beginGame draws a generator, if the run's attack is the game.
func (t *trainer) beginGame() error {
	if t.resolvedAttack.Name != "game" {
		return nil
	}
	if t.PredictedLabels || t.Certified() {
		return fault.Newf("the attack game takes the true labels, and no objective of certified training")
	}
	a := t.Model.Architecture
	g := &game{generator: attacks.NewGenerator(t.session, a.Input, a.Classes()), steps: t.resolvedAttack.Steps}
	g.keys = slices.Sorted(maps.Keys(g.generator))
	g.optimizer = newOptimizer(Settings{Optimizer: "adam"}, pick(g.generator, g.keys))
	g.optimizer.beta1, g.optimizer.beta2 = 0.5, 0.99 // Bose et al.'s
	t.game, t.Units.Generator = g, g.generator
	return nil
}

// hook has the generator saved with the run. g may be nil.
func (g *game) hook() Hook {
	if g == nil {
		return Hook{}
	}
	state := maps.Clone(g.generator)
	g.optimizer.state(state)
	return Hook{Name: "generator", State: state}
}

// Perturb trains the generator on a batch, against the classifier as it stands, and returns its examples.
func (g game) Perturb(f attacks.Classifier, x, y *torch.Tensor) attacks.Result {
	const rate = 1e-3
	for range g.steps {
		x.Session().Do(func() {
			trained := maps.Clone(g.generator)
			variables := makeVariables(trained, g.keys)
			g.optimizer.step(torch.Grad(f(trained.Apply(g.ball, x, y)).CrossEntropy(y).Mean().Neg(), variables...), rate)
		})
	}
	return attacks.Result{Images: g.generator.Apply(g.ball, x, y)}
}

// within is the game as a step's attack.
func (g game) within(ball attacks.Ball) attacks.Attack {
	g.ball = ball
	return g
}
