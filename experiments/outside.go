package experiments

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

// ScoredExamples is how examples that any program made fare on some targets.
type ScoredExamples struct {
	N       int           `json:"n"`
	Linf    float64       `json:"linf"` // the largest perturbation in each norm, in pixel units
	L2      float64       `json:"l2"`
	Targets []TargetScore `json:"targets"`

	Norm       attacks.Norm `json:"norm,omitempty"`
	Eps        *float64     `json:"eps"`                  // that they were checked against, in pixel units
	OverBudget []string     `json:"over_budget,omitzero"` // their files' names, or their positions from 0

	Preprocessing data.Preprocessing `json:"preprocessing,omitzero"` // that the clean images got
	Warnings      []string           `json:"warnings,omitempty"`
}

// ScoreExamples shows the examples in a folder, an .npz or an .npy file to the Targets, and measures them against the clean
// images: those of Data, or else the file's own. Of Attack it takes the budget, and the target class "data".
func (e Evaluation) ScoreExamples(ctx context.Context, device torch.Device, path string) (out *ScoredExamples, err error) {
	if len(e.Targets) == 0 {
		return nil, fault.Newf("there is no target to show the examples to")
	}
	if e.Precision, err = e.Precision.resolve(); err != nil {
		return nil, err
	}
	budget, err := resolveAttack(attacks.Settings{Name: "fgm", Norm: e.Attack.Norm, Eps: cmp.Or(e.Attack.Eps, &attacks.Size{}), TargetClass: e.Attack.TargetClass})
	if err != nil {
		return nil, err
	} else if budget.TargetClass != "" && budget.TargetClass != attacks.DataTarget {
		return nil, fault.Newf("the aims of finished examples can only come from the data's table; give `target_class` data, or leave it out")
	}
	err = withWorker(device, engine.Store{}, nil, func(w *worker) error {
		w.quiet = true
		if err := w.keepOpen(e.Reading, e.Targets...); err != nil {
			return err
		}
		if _, err := w.path(path, dataInput); err != nil {
			return err
		}
		p, err := e.pairUp(ctx, w, path)
		if err == nil {
			err = cmp.Or(p.data.checkTargets(p.clean, budget, math.MaxInt), p.data.measureFor(ctx, budget))
		}
		if err != nil {
			return err
		}
		out = &ScoredExamples{N: p.clean.Len(), Preprocessing: p.data.Preprocessing}
		if e.Attack.Eps != nil {
			eps, err := budget.Eps.Pixels(p.data.units(nil))
			if out.Norm, out.Eps, out.OverBudget = budget.Norm, &eps, []string{}; err != nil {
				return err
			}
		}
		if p.attacked, err = out.measure(ctx, p); err != nil {
			return err
		}
		if err := w.checkSharedNormalization(ctx, e.Reading, e.Targets, p.data, p.clean); err != nil {
			return err
		}
		for _, target := range e.Targets {
			if err := w.session.Scope(func() error { return w.checkModel(ctx, e.shown(target), p.data, p.clean) }); err != nil {
				return err
			}
		}
		if err := w.warnOfTrainingImages(ctx, e.Targets, p.clean); err != nil {
			return err
		}
		v := evaluator{Evaluation: e, worker: w, data: p.data, images: p.clean, clean: map[shown]*eval.Outcome{}}
		targets, err := v.showTargets(ctx, p.attacked)
		if err != nil {
			return err
		}
		var aims []int
		if budget.TargetClass != "" {
			aims = p.clean.Targets
		}
		out.Targets, out.Warnings = scoreTargets(e.Targets, targets, nil, aims), slices.Concat(p.data.Warnings, w.warnings, out.Warnings)
		return nil
	})
	return out, err
}

var orders = map[attacks.Norm]float64{attacks.L1: 1, attacks.L2: 2, attacks.Linf: math.Inf(1)}

// measure finds the largest perturbations. It returns the examples, with its clean image in place of each that is over the budget.
func (out *ScoredExamples) measure(ctx context.Context, p pairing) (*data.Images, error) {
	const rounding = 1e-7 // of one value in float32
	changed, far, over := 0, 0, map[int]bool{}
	for i := range p.clean.Len() {
		delta, err := p.perturbation(i)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
		linf, l2 := floats.Norm(delta, math.Inf(1)), floats.Norm(delta, 2)
		if out.Linf, out.L2 = max(out.Linf, linf), max(out.L2, l2); linf > 0 {
			changed++
		}
		if isFar(delta) {
			far++
		}
		if order := orders[out.Norm]; out.Eps != nil && floats.Norm(delta, order) > *out.Eps*(1+1e-5)+rounding*math.Pow(float64(len(delta)), 1/order) {
			out.OverBudget, over[i] = append(out.OverBudget, p.name(i)), true
		}
	}
	if n := len(out.OverBudget); n > 0 {
		listed := out.OverBudget
		if n > 10 {
			listed = append(slices.Clone(listed[:8]), fmt.Sprint(n-8, " more"))
		}
		out.Warnings = append(out.Warnings, fmt.Sprintf("%d of %d examples are over the budget, and count as failed attacks: %s", n, out.N, names.Join(listed)))
	}
	if far > 0 {
		out.Warnings = append(out.Warnings, fmt.Sprintf("%s differ from their clean images as much as other pictures would; "+
			"check that they were made of this data, in its order and with its size", number.Counted(far, "example")))
	}
	if changed == 0 {
		out.Warnings = append(out.Warnings, "every example is its clean image")
	}
	return data.Stream(p.attacked, true, func(i int) ([]uint8, []float32, error) {
		from := p.attacked
		if over[i] {
			from = p.clean
		}
		floats, err := from.At(i)
		return nil, floats, err
	}), nil
}
