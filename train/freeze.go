package train

import (
	"slices"
	"strings"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/models"
)

// allButHead stands in Settings.Freeze for every layer but the last.
const allButHead = "all-but-head"

// FrozenIn returns the keys of a network's weights and statistics that the recipe leaves as they are.
func (c Settings) FrozenIn(a models.Architecture) (map[string]bool, error) {
	frozen, params := map[string]bool{}, a.Params()
	for _, module := range c.Freeze {
		name, inverse := module, names.Fold(module) == names.Fold(allButHead)
		if inverse {
			if name = a.Head(); name == "" {
				return nil, fault.Newf("`freeze` %s: %s does not end in a linear layer; name the modules", module, a.Name)
			}
		}
		within := func(p graph.Param) bool { return strings.HasPrefix(p.Key+".", name+".") }
		if !slices.ContainsFunc(params, within) {
			return nil, fault.Newf("`freeze`: %s has no module %q; give %s, or any of %s", a.Name, module, allButHead, names.Join(topModules(params)))
		}
		for _, p := range params {
			frozen[p.Key] = frozen[p.Key] || within(p) != inverse
		}
	}
	if !slices.ContainsFunc(params, func(p graph.Param) bool { return p.Trained && !frozen[p.Key] }) {
		return nil, fault.Newf("%s has no weight that is left to train; `freeze` fewer modules", a.Name)
	}
	return frozen, nil
}

func topModules(params []graph.Param) (modules []string) {
	for _, p := range params {
		if top, _, _ := strings.Cut(p.Key, "."); !slices.Contains(modules, top) {
			modules = append(modules, top)
		}
	}
	return modules
}
