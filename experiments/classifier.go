package experiments

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/experiments/internal/engine"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
)

// A modelRef names an outside model file, or the model that a job trains.
type modelRef struct {
	File      string `json:"file,omitempty"` // a key of the plan's files
	Job       string `json:"job,omitempty"`
	EarlyStop bool   `json:"early_stop,omitempty"`
	Reading
	Resized bool `json:"resized,omitempty"` // images of another size are resized for it, and not refused
}

// same reports whether two references are to one model.
func (ref modelRef) same(other modelRef) bool {
	other.Resized = ref.Resized
	return ref == other
}

func (w *worker) modelPath(ref modelRef) (string, error) {
	if ref.Job == "" {
		return w.path(ref.File, modelInput)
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
	script  attacks.Classifier
	classes int
	resizes bool // whether images are first brought to the model's size
}

// std is the deviations that the model is known to normalise by.
func (c classifier) std() []float64 {
	if c.script != nil {
		return nil
	}
	return c.model.Normalization.Std
}

// classifier opens a model for the current scope, and checks that it fits d.
func (w *worker) classifier(ctx context.Context, ref modelRef, d *dataset) (c classifier, err error) {
	if c.path, err = w.modelPath(ref); err != nil {
		return c, err
	}
	if checkpoint.IsScript(c.path) {
		err = w.openScript(&c, ref, d)
		return c, fault.In(c.path, err)
	}
	if c.model, err = w.model(ref, c.path, d.shape()); err != nil {
		return c, err
	}
	a := c.model.Architecture
	c.classes = a.Classes()
	w.warnOfInput(ctx, c.path, a.Program.Notes()...)
	if takes, has := a.InputShape(), d.shape(); ref.Resized && takes != has && takes.Channels == has.Channels {
		c.resizes = true
		w.warnOfInput(ctx, c.path, fmt.Sprintf("it takes %v images, so those of %v are resized for it (bilinear), after any attack", takes, has))
	} else {
		err = d.fitsShape(takes)
	}
	if err == nil && !d.hasFirstOf(c.model.Classes) {
		err = d.fitsClasses(c.classes)
	}
	if err == nil {
		err = w.compareClasses(ctx, c, d)
	}
	return c, fault.In(c.path, err)
}

// fits checks that a network takes the data's images and gives its classes.
func (d *dataset) fits(a models.Architecture) error {
	return cmp.Or(d.fitsShape(a.InputShape()), d.fitsClasses(a.Classes()))
}

func (d *dataset) fitsShape(takes data.Shape) error {
	has := d.shape()
	if takes == has {
		return nil
	}
	advice := "check that this is the model's data"
	if takes.Channels == has.Channels && takes.Height == takes.Width {
		advice = fmt.Sprintf("resize them to %d, with `resize` or a study's data.resize", takes.Height)
	}
	return fault.Newf("the model takes %v images, but those of %s are %v; %s", takes, d.path, has, advice)
}

func (d *dataset) fitsClasses(classes int) error {
	// A few saved test images need not reach the last class, and a training set may lack its last few.
	if n := len(d.Classes); n == classes || n < classes && isNumbered(d.Classes) && (d.Train == nil || 2*n > classes) {
		return nil
	}
	advice := ""
	if offset := classes - len(d.Classes); offset == 1 || offset == -1 {
		advice = fmt.Sprintf(", or `label_offset` %d if only one of the two has a class 0 before the others", offset)
	}
	return fault.Newf("the model has %d classes, but %s has %d; give data with the model's classes, in its order (a class folder may be empty)%s",
		classes, d.path, len(d.Classes), advice)
}

// hasFirstOf reports whether the data's classes are, by name, the first of a model's.
func (d *dataset) hasFirstOf(classes []string) bool {
	return len(d.Classes) < len(classes) && slices.EqualFunc(d.Classes, classes[:len(d.Classes)], sameName)
}

func sameName(a, b string) bool { return names.Fold(a) == names.Fold(b) }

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
	for i, name := range c.model.Classes[:min(len(c.model.Classes), len(d.Classes))] {
		same := func(other string) bool { return sameName(other, name) }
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
