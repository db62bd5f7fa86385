package attacks

import (
	"maps"
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

// An Intrusive attack may need the graph of the classifier that it is given, as sgm, ilpd and bpa do.
type Intrusive interface {
	Attack
	// Inside returns the attack with one more of the classifier's networks known to it. A nil network has no graph.
	Inside(network *graph.Compiled) (Attack, error)
}

// Inside shows an [Intrusive] attack a network that the classifier runs, and returns any other attack as it is.
// Call it once for each member of an ensemble.
func Inside(attack Attack, network *graph.Compiled) (Attack, error) {
	if intrusive, ok := attack.(Intrusive); ok {
		return intrusive.Inside(network)
	}
	return attack, nil
}

// Inside implements [Intrusive].
func (b budgeted) Inside(network *graph.Compiled) (_ Attack, err error) {
	b.Attack, err = Inside(b.Attack, network)
	return b, err
}

// A site is a place in a network where a part changes what passes. Its Change is yet to be set.
type site struct {
	graph.Tap
	network *graph.Compiled
}

// Inside implements [Intrusive].
func (a pgd) Inside(network *graph.Compiled) (Attack, error) {
	known := a.sites
	a.sites = map[string][]site{}
	maps.Copy(a.sites, known)
	for _, d := range a.parts {
		if d.part.locate == nil {
			continue
		}
		if network == nil || len(network.Graph.Nodes) == 2 { // One operator stands for all of a program whose batch is fixed.
			return nil, fault.Newf("the attack %s works inside the network, and this model does not list its layers; "+
				"give it as a file of torch.export with a dynamic batch, or import its state_dict", d.Name)
		}
		taps, err := d.part.locate(newOutline(network), a.settings)
		if err != nil {
			return nil, err
		}
		for _, tap := range taps {
			a.sites[d.Name] = append(slices.Clip(a.sites[d.Name]), site{tap, network})
		}
	}
	return a, nil
}

// tapping calls run, during which the value at each site is changed. It fails unless the classifier
// that run calls passes every site, since the attack would otherwise be a plainer one under its name.
func tapping(sites []site, change func(site int, value *torch.Tensor) *torch.Tensor, run func()) {
	passed, taps := make([]bool, len(sites)), map[*graph.Compiled][]graph.Tap{}
	for i, s := range sites {
		s.Change = func(value *torch.Tensor) *torch.Tensor {
			passed[i] = true
			return change(i, value)
		}
		taps[s.network] = append(taps[s.network], s.Tap)
	}
	for network, own := range taps {
		inner := run
		run = func() { network.Tapped(own, inner) }
	}
	if run(); len(sites) == 0 || slices.Contains(passed, false) {
		panic(&torch.Error{Op: "attack", Message: "it works inside the network; show it the classifier's own with attacks.Inside"})
	}
}

// tapped returns a probe during which the value at each site is changed.
func tapped(p probe, sites []site, change func(site int, value *torch.Tensor) *torch.Tensor) probe {
	return func(f Classifier, x *torch.Tensor) (gradient, logits *torch.Tensor) {
		tapping(sites, change, func() { gradient, logits = p(f, x) })
		return gradient, logits
	}
}
