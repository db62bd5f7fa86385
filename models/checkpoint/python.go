package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/internal/plugin"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// FILE.py:NAME is served by its own Python. What it gives is found only as it is opened, by trying it on images.
func init() {
	d := Description{Access: Gradients, Unnormalized: true,
		limit: "it is served by Python, which hides them; if it is a module that torch.export takes, give the file that advgap.save writes"}
	register(format{
		matches: plugin.Is,
		files: func(_ context.Context, ref string) ([]string, error) {
			object, err := plugin.Open(ref)
			if err != nil {
				return nil, err
			}
			return object.Files, nil
		},
		read: func(ref string, o Options, _ loader) (modelFile, error) {
			_, err := plugin.Open(ref)
			return modelFile{d, func(s *torch.Session) (Opened, error) {
				opened, _, err := o.serve(s, ref, d)
				return opened, err
			}}, err
		},
	})
}

// unknownClasses makes room for ImageNet's labels, where the data does not say how many classes there are.
const unknownClasses = 1001

func (o Options) serve(s *torch.Session, ref string, d Description) (opened Opened, m plugin.Model, _ error) {
	object, err := plugin.Open(ref)
	if err != nil {
		return opened, m, err
	}
	err = o.trying(s, func(x *torch.Tensor) (err error) {
		if m, err = object.Model(x, o.Output); err != nil {
			return err
		}
		opened = Opened{Description: d, Input: o.Input}
		if opened.Access = map[string]Access{"labels": Labels, "scores": Scores,
			"gradients": Gradients}[m.Access]; m.Limit != "" {
			opened.limit = m.Limit
		}
		if opened.Access > Labels {
			return opened.probe(x, m.Forward, m.Draws)
		}
		opened.Random = m.Draws // Labels seldom show their randomness on clean images.
		return opened.probe(x, func(x *torch.Tensor, seed *int) *torch.Tensor {
			return markLabels(ref, m.Forward(x, seed), cmp.Or(o.Classes, unknownClasses))
		}, m.Draws)
	})
	if opened.Access > Labels {
		opened.layers = func() *models.Model { return o.flatExport(s, m, opened) }
	}
	return opened, m, err
}

// markLabels makes logits of class numbers or one-hot rows. They lie outside [−1,1], so that they cannot pass for
// probabilities.
func markLabels(ref string, outputs *torch.Tensor, classes int) *torch.Tensor {
	if outputs.Shape()[1] > 1 {
		return outputs.Mul(2)
	}
	marks := outputs.Session().Arange(max(classes, 2)).Eq(outputs).To(torch.Float32)
	if missed := marks.Sum(1).Eq(0); missed.Sum().Item() > 0 {
		torch.Check(ref, fault.Newf("it returns the label %g, and the classes are whole numbers from 0 to %d; "+
			"if this is a probability, return one for each class",
			outputs.Select(0, int(missed.To(torch.Float32).ArgMax(0).Item())).Item(), classes-1))
	}
	return marks.Mul(2)
}

// flatExport returns the export of a model whose gradient is missing or zero, to find the steps that have none.
// Otherwise it is nil.
func (o Options) flatExport(s *torch.Session, m plugin.Model, served Opened) (exported *models.Model) {
	dir, err := os.MkdirTemp("", "advgap")
	torch.Check(m.Ref, err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "model.pt2")
	err = o.trying(s, func(x *torch.Tensor) error {
		if gradient, _ := attacks.Gradient(served.function, x, mixOfOutputs); gradient.Abs().Max().Item() > 0 {
			return errors.New("it has a gradient")
		}
		return o.export(s, m, served, path, x)
	})
	if err == nil {
		exported, _ = Options{Output: o.Output}.Load(s, path) // It has just been loaded.
	}
	return exported
}

// ErrNoExport marks the reasons why a Python model can only be served.
var ErrNoExport = errors.New("it has no exact export")

// ExportPython writes the model FILE.py:NAME as a .pt2 file, if that gives its outputs and its input gradients on the
// options' sample.
func (o Options) ExportPython(s *torch.Session, ref, path string) error {
	served, m, err := o.serve(s, ref, Description{})
	if err != nil {
		return fault.In(ref, err)
	}
	if served.Access == Labels {
		return fault.Newf("%w: %s", ErrNoExport, m.Limit)
	}
	if err := o.trying(s, func(x *torch.Tensor) error { return o.export(s, m, served, path, x) }); err != nil {
		return fault.Newf("%w: %s", ErrNoExport, strings.TrimPrefix(err.Error(), path+": "))
	}
	return nil
}

// mixOfOutputs is a loss to which every output matters, each with another weight.
func mixOfOutputs(z *torch.Tensor) *torch.Tensor {
	weights := z.Session().Call("cos", z.Session().Arange(z.Numel()).Mul(math.Phi))[0].Reshape(z.Shape()...)
	return torch.Where(z.IsFinite(), z, 0.0).Mul(weights)
}

// export writes a model's export, and compares the two on x and on x with noise, as an attack will leave it.
func (o Options) export(s *torch.Session, m plugin.Model, served Opened, path string, x *torch.Tensor) error {
	if err := m.Export(x, path, served.Random); err != nil {
		return err
	}
	exported, err := Options{Output: o.Output}.Open(s, path)
	if err != nil || served.Random {
		return err
	}
	noise := s.Call("sin", s.Arange(x.Numel()).Mul(math.Phi*100))[0].Reshape(x.Shape()...)
	own, theirs := attacks.Logits(served.function), attacks.Logits(exported.Network.Freeze(torch.Float32))
	for _, x := range []*torch.Tensor{x, x.AddScaled(noise, 0.1).Clamp(0, 1)} {
		gradient, logits := attacks.Gradient(own, x, mixOfOutputs)
		otherGradient, otherLogits := attacks.Gradient(theirs, x, mixOfOutputs)
		if !slices.Equal(logits.Shape(), otherLogits.Shape()) || differ(unmasked(logits), unmasked(otherLogits), 1e-3) {
			return errors.New("its export gives other outputs")
		}
		// Rounding may switch a few ReLUs, and so the gradients are compared as a whole.
		if !(gradient.Sub(otherGradient).Norm(2).Item() <= 0.01*gradient.Norm(2).Item()) {
			return errors.New("its export gives other gradients, as it does where a backward pass is the module's own")
		}
	}
	return nil
}

func unmasked(logits *torch.Tensor) *torch.Tensor {
	return torch.Where(logit.IsMasked(logits), 0.0, logits)
}
