// Package train fits a model to clean or adversarial images, with spectral
// clipping and early stopping, and resumes after an interruption. The loop
// is plain: objectives, regularisers and observers take part in it as hooks.
package train

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
)

// A Task is one training run. Only Model and Images are needed.
type Task struct {
	Settings
	Name       string        // of the progress bar and the warnings
	Model      *models.Model // the starting point, which is left as it is
	Images     *data.Images
	Validation *data.Images // scored under the attack after each epoch; nil skips that, and early stopping
	Watched    *data.Images // scored likewise if Validation is nil, but nothing is chosen by them
	Extra      *data.Images // generated or other images, mixed into each batch at Settings.ExtraShare

	Attack attacks.Settings // makes the training images, with the model in evaluation mode
	Units  attacks.Units    // only MeanNorm is read; the rest is the model's

	Beta       float64 // each layer's norm, with any batch norm folded in, is clipped at this; 0 or +Inf clips nothing
	ClipKernel bool    // clip the flattened kernel's norm, as PyTorch does, not the operator's
	Relative   bool    // Beta is a share of each layer's norm in Model
	NewHead    bool    // Model's last layer is untrained, so a relative Beta leaves it unclipped

	Posterior *Posterior // nil trains the weights themselves
	DataFree  *DataFree  // likewise

	Seed     int
	BFloat16 bool // train in bf16; validation stays in fp32

	// StateFile is where the whole state is saved after each epoch. If it
	// exists the run resumes from it, and ends as an unbroken run would. So
	// each task needs its own: only the tensors' shapes are checked.
	StateFile string
	// Verify, if set, is called before an epoch is saved. Its error ends the run, and that epoch is not kept.
	Verify func() error

	// Hooks take part in this run, after those that the settings name.
	Hooks []Hook

	// Measure, if set, is called after each epoch. Its values go into the history.
	Measure func(*models.Model) (map[string]float64, error)

	// Log, if set, is given the record so far once each epoch is saved.
	Log func(Record) error
}

// An Epoch is one line of a run's history. Loss and Accuracy are means over the
// epoch's batches as they were trained on, less any extra images. LR is its last step's.
type Epoch struct {
	Epoch              int                `json:"epoch"` // from 1
	LR                 float64            `json:"lr"`
	Loss               float64            `json:"loss"`
	Accuracy           float64            `json:"accuracy"`
	ValidationAccuracy *float64           `json:"validation_accuracy"`
	PGDAccuracy        *float64           `json:"pgd_accuracy,omitempty"` // of a few images, now and then, in one-step training
	Seconds            float64            `json:"seconds"`
	Measures           map[string]float64 `json:"measures,omitempty"`
}

// A Record is what happened in a run.
type Record struct {
	History     []Epoch       `json:"history"`
	Best        reg.EarlyStop `json:"best,omitzero"`
	CollapsedAt int           `json:"collapsed_at,omitempty"` // the epoch after which one-step training was found to have collapsed
	Warnings    []string      `json:"warnings,omitempty"`

	// These say that the finished run's last model, or its early-stopped one, gives every image one class. Its scores then mean nothing.
	Collapsed     bool `json:"collapsed,omitempty"`
	BestCollapsed bool `json:"best_collapsed,omitempty"`
}

// Result is a finished run. Its models hold the weights as used, after clipping,
// and last until the caller's scope ends.
type Result struct {
	Record
	Final        *models.Model
	EarlyStopped *models.Model     // at Record.Best; nil with no validation images
	Generator    attacks.Generator // of the attack game, at the last epoch
	LogRatio     *float64          // under DataFree, ln(Q(w)/P(w)) of the draw w that Final is made of
}

// trainer is a task under way.
type trainer struct {
	Task
	Record
	session   *torch.Session
	precision torch.DType
	mode      graph.Mode
	attack    attacks.Attack
	keys      []string // of the trained weights
	frozen    map[string]bool
	classes   int
	game      *game    // nil unless the attack is that
	drawing   *drawing // nil unless the run is data-free
	optimizer *optimizer
	hooks     []Hook
	best      models.Weights // at the best epoch, if there are validation images
	warmed    float64        // the share of the ε warm-up that is done
	constant  bool           // whether the last epoch gave every image one class

	resolvedAttack attacks.Settings
	link           *logit.Link // nil unless the model is an exported one
	clipping       *clipping   // nil if nothing is clipped
	budget         budgetCheck
	meter          meter
	finalWeights   models.Weights
	finalIsCurrent bool
}

// Run trains. The random numbers of an epoch depend on the seed and the epoch alone.
func (task Task) Run(ctx context.Context, s *torch.Session) (*Result, error) {
	t, err := newTrainer(s, task)
	if err != nil {
		return nil, err
	}
	if err := t.restore(); err != nil {
		return nil, err
	}
	if err := s.Scope(func() error { return t.loop(ctx) }); err != nil {
		return nil, err
	}
	result := &Result{Record: t.Record, Final: t.final(), Generator: t.Units.Generator}
	if result.Final.Samples = t.samples(); t.best != nil {
		result.EarlyStopped = t.Model.With(t.best)
	}
	t.drawing.finish(result)
	return result, nil
}

func newTrainer(s *torch.Session, task Task) (t *trainer, err error) {
	a := task.Model.Architecture
	task.Model = task.Model.With(nil)
	task.Model.Samples = nil // Those of an earlier training do not belong to this one.
	for _, images := range []*data.Images{task.Images, cmp.Or(task.Validation, task.Watched, task.Images), cmp.Or(task.Extra, task.Images)} {
		if err := eval.Fits(images, a.InputShape(), a.Classes()); err != nil {
			return nil, err
		}
	}
	task.Units.Std, task.Units.Classes = task.Model.Normalization.Std, a.Classes()
	t = &trainer{Task: task, session: s, precision: torch.Float32, mode: graph.Training, classes: a.Classes()}
	if task.BFloat16 {
		t.precision = torch.BFloat16
	}
	if t.Settings, err = task.Resolve(); err != nil {
		return nil, err
	}
	if err := task.ValidateWith(task.Attack); err != nil {
		return nil, err
	}
	if (task.Extra == nil) != (t.ExtraShare == 0) {
		return nil, fault.Newf("extra images and `extra_share` go together; give both or neither")
	}
	if t.frozen, err = t.FrozenIn(a); err != nil {
		return nil, err
	}
	if t.resolvedAttack, err = task.Attack.Resolve(); err != nil {
		return nil, err
	}
	if err := t.findLink(); err != nil {
		return nil, err
	}
	s.Seed(task.Seed, 0)
	if err := t.beginGame(); err != nil {
		return nil, err
	}
	if t.attack, err = task.Attack.Build(t.Units); err != nil {
		return nil, err
	}
	if err := checkInside(s, task.Model, t.attack); err != nil {
		return nil, err
	}
	if err := t.checkCertified(); err != nil {
		return nil, err
	}
	if p := t.Posterior; p != nil {
		if t.mode, t.EpsWarmup = graph.Evaluation, 0; !(p.Sigma > 0) || p.Images < 1 {
			return nil, fault.Newf("a posterior needs a sigma and a number of images above zero")
		}
	}
	if t.Relative { // New statistics would undo the start's flattening, and change the norms that β is a share of.
		t.mode = graph.Evaluation
	}
	if t.DataFree != nil && (t.Posterior != nil || t.Validation != nil || clips(t.Beta)) {
		return nil, fault.Newf("a data-free run gives the drawn weights, which another posterior, early stopping or clipping would change")
	}
	if !(task.Beta >= 0) {
		return nil, fault.Newf("beta %g is not above zero", task.Beta)
	}
	if err := t.checkClippable(); err != nil {
		return nil, err
	}
	t.Model = task.Model.With(clone(task.Model.Weights))
	hidden, head := map[int]bool{}, a.Head()+".weight"
	for _, p := range a.Params() {
		if p.Trained && !t.frozen[p.Key] {
			hidden[len(t.keys)] = p.FanIn > 0 && len(p.Shape) > 1 && p.Key != head
			t.keys = append(t.keys, p.Key)
		}
	}
	t.beginDrawing()
	t.optimizer = newOptimizer(t.Settings, pick(t.Model.Weights, t.keys))
	t.optimizer.hidden = hidden
	t.clipping, t.budget, t.finalWeights = t.newClipping(), newBudgetCheck(s), models.Weights{}
	for key := range t.Model.Weights {
		t.finalWeights[key] = s.Slot()
	}
	t.hooks, err = t.makeHooks()
	return t, err
}

func clone(weights models.Weights) models.Weights {
	cloned := models.Weights{}
	for key, w := range weights {
		cloned[key] = w.Session().Compute(func() *torch.Tensor { return w.Contiguous().Clone() })
	}
	return cloned
}

func (t *trainer) loop(ctx context.Context) error {
	each, err := t.batches(ctx)
	if err != nil {
		return err
	}
	t.startMeter(ctx)
	defer t.meter.bar.Finish()
	t.Warnings = slices.DeleteFunc(t.Warnings, func(w string) bool { return strings.HasPrefix(w, "the milestone") }) // The run may have grown longer.
	if i := slices.IndexFunc(t.Milestones, func(epoch int) bool { return epoch > t.Epochs }); i >= 0 {
		t.warn(ctx, fmt.Sprintf("the milestone %d lies past the last epoch, %d, so it never lowers the learning rate", t.Milestones[i], t.Epochs))
	}
	for !t.finished() {
		if err := t.session.Scope(func() error { return t.epoch(ctx, each) }); err != nil {
			return err
		}
		if err := t.save(); err != nil {
			return err
		}
		if t.Log != nil {
			if err := t.Log(t.Record); err != nil {
				return err
			}
		}
	}
	return t.judgeCollapse(ctx)
}

func (t *trainer) finished() bool {
	return len(t.History) > 0 && t.endsAfter(t.History[len(t.History)-1])
}

// endsAfter reports whether e is the last epoch. A low loss within the ε warm-up ends nothing.
func (t *trainer) endsAfter(e Epoch) bool {
	return e.Epoch >= t.Epochs || e.Loss < t.StopLoss && e.Epoch > t.EpsWarmup
}

// due reports whether e is the last epoch, or one in which the images trained on passed a multiple of every.
func (t *trainer) due(e Epoch, every int) bool {
	n := t.Images.Len()
	return e.Epoch*n/every > (e.Epoch-1)*n/every || t.endsAfter(e)
}

// warn shows a warning once, and keeps it in the record.
func (t *trainer) warn(ctx context.Context, warning string) {
	if !slices.Contains(t.Warnings, warning) {
		t.Warnings = append(t.Warnings, warning)
		if t.Name != "" {
			warning = t.Name + ": " + warning
		}
		progress.Printf(ctx, "warning: %s", warning)
	}
}
