package experiments

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// A modelRef names an outside model file, or the model that a job trains.
type modelRef struct {
	File      string `json:"file,omitempty"` // a key of the plan's files
	Job       string `json:"job,omitempty"`
	EarlyStop bool   `json:"early_stop,omitempty"`
}

func (w *worker) modelPath(ref modelRef) (string, error) {
	if ref.Job == "" {
		return w.path(ref.File, modelDigest)
	}
	return ref.in(w.store), nil
}

// in is the path of a job's model.
func (ref modelRef) in(s engine.Store) string {
	if ref.EarlyStop {
		return filepath.Join(s.Dir(ref.Job), earlyStopFile)
	}
	return filepath.Join(s.Dir(ref.Job), modelFile)
}

// A classifier is an opened model file that fits some data.
type classifier struct {
	path    string
	model   *models.Model // nil for TorchScript
	script  *torch.Script
	classes int
	varies  bool // whether an image's logits depend on chance or on its batch
}

// std is the deviations that the model is known to normalise by.
func (c classifier) std() []float64 {
	if c.script != nil {
		return nil
	}
	return c.model.Normalization.Std
}

// keepOpen reads model files for the rest of the current scope, so that each is read once however often it is used.
func (w *worker) keepOpen(paths ...string) (err error) {
	w.models = map[string]*models.Model{}
	for _, path := range paths {
		if path != "" && w.models[path] == nil && err == nil && !checkpoint.IsScript(path) {
			w.models[path], err = checkpoint.Load(w.session, path)
		}
	}
	return err
}

func (w *worker) model(path string) (*models.Model, error) {
	if m := w.models[path]; m != nil {
		return m, nil
	}
	return checkpoint.Load(w.session, path)
}

// classifier opens a model for the current scope, and checks that it fits d.
func (w *worker) classifier(ctx context.Context, ref modelRef, d *dataset) (c classifier, err error) {
	if c.path, err = w.modelPath(ref); err != nil {
		return c, err
	}
	if checkpoint.IsScript(c.path) {
		if c.script, err = w.session.LoadScript(c.path); err != nil {
			return c, fault.In(c.path, lastLine(err))
		}
		if c.classes, err = w.probe(ctx, &c, d); err == nil {
			w.warnOfInput(ctx, c.path, d.oneClassShort(c.classes))
		}
		return c, fault.In(c.path, err)
	}
	if c.model, err = w.model(c.path); err != nil {
		return c, err
	}
	c.classes = c.model.Architecture.Classes()
	w.warnOfInput(ctx, c.path, c.model.Architecture.Program.Notes()...)
	if err := d.fits(c.model.Architecture); err != nil {
		return c, fault.In(c.path, err)
	}
	w.warnOfInput(ctx, c.path, d.oneClassShort(c.classes))
	return c, fault.In(c.path, w.compareClasses(ctx, c, d))
}

// fits checks that a network takes the data's images and gives its classes.
func (d *dataset) fits(a models.Architecture) error {
	takes, has := a.InputShape(), d.shape()
	if takes == has {
		return d.fitsClasses(a.Classes())
	}
	advice := "check that this is the model's data"
	if takes.Channels == has.Channels && takes.Height == takes.Width {
		advice = fmt.Sprintf("resize them to %d, with `resize` or a study's data.resize", takes.Height)
	}
	return fault.Newf("the model takes %v images, but those of %s are %v; %s", takes, d.path, has, advice)
}

func (d *dataset) fitsClasses(classes int) error {
	// A few saved test images need not reach the last class.
	if n := len(d.Classes); n == classes || n < classes && d.Train == nil && isNumbered(d.Classes) {
		return nil
	}
	advice := ""
	if offset := classes - len(d.Classes); offset == 1 || offset == -1 {
		advice = fmt.Sprintf(", or `label_offset` %d if only one of the two has a class 0 before the others", offset)
	}
	return fault.Newf("the model has %d classes, but %s has %d; give data with the model's classes, in its order (a class folder may be empty)%s",
		classes, d.path, len(d.Classes), advice)
}

// oneClassShort warns of a model with one class more than the data, unless so few images may have missed it by chance.
func (d *dataset) oneClassShort(classes int) string {
	if classes != len(d.Classes)+1 || d.Test.Len() < 4*classes {
		return ""
	}
	return fmt.Sprintf("it has %d outputs, and %s has %d classes; if its class 0 is a background, give `label_offset` 1", classes, d.path, len(d.Classes))
}

func isNumbered(classes []string) bool {
	for i, name := range classes {
		if number, err := strconv.Atoi(name); err != nil || number != i {
			return false
		}
	}
	return true
}

// compareClasses refuses the model's own classes in another order, and warns of other classes.
func (w *worker) compareClasses(ctx context.Context, c classifier, d *dataset) error {
	if isNumbered(c.model.Classes) || isNumbered(d.Classes) {
		return nil
	}
	reason := ""
	for i, name := range c.model.Classes {
		same := func(other string) bool { return names.Fold(other) == names.Fold(name) }
		if same(d.Classes[i]) {
			continue
		}
		if place := slices.IndexFunc(d.Classes, same); place >= 0 {
			return fault.Newf("the model's class %d is %q, but in %s that is class %d; put the classes in the same order", i, name, d.path, place)
		}
		reason = cmp.Or(reason, fmt.Sprintf("its class %d is %q, but that of %s is %q", i, name, d.path, d.Classes[i]))
	}
	w.warnOfInput(ctx, c.path, reason)
	return nil
}
