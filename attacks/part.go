package attacks

import (
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/torch"
)

// A part makes a transfer attack of pgd, by changing its gradient. Parts combine.
type part struct {
	depth    int      // A part of less depth is applied nearer to the model.
	includes []string // other parts that it does the work of
	excludes []string // those that it does not combine with
	because  string   // and why not
	reach    float64  // its usual steps × step size, in units of ε; 0 leaves pgd's

	wrap   func(p probe, a pgd, clean *torch.Tensor) probe  // Its state lasts until the caller's scope ends.
	calls  func(c Settings, n int) int                      // how often n calls of it call p; nil means n
	locate func(o outline, c Settings) ([]graph.Tap, error) // finds its sites, if it works inside the network
}

// combine checks that several attacks go together, and leaves out those that others include.
func combine(named []Definition) ([]Definition, error) {
	if i := slices.IndexFunc(named, func(d Definition) bool { return d.part == nil }); i >= 0 {
		parts := slices.DeleteFunc(Definitions(), func(d Definition) bool { return d.part == nil })
		return nil, fault.Newf("%s does not combine with other attacks; only %s do, as in mi+di+ti", named[i].Name, names.Join(namesOf(parts)))
	}
	var included []string
	for _, d := range named {
		if i := slices.IndexFunc(named, func(other Definition) bool { return slices.Contains(d.part.excludes, other.Name) }); i >= 0 {
			return nil, fault.Newf("%s does not combine with %s, as %s", d.Name, named[i].Name, d.part.because)
		}
		included = append(included, d.part.includes...)
	}
	slices.SortStableFunc(named, func(a, b Definition) int { return a.rank - b.rank })
	return slices.DeleteFunc(named, func(d Definition) bool { return slices.Contains(included, d.Name) }), nil
}

// withIncluded returns the named definitions and all whose work they do, the nearest to the model first.
func withIncluded(named []Definition) []Definition {
	if named[0].part == nil {
		return named
	}
	all := slices.DeleteFunc(Definitions(), func(d Definition) bool {
		return !slices.ContainsFunc(named, func(own Definition) bool { return own.Name == d.Name || slices.Contains(own.part.includes, d.Name) })
	})
	if slices.ContainsFunc(all, func(d Definition) bool { return d.takes("copies") }) {
		all = append(all, averaging)
	}
	slices.SortStableFunc(all, func(a, b Definition) int { return a.part.depth - b.part.depth })
	return all
}

// reachOf is the usual steps × step size in units of ε. Of several parts the last decides, as with other defaults.
func reachOf(named []Definition) float64 {
	if last := named[len(named)-1].part; last != nil && last.reach > 0 {
		return last.reach
	}
	return 1.5
}
