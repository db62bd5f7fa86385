package jobs

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

func init() { register[*Bound]("bound", 4) }

// A Bound computes one model's bounds.
type Bound struct {
	bounds.Settings
	Model     inputs.ModelRef   `json:"model"`
	Targets   []inputs.ModelRef `json:"targets,omitempty"`
	Initial   *inputs.ModelRef  `json:"initial,omitempty"` // nil means the file that the model vouches for
	Train     inputs.Source     `json:"train"`
	Test      *inputs.Source    `json:"test"`
	Attack    attacks.Settings  `json:"attack"`
	Seed      int               `json:"seed"`
	BatchSize int               `json:"batch_size,omitempty"`
	NoBracket bool              `json:"no_bracket,omitempty"`
}

func (j *Bound) manifest() manifest {
	m := manifest{models: append([]inputs.ModelRef{j.Model}, j.Targets...), images: []inputs.Source{j.Train}, attack: &j.Attack, versions: j.Attack.Versions()}
	if j.Test != nil {
		m.images = append(m.images, *j.Test)
	}
	return m
}

func (j *Bound) check(ctx context.Context, w *Worker) error {
	if j.Model.File != "" {
		description, err := w.Describe(j.Model)
		if err := cmp.Or(err, fault.In(w.Files.Locate(j.Model.File), boundable(description))); err != nil {
			return err
		}
	}
	if _, _, err := w.checkAttack(ctx, j.Train, j.Attack, 0); err != nil {
		return err
	}
	return w.CheckLabels(ctx, j.Model, j.Train)
}

// boundable says why the theorems do not apply to a model, or returns nil.
func boundable(d checkpoint.Description) error {
	if err := d.Need(checkpoint.Graph, "a bound"); err != nil {
		return err
	}
	return bounds.Check(d.Architecture)
}

func (j *Bound) cost(c *Clock) Cost {
	s, test := subject{j.Model, j.Train}, cmp.Or(j.Test, &j.Train)
	perImage := c.forward(s)
	if !j.Attack.IsNone() {
		perImage += c.pass(s, j.Attack, torch.Float32)
	}
	norms := c.once(s, j.Settings, 1000, func(m inputs.Model, _ *inputs.Dataset) (float64, error) {
		task := bounds.Task{Settings: j.Settings, Model: m.Network, Train: c.sample(j.Train, 2), NoBracket: true}
		return c.seconds(func() error { _, err := task.Run(c.ctx, c.worker.Session); return err })
	})
	took := norms + float64(c.count(j.Train)+c.count(*test))*perImage
	if !j.NoBracket {
		took += j.accuracyBoundsTime(c, subject{j.Model, *test})
	}
	return Cost{took, bytesABound}
}

// accuracyBoundsTime is that of the lower and upper bounds on robust accuracy. A bisection takes about
// 20 steps on each of 500 images, and IBP and CROWN each try them at about two budgets.
func (j *Bound) accuracyBoundsTime(c *Clock, s subject) (took float64) {
	n := min(500, c.count(s.images))
	if j.Attack.Eps != nil {
		took = float64(n) * c.pass(s, attacks.Settings{Name: "pgd", Norm: j.Attack.Norm, Eps: j.Attack.Eps, Steps: 20}, torch.Float32)
	}
	took += float64(n) * j.Timeout * shareOfTimeout
	for _, method := range []certify.Method{certify.IBP, certify.CROWN} {
		took += c.once(s, []any{method, n}, float64(2*n*passesACertificate), func(m inputs.Model, _ *inputs.Dataset) (float64, error) {
			if certify.Check(m.Architecture) != nil || bounds.SweepTrials(method, m.Architecture) == 0 {
				return 0, nil //nolint:nilerr // The job leaves that method out.
			}
			trials := min(2*n, bounds.SweepTrials(method, m.Architecture))
			task := certify.Task{Settings: certify.Settings{Method: method, Eps: &attacks.Size{Value: 0.1}}, Model: m.Network}
			each, err := c.certificate(task, s.images, min(trials/50+1, 16))
			return each * float64(trials), err
		})
	}
	return took
}

func (j *Bound) run(ctx context.Context, w *Worker, _ *Job, _ string) (out Result, err error) {
	task := bounds.Task{Settings: j.Settings, Attack: j.Attack, Seed: j.Seed, BatchSize: j.BatchSize, NoBracket: j.NoBracket}
	trainedOn, known, err := w.TrainingImages(ctx, j.Model, j.Train)
	if err != nil {
		return out, err
	}
	var d *inputs.Dataset
	if d, task.Train, err = w.Images(ctx, trainedOn); err != nil {
		return out, err
	}
	var notes []bounds.Note
	if task.OnTest = j.Test == nil && trainedOn.Part == inputs.TestPart; !known && !task.OnTest {
		notes = append(notes, bounds.Note{Kind: bounds.AssumptionNote, Text: "For this model, " + d.NoGap() + "."})
	}
	if err := d.MeasureFor(ctx, j.Attack); err != nil {
		return out, err
	}
	if j.Test != nil && known {
		if _, task.Test, err = w.Images(ctx, *j.Test); err != nil {
			return out, err
		}
	}
	own, err := w.Model(ctx, j.Model, d)
	if err != nil {
		return out, err
	}
	if task.Initial, err = j.initial(w, own); err != nil {
		return out, err
	}
	for _, ref := range j.Targets {
		switch target, err := w.Model(ctx, ref, d); {
		case err != nil:
			return out, err
		case boundable(target.Description) != nil: // A study's targets are there for transfer first.
			text := fmt.Sprintf("R_V leaves out the target %s, as %v.", inputs.ModelName(target.Path), boundable(target.Description))
			notes = append(notes, bounds.Note{Kind: bounds.UndefinedNote, Text: text})
		default:
			task.Targets = append(task.Targets, target.Network)
		}
	}
	task.Model, task.Units = own.Network, d.Units(nil)
	out = Result{Images: task.Train.Len(), Eps: pixels(j.Attack, task.Units), Precision: FP32, Preprocessing: d.Preprocessing}
	if out.Bounds, err = task.Run(ctx, w.Session); fault.Is(err) {
		return out, fault.In(own.Path, err)
	} else if err == nil {
		out.Bounds.Notes = append(out.Bounds.Notes, notes...)
	}
	return out, err
}

// initial returns the model as it was before training, or nil. A file beside the
// model counts only if the model holds its digest, as it may be another run's.
func (j *Bound) initial(w *Worker, own inputs.Model) (*models.Model, error) {
	if j.Initial != nil {
		m, err := w.Open(*j.Initial, own.Input)
		if err == nil && !slices.EqualFunc(m.Architecture.Params(), own.Architecture.Params(), sameTensor) {
			err = fault.Newf("%s is not the network of %s, so it cannot be that model before training", m.Path, own.Path)
		}
		return m.Network, err
	}
	made, err := w.Provenance(j.Model)
	beside := filepath.Join(filepath.Dir(own.Path), InitialFile)
	if found, unreadable := atomicfile.Digest(beside); unreadable != nil || found != made.InitialDigest { // Most models have no such file.
		return nil, err
	}
	return checkpoint.Load(w.Session, beside)
}

func sameTensor(a, b graph.Param) bool { return a.Key == b.Key && slices.Equal(a.Shape, b.Shape) }
