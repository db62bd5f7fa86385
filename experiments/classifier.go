package experiments

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/progress"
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
		return w.path(ref.File, digest)
	}
	return w.store.modelPath(ref), nil
}

func (s store) modelPath(ref modelRef) string {
	if ref.EarlyStop {
		return filepath.Join(s.dir(ref.Job), earlyStopFile)
	}
	return filepath.Join(s.dir(ref.Job), modelFile)
}

// A classifier is an opened model file that fits some data.
type classifier struct {
	path   string
	model  *models.Model // nil for TorchScript
	script *torch.Script
}

func (c classifier) freeze(precision torch.DType) attacks.Classifier {
	if c.script != nil {
		return c.script.Forward
	}
	return c.model.Freeze(precision)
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
		if c.script, err = w.session.LoadScript(c.path); err != nil {
			return c, fault.In(c.path, lastLine(err))
		}
		return c, fault.In(c.path, probe(w.session, c.script, d))
	}
	if c.model, err = checkpoint.Load(w.session, c.path); err != nil {
		return c, err
	}
	if err := d.fits(c.model.Architecture); err != nil {
		return c, fault.In(c.path, err)
	}
	return c, fault.In(c.path, w.compareClasses(ctx, c, d))
}

// fits checks that a network takes the data's images and gives its classes.
func (d *dataset) fits(a models.Architecture) error {
	takes, has := a.InputShape(), d.shape()
	if takes == has {
		return d.fitsClasses(a.Classes())
	}
	advice := ""
	if takes.Channels == has.Channels && takes.Height == takes.Width {
		advice = "; resize them to " + strconv.Itoa(takes.Height)
	}
	return fault.Newf("the model takes %v images, but those of %s are %v%s", takes, d.path, has, advice)
}

func (d *dataset) fitsClasses(classes int) error {
	// A few saved test images need not reach the last class.
	if n := len(d.Classes); n == classes || n < classes && d.Train == nil && isNumbered(d.Classes) {
		return nil
	}
	return fault.Newf("the model has %d classes, but %s has %d", classes, d.path, len(d.Classes))
}

func isNumbered(classes []string) bool {
	for i, name := range classes {
		if name != strconv.Itoa(i) {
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
	for i, name := range c.model.Classes {
		switch place := slices.IndexFunc(d.Classes, func(other string) bool { return names.Fold(other) == names.Fold(name) }); {
		case place == i:
		case place >= 0:
			return fault.Newf("the model's class %d is %q, but in %s that is class %d; put the classes in the same order", i, name, d.path, place)
		default:
			if !w.warned[c.path] {
				progress.Printf(ctx, "warning: class %d of %s is %q, but that of %s is %q", i, c.path, name, d.path, d.Classes[i])
			}
			w.warned[c.path] = true
		}
	}
	return nil
}

// probe tries a TorchScript module on images of the data's shape.
func probe(s *torch.Session, script *torch.Script, d *dataset) error {
	const n = 3 // a trace may have fixed the batch size, which is often 1 or 2
	in := d.shape()
	var out []int
	if err := s.Scope(func() error {
		out = script.Forward(s.Full(torch.Float32, 0.5, n, in.Channels, in.Height, in.Width)).Shape()
		return nil
	}); err != nil {
		return fault.Newf("the model fails on a batch of the %v images of %s: %w", in, d.path, lastLine(err))
	}
	if len(out) != 2 || out[0] != n {
		return fault.Newf("the model makes %v of %d images of %v, not a row of logits for each", out, n, in)
	}
	return d.fitsClasses(out[1])
}

// lastLine drops the TorchScript traceback that comes before an error's cause.
func lastLine(err error) error {
	text := strings.TrimSpace(err.Error())
	return errors.New(text[strings.LastIndexByte(text, '\n')+1:])
}

// storedResize returns the size that the first model which asks for one wants, or 0.
func storedResize(paths ...string) (int, error) {
	for _, path := range paths {
		if checkpoint.IsScript(path) {
			continue
		}
		description, err := checkpoint.Describe(path)
		if err != nil {
			return 0, err
		}
		if description.Resize {
			return description.Architecture.InputShape().Height, nil
		}
	}
	return 0, nil
}

// storedChannels returns the channels that the first model which says so takes, or 0.
func storedChannels(paths ...string) int {
	for _, path := range paths {
		if description, err := checkpoint.Describe(path); err == nil { // loading reports a bad file
			return description.Architecture.InputShape().Channels
		}
	}
	return 0
}
