package experiments

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/advgap/advgap/attacks"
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
	path    string
	model   *models.Model // nil for TorchScript
	script  *torch.Script
	classes int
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
		c.classes, err = w.probe(ctx, c, d)
		return c, fault.In(c.path, err)
	}
	if c.model, err = checkpoint.Load(w.session, c.path); err != nil {
		return c, err
	}
	c.classes = c.model.Architecture.Classes()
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
	advice := "check that this is the model's data"
	if takes.Channels == has.Channels && takes.Height == takes.Width {
		advice = fmt.Sprintf("resize them to %d, with --resize or a study's data.resize", takes.Height)
	}
	return fault.Newf("the model takes %v images, but those of %s are %v; %s", takes, d.path, has, advice)
}

func (d *dataset) fitsClasses(classes int) error {
	// A few saved test images need not reach the last class.
	if n := len(d.Classes); n == classes || n < classes && d.Train == nil && isNumbered(d.Classes) {
		return nil
	}
	return fault.Newf("the model has %d classes, but %s has %d; give data with the model's classes, in its order (a class folder may be empty)", classes, d.path, len(d.Classes))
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
	w.doubt(ctx, c.path, reason)
	return nil
}

// probe tries a TorchScript module on images of the data's shape, and returns its number of classes.
func (w *worker) probe(ctx context.Context, c classifier, d *dataset) (classes int, err error) {
	const n = 3 // a trace may have fixed the batch size, which is often 1 or 2
	s, in := w.session, d.shape()
	err = s.Scope(func() error {
		x := s.Call("frac", s.Arange(n*in.Size()).Mul(math.Phi))[0].Reshape(n, in.Channels, in.Height, in.Width)
		logits := c.script.Forward(x)
		out := logits.Shape()
		if len(out) != 2 || out[0] != n {
			return fault.Newf("the model makes %v of %d images of %v, not a row of logits for each", out, n, in)
		}
		classes = out[1]
		first, again := logits.Select(0, 0), c.script.Forward(torch.Cat(0, x.Slice(0, 0, 1), x.Slice(0, 1, n).Div(4))).Select(0, 0)
		if first.Sub(again).Abs().Max().Item() > 0.01*first.Abs().Max().Item() {
			w.doubt(ctx, c.path, "an image's logits change from call to call, or with the rest of its batch, so these numbers "+
				"are not those of a fixed classifier; if it was traced in training mode, trace it again after model.eval()")
		}
		return nil
	})
	if failure := (*torch.Error)(nil); errors.As(err, &failure) {
		return 0, fault.Newf("the model fails on a batch of the %v images of %s: %w", in, d.path, lastLine(err))
	}
	return classes, cmp.Or(err, d.fitsClasses(classes))
}

// lastLine drops the TorchScript traceback that comes before an error's cause.
func lastLine(err error) error {
	text := strings.TrimSpace(err.Error())
	return errors.New(text[strings.LastIndexByte(text, '\n')+1:])
}
