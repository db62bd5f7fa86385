package attacks

import (
	"slices"

	"github.com/advgap/advgap/torch"
)

func init() { Register(suiteDefinition("auto-fast", 1, fastMembers)) }

// A hope is how far an image's least margin may yet fall. A member that has one skips the images whose margins are
// larger, as in Liu et al., "Practical Evaluation of Adversarial Robustness via Adaptive Auto Attack". It compares an
// image's margins only with its own, so neither the scale of the logits nor the rest of the batch matters.
type hope struct {
	ofClean float64 // a share of the clean margin
	ofGain  float64 // plus a multiple of what the least margin has fallen by since the screening
}

// lost marks the images that have no hope. The zero value gives up on none.
func (h hope) lost(clean, screened, least *torch.Tensor) *torch.Tensor {
	if h == (hope{}) {
		return least.ZerosLike().To(torch.Bool)
	}
	return least.Gt(clean.Mul(h.ofClean).AddScaled(screened.Sub(least), h.ofGain))
}

// share guesses how many of the unbroken images have this hope.
func (h hope) share(c Settings) float64 {
	if h == (hope{}) || c.Exhaustive {
		return 1
	}
	return 0.2
}

// screening names the first members of auto-fast, which take every image.
const screening = "screening"

// fastMembers are those of auto-fast. Gradients come first, so that what Square breaks speaks of masked gradients.
var fastMembers = func() []member {
	run := func(name string, steps, targets int, h hope, d descent) member {
		return member{name: name, steps: steps, passes: gradientPasses, targets: targets, hope: h, attack: d.attack}
	}
	// Square leaves the dip in which the gradients ended, and a few small steps then find the bottom of the new one.
	queries := func(steps, done int, h hope) []member {
		m := squareMember
		m.steps, m.hope, m.attack = steps, h, squareSearch{together: true, done: done}.attack
		return []member{m, run("polish", 15, 0, h, descent{start: atWorst, step: 0.3})}
	}
	noise := map[Norm]float64{Linf: 1, L2: 3}
	return slices.Concat(
		[]member{
			run(screening, 10, 0, hope{}, descent{start: atRandom, step: 2}),
			run(screening, 4, targetClasses, hope{}, descent{start: atClean, step: 1.5}),
			run(screening, 20, 1, hope{}, descent{atRandom, 2, noise}),
			run(screening, 15, 0, hope{}, descent{start: atWorst, step: 1}),
			run("pgd-t", 25, 3, hope{0.35, 0}, descent{atRandom, 2, noise}),
			run("pgd-t", 30, 2, hope{0.3, 2}, descent{start: atStripes, step: 1}),
			run("pgd-t", 100, 1, hope{0.05, 2}, descent{atWorst, 2, noise}),
		},
		queries(64, 200, hope{}),
		queries(200, 500, hope{0.15, 5}),
		queries(300, 500, hope{0.05, 3}),
		queries(500, 1000, hope{0.015, 1.5}),
		queries(1000, 1500, hope{0.01, 0.75}),
	)
}()
