package attacks

import "slices"

func init() { Register(suiteDefinition("auto-fast", 1, fastMembers())) }

// fastMembers returns those of auto-fast. Gradients come first, so that what Square breaks speaks of masked gradients.
func fastMembers() []member {
	descend := func(name string, steps, targets int, h hope, d descent) member {
		return member{name: name, steps: steps, passes: gradientPasses, targets: targets, hope: h, attack: d.attack}
	}
	// Square leaves the dip in which the gradients ended, and a few small steps then find the bottom of the new one.
	// What those break is Square's find, and the check for masked gradients must count it so.
	query := func(queries, done int, h hope) []member {
		m := squareSearch{together: true, done: done}.member(queries)
		m.hope = h
		return []member{m, descend(m.name, 15, 0, h, descent{start: atWorst, step: 0.3})}
	}
	slight, heavy := map[Norm]float64{Linf: 1, L2: 3}, map[Norm]float64{Linf: 2, L2: 6}
	near := descent{start: atRandom, step: 2, noise: slight}
	far := descent{start: atRandom, step: 2, noise: heavy, momentum: 0.7}
	boundary := fabMember // It roams outside the ball, past regions where the margin is flat.
	boundary.steps, boundary.targets, boundary.hope = 60, 2, hope{-0.15, 2}
	return slices.Concat(
		[]member{
			descend("screening", 10, 0, always, descent{start: atRandom, step: 2}),
			descend("screening", 4, targetClasses, always, descent{start: atClean, step: 1.5}),
			descend("screening", 20, 0, always, descent{start: atWorst, step: 1.5}),
		},
		anew(
			descend("pgd-t", 20, 1, always, near),
			descend("pgd-t", 25, 1, always, far),
			descend("pgd-t", 25, 3, hope{0.2, 3}, near),
			descend("pgd-t", 30, 2, hope{0.2, 2}, descent{start: atStripes, step: 1}),
			descend("pgd-t", 25, 5, hope{-0.1, 3}, far),
			descend("pgd-t", 100, 1, hope{0.05, 1}, descent{start: atWorst, step: 2, noise: slight}),
			boundary,
		),
		anew(query(64, 200, always)...),
		query(200, 500, hope{0.2, 5}),
		query(300, 500, hope{0.08, 3}),
		query(500, 1000, hope{0.02, 2}),
		query(1000, 1500, hope{-0.01, 1.25}),
	)
}
