package experiments

import (
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// Reading settles what a model's file leaves open. A file that leaves nothing open ignores it.
type Reading struct {
	// Output picks the logits among the outputs of a .pt2 file, by name or by position from 0.
	Output string `json:"output,omitempty"`
	// InputNormalization names the normalisation that a .pt2 or TorchScript file expects, if it applies none itself.
	// "none" insists that it takes images in [0,1].
	InputNormalization string `json:"normalization,omitempty"`
}

func (r Reading) describe(path string) (checkpoint.Description, error) {
	d := describe(path, checkpoint.Options{Output: r.Output})
	return d.description, d.err
}

// shown names a model file that is shown images which were sized for another.
func (r Reading) shown(path string) modelRef { return modelRef{File: path, Reading: r, Resized: true} }

// takesAnyNormalization reports whether a model's file does not say which normalisation it expects.
func (r Reading) takesAnyNormalization(path string) bool {
	description, _ := r.describe(path) // Opening the model reports a failure.
	return description.Unnormalized || checkpoint.IsScript(path)
}

// check refuses a normalisation that none of some model files would take.
func (r Reading) check(paths ...string) error {
	if r.InputNormalization == "" || names.Fold(r.InputNormalization) == "none" || slices.ContainsFunc(paths, r.takesAnyNormalization) {
		return nil
	}
	return fault.Newf("%s has its own normalisation; `normalization` is for a .pt2 or TorchScript file that has none", paths[0])
}

// takes refuses data of another size, or of more classes, than a model's file allows. TorchScript does not say.
func (ref modelRef) takes(d *dataset) error {
	if checkpoint.IsScript(ref.File) {
		return nil
	}
	description, err := ref.describe(ref.File)
	if description.AnySize {
		description, err = checkpoint.Options{Output: ref.Output, Height: d.shape().Height, Width: d.shape().Width}.Describe(ref.File)
	}
	if err != nil {
		return err
	}
	a := description.Architecture
	if len(d.Classes) > a.Classes() {
		return fault.In(ref.File, d.fits(a))
	}
	return fault.In(ref.File, d.fitsShape(a.InputShape()))
}

// keepOpen reads model files for the rest of the current scope, so that each is read once however often it is used.
func (w *worker) keepOpen(r Reading, paths ...string) (err error) {
	w.models = map[modelRef]*models.Model{}
	for _, path := range paths {
		if ref := (modelRef{File: path, Reading: r}); path != "" && w.models[ref] == nil && err == nil && !checkpoint.IsScript(path) {
			if _, err = w.modelPath(ref); err == nil {
				w.models[ref], err = checkpoint.Options{Output: r.Output}.Load(w.session, path)
			}
		}
	}
	return err
}

// kept returns a model that [worker.keepOpen] has read, or nil.
func (w *worker) kept(ref modelRef) *models.Model {
	return w.models[modelRef{File: w.files.locate(ref.File), Reading: ref.Reading}]
}

// model opens a file that is not TorchScript, for images of the given shape if the file leaves their size open.
func (w *worker) model(ref modelRef, path string, shown data.Shape) (m *models.Model, err error) {
	options := checkpoint.Options{Output: ref.Output}
	if m = w.kept(ref); m == nil {
		if m, err = options.Load(w.session, path); err != nil {
			return nil, err
		}
	}
	if takes := m.Architecture.InputShape(); takes != shown && takes.Channels == shown.Channels {
		if description, _ := ref.describe(path); description.AnySize {
			options.Height, options.Width = shown.Height, shown.Width
			if sized, err := options.Load(w.session, path); err == nil {
				m = sized
			} else if !ref.Resized {
				return nil, err
			}
		}
	}
	if ref.InputNormalization != "" && ref.takesAnyNormalization(path) {
		m = m.With(nil)
		m.Normalization, err = checkpoint.NamedNormalization(ref.InputNormalization, m.Architecture.InputShape().Channels)
	}
	return m, fault.In(path, err)
}

// normalized returns f with a normalisation before it.
func normalized(s *torch.Session, n models.Normalization, f attacks.Classifier) attacks.Classifier {
	if n.Mean == nil {
		return f
	}
	mean, std := torch.New(s, n.Mean, len(n.Mean), 1, 1).To(torch.Float32), torch.New(s, n.Std, len(n.Std), 1, 1).To(torch.Float32)
	return func(x *torch.Tensor) *torch.Tensor { return f(x.Sub(mean).Div(std)) }
}

// resized returns f for images of any size, which it resizes as torchvision does a tensor: bilinear, with antialiasing.
func resized(to data.Shape, f attacks.Classifier) attacks.Classifier {
	return func(x *torch.Tensor) *torch.Tensor {
		return f(x.Session().Call("_upsample_bilinear2d_aa", x, []int{to.Height, to.Width}, false)[0])
	}
}
