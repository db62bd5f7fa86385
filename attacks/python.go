package attacks

import (
	"cmp"
	"path/filepath"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/plugin"
	"github.com/advgap/advgap/torch"
)

// pythonAttack defines the attack FILE.py:NAME. Its code runs only once the attack is built.
func pythonAttack(ref string) Definition {
	return Definition{Name: ref, Takes: []string{"eps"}, l1: true, need: needsLabels,
		passes: func(Settings) float64 { return gradientPasses * pgdSteps }, // a guess
		New: func(s Setup) (_ Attack, err error) {
			path := ref
			if s.Units.Locate != nil {
				if path, err = s.Units.Locate(ref); err != nil {
					return nil, err
				}
			}
			object, err := plugin.Open(path)
			return python{s.Ball, object}, fault.In(path, err)
		}}
}

// python is a user's function. Its budget is checked as it returns, so that the error names it.
type python struct {
	Ball
	object *plugin.Object
}

func (a python) Perturb(f Classifier, x, y *torch.Tensor) Result {
	examples, gradients := a.object.Attack(f, x, y, a.Eps, string(a.Norm))
	if err := CheckBudget(a, x, examples); err != nil {
		torch.Check(a.object.Ref, fault.Newf("%w; it must keep each image within eps of the clean one in the norm %s, and within [0,1]", err, a.Norm))
	}
	return Result{Images: examples, Gradients: gradients}
}

// Label is the attack's name in a table: of FILE.py:NAME the function's, unless an attack of advgap has that name.
func (c Settings) Label() string {
	file, name, isPython := plugin.Split(c.Name)
	if !isPython {
		return cmp.Or(c.Name, none)
	} else if _, err := definitions.Find(name); err == nil {
		return filepath.Base(file) + ":" + name
	}
	return name
}
