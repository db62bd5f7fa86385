package experiments

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/experiments/internal/label"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

// A Comparison is several attacks on each of several sources, shown to the same targets.
type Comparison struct {
	Data     string   // the data set's name
	Targets  []string // their names
	Seed     int
	Rows     []*ComparisonRow // by source, and then by attack
	Warnings []string
}

// A ComparisonRow is one attack on one source.
type ComparisonRow struct {
	Source string   // its name
	From   []string // its models, which are attacked as one
	*Evaluated

	examples func(target, n int) ([]Example, error)
}

// Compare makes the evaluation with each source in place of its Model and Ensemble, and each attack in place of its own. With
// no Targets, the sources' models are the targets. Only the last row's examples are saved.
func (e Evaluation) Compare(ctx context.Context, device torch.Device, sources [][]string, all []attacks.Settings) (*Comparison, error) {
	crossed, err := e.crossed(sources, all)
	if err != nil {
		return nil, err
	}
	results, warnings, err := runEvaluations(ctx, device, crossed)
	if err != nil {
		return nil, err
	}
	c := newComparison(crossed)
	for i, out := range results {
		c.Rows[i].Evaluated = out
	}
	c.gather(warnings)
	return c, nil
}

// crossed lists the resolved evaluation of each source under each attack.
func (e Evaluation) crossed(sources [][]string, all []attacks.Settings) (crossed []Evaluation, err error) {
	if len(sources) == 0 || len(all) == 0 || slices.ContainsFunc(sources, func(models []string) bool { return len(models) == 0 }) {
		return nil, fault.Newf("a comparison needs one or more models, and one or more attacks")
	}
	if len(e.Targets) == 0 {
		e.Targets = slices.Concat(sources...)
	}
	save := e.Save
	for _, models := range sources {
		for _, e.Attack = range all {
			e.Model, e.Ensemble, e.Save = models[0], models[1:], ""
			if err := e.resolve(); err != nil {
				return nil, err
			}
			crossed = append(crossed, e)
		}
	}
	crossed[len(crossed)-1].Save = save
	return crossed, nil
}

// newComparison names the rows of some crossed evaluations.
func newComparison(crossed []Evaluation) *Comparison {
	first := crossed[0]
	paths := slices.Clone(first.Targets)
	for _, e := range crossed {
		paths = append(paths, e.sources()...)
	}
	names := ModelNames(paths)
	c := &Comparison{Data: Dataset{Name: first.Data}.resolve().Name, Targets: names[:len(first.Targets)], Seed: first.Seed}
	if strings.Trim(c.Data, ".") == "" { // A path such as . names no folder by itself.
		c.Data = filepath.Base(absolute(first.Data))
	}
	for _, e := range crossed {
		var members []string
		for _, path := range e.sources() {
			members = append(members, names[slices.Index(paths, path)])
		}
		c.Rows = append(c.Rows, &ComparisonRow{Source: strings.Join(members, " + "), From: e.sources()})
	}
	return c
}

// ModelNames gives the names by which tables call some model files: each one's short name, or as much
// of its path as tells it from others of that name.
func ModelNames(paths []string) (names []string) {
	for _, path := range paths {
		namesakes := slices.DeleteFunc(slices.Clone(paths), func(other string) bool {
			return modelName(other) != modelName(path) || absolute(other) == absolute(path)
		})
		if len(namesakes) == 0 {
			names = append(names, modelName(path))
		} else {
			names = append(names, label.Shorten(append(namesakes, path))[len(namesakes)])
		}
	}
	return names
}

// gather collects the warnings of the whole, and then those of each row under its name.
func (c *Comparison) gather(warnings []string) {
	for _, row := range c.Rows {
		for _, warning := range row.Warnings {
			if len(c.Rows) > 1 {
				warning = fmt.Sprintf("%s under %v: %s", row.Source, row.Attack, warning)
			}
			c.Warnings = append(c.Warnings, warning)
		}
	}
	c.Warnings = append(slices.Clone(warnings), c.Warnings...)
	for _, row := range c.Rows {
		row.Warnings = slices.Concat(warnings, row.Warnings)
	}
}

// Matrices returns a matrix for each attack.
func (c *Comparison) Matrices() (all []*Matrix) {
	for _, row := range c.Rows {
		i := slices.IndexFunc(all, func(m *Matrix) bool { return canonical(m.Attack) == canonical(row.Attack) })
		if i < 0 {
			i = len(all)
			all = append(all, &Matrix{N: row.N, Attack: row.Attack, Eps: row.Eps, Gradients: row.Gradients, Warnings: c.Warnings, Preprocessing: row.Preprocessing})
		}
		all[i].Rows = append(all[i].Rows, MatrixRow{row.From[0], row.Score, row.Targets})
	}
	return all
}
