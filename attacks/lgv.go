package attacks

import (
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

func init() {
	Register(Definition{
		Name: "lgv", rank: -83, Takes: pgdKeys("exhaustive"), Defaults: Settings{Steps: pgdSteps},
		part: &part{depth: 8, locate: sampledWeights, wrap: func(p probe, a pgd, clean *torch.Tensor) probe {
			return sampling(p, a.sites["lgv"], int(clean.Session().RandInt(1<<30, 1).Item()))
		}},
	})
}

// sampling is lgv: each gradient is taken with the next of the sets of weights that training kept, from a random first one.
func sampling(p probe, sites []site, turn int) probe {
	p = tapped(p, sites, func(_ int, x *torch.Tensor) *torch.Tensor { return x })
	return func(f Classifier, x *torch.Tensor) (_, _ *torch.Tensor) {
		var gradient *torch.Tensor
		run := func() { gradient, _ = p(f, x) }
		for _, s := range sites {
			inner := run
			run = func() { s.network.Sampled(turn%len(s.network.Samples), inner) }
		}
		run()
		turn++
		return gradient, nil
	}
}

// sampledWeights gives a network one site, which shows that the classifier does run it.
func sampledWeights(o outline, _ Settings) ([]graph.Tap, error) {
	if o.samples == 0 {
		return nil, fault.Newf("the attack lgv needs several sets of weights, and the model has one; " +
			"train it further with the training setting lgv, such as 10, and without early stopping")
	}
	return []graph.Tap{{Node: o.nodes[0]}}, nil
}
