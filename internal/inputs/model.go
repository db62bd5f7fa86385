package inputs

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/engine"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/plugin"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// The files in which a training job leaves its models.
const (
	ModelFile     = "model.safetensors"
	EarlyStopFile = "early-stop.safetensors"
)

// ModelOptions settle what a model's file leaves open. A file that leaves nothing open ignores them.
type ModelOptions struct {
	// Output picks the logits among the outputs of a .pt2 or ONNX file, by name or by position from 0.
	Output string `json:"output,omitempty"`
	// InputNormalization names the normalisation that a .pt2, ONNX or TorchScript file expects, if it applies none itself.
	// "none" insists that it takes images in [0,1].
	InputNormalization string `json:"normalization,omitempty"`
}

// A ModelRef names a model: an outside file, or a job's.
type ModelRef struct {
	File      string `json:"file,omitempty"` // a key of the plan's files
	Job       string `json:"job,omitempty"`
	EarlyStop bool   `json:"early_stop,omitempty"`
	ModelOptions
	Resized bool `json:"resized,omitempty"` // images of another size are resized for it, and not refused
}

// Same reports whether two references are to one model.
func (ref ModelRef) Same(other ModelRef) bool {
	other.Resized = ref.Resized
	return ref == other
}

// PathIn returns the path of a job's model in a store.
func (ref ModelRef) PathIn(s engine.Store) string {
	if ref.EarlyStop {
		return filepath.Join(s.Dir(ref.Job), EarlyStopFile)
	}
	return filepath.Join(s.Dir(ref.Job), ModelFile)
}

// ModelPath returns the path of a model that is about to be read.
func (o *Opener) ModelPath(ref ModelRef) (string, error) {
	if ref.Job == "" {
		return o.path(ref.File, modelInput)
	}
	return ref.PathIn(o.Store), nil
}

// A Model is an opened model that fits some data.
type Model struct {
	checkpoint.Opened
	Path    string
	resizes bool // whether images are first brought to the model's size
}

// InMemory returns a model that has no file.
func InMemory(m *models.Model) Model {
	return Model{Opened: checkpoint.Opening(m), Path: m.Architecture.Name}
}

// Std returns the standard deviations by which the model's network normalises, if it has one.
func (m Model) Std() []float64 {
	if m.Network == nil {
		return nil
	}
	return m.Network.Normalization.Std
}

// Expose returns the model as a function, and the attack with that function's graph known to it.
func (m Model) Expose(precision torch.DType, attack attacks.Attack) (attacks.Classifier, attacks.Attack, error) {
	f, network := m.Function(precision)
	attack, err := attacks.Inside(attack, network)
	if !m.resizes {
		return f, attack, fault.In(m.Path, err)
	}
	return func(x *torch.Tensor) *torch.Tensor { // This is how torchvision resizes a tensor.
		return f(x.Session().Call("_upsample_bilinear2d_aa", x, []int{m.Input.Height, m.Input.Width}, false)[0])
	}, attack, fault.In(m.Path, err)
}

// Defence returns what an attack must know of the model.
func (m Model) Defence(attack attacks.Settings) attacks.Defence {
	d := attacks.Defence{NoGradients: m.Access < checkpoint.Gradients, NoScores: m.Access < checkpoint.Scores}
	if m.Random {
		d.Draws = attack.Draws()
	}
	if attack.IsSuite() && !m.resizes {
		d.StraightThrough = m.StraightThrough()
	}
	return d
}

// Prover returns what certifies images for the model as [Model.Expose] gives it in float32, or nil.
func (m Model) Prover(ctx context.Context) attacks.Prover {
	if m.Network == nil || m.Random || m.resizes {
		return nil
	}
	return certify.CheapProver(ctx, m.Network)
}

// KeepOpen reads outside models for the rest of the current scope, so that each is read once however many jobs use it.
func (o *Opener) KeepOpen(refs ...ModelRef) error {
	for _, ref := range refs {
		key := ModelRef{File: ref.File, ModelOptions: ModelOptions{Output: ref.Output}}
		if _, kept := o.kept[key]; kept || ref.File == "" {
			continue
		}
		path, err := o.ModelPath(ref)
		if d, _ := o.Describe(ref); err == nil && d.Access == checkpoint.Graph { // Any other needs the data's shape to open.
			o.kept[key], err = checkpoint.Options{Output: ref.Output}.Open(o.Session, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Open opens a model for the current scope, for images of the given shape if its file leaves their size open.
func (o *Opener) Open(ref ModelRef, input data.Shape) (Model, error) {
	return o.open(ref, checkpoint.Options{Output: ref.Output, Input: input})
}

// Options returns those under which a model is opened for the data.
func (d *Dataset) Options(output string) checkpoint.Options {
	const sample = 4
	o := checkpoint.Options{Output: output, Input: d.Shape(), Classes: d.Units(nil).Classes}
	if images := cmp.Or(d.Test, d.Train); images.Len() > 0 {
		o.Sample = images.Select(number.Spread(images.Len(), sample))
	}
	return o
}

// A servedKey tells apart the ways in which a Python model has been opened.
type servedKey struct {
	file, output string
	input        data.Shape
	classes      int
}

func (o *Opener) open(ref ModelRef, options checkpoint.Options) (m Model, err error) {
	if m.Path, err = o.ModelPath(ref); err != nil {
		return m, err
	}
	key := servedKey{ref.File, ref.Output, options.Input, options.Classes}
	kept, isKept := o.kept[ModelRef{File: ref.File, ModelOptions: ModelOptions{Output: ref.Output}}]
	if !isKept {
		kept, isKept = o.served[key]
	}
	if m.Opened = kept; !isKept || kept.AnySize && kept.Input != options.Input {
		m.Opened, err = options.Open(o.Session, m.Path)
	}
	if d, _ := o.Describe(ref); err != nil && ref.Resized && d.AnySize { // The size is outside its range, so images are resized.
		m.Opened, err = checkpoint.Options{Output: ref.Output}.Open(o.Session, m.Path)
	}
	if err != nil {
		return m, err
	}
	if plugin.Is(m.Path) && options.Sample != nil { // It holds no tensor, and trying it again would cost queries.
		o.served[key] = m.Opened
	}
	if ref.InputNormalization != "" && m.Unnormalized {
		m.Opened, err = m.Normalized(o.Session, ref.InputNormalization)
	}
	return m, fault.In(m.Path, err)
}

// Model opens a model for the current scope, and checks that it fits d.
func (o *Opener) Model(ctx context.Context, ref ModelRef, d *Dataset) (Model, error) {
	m, err := o.open(ref, d.Options(ref.Output))
	if err != nil {
		return m, err
	}
	o.WarnOfInput(ctx, m.Path, m.Architecture.Program.Notes()...)
	if has := d.Shape(); ref.Resized && m.Input != has && m.Input.Channels == has.Channels {
		m.resizes = true
		o.WarnOfInput(ctx, m.Path, fmt.Sprintf("it takes %v images, so those of %v are resized for it (bilinear), after any attack", m.Input, has))
	} else {
		err = d.fitsShape(m.Input)
	}
	if err == nil && !d.hasFirstOf(m.Classes) {
		err = d.fitsClasses(m.Outputs)
	}
	if err == nil {
		err = o.compareClasses(ctx, m, d)
	}
	return m, fault.In(m.Path, err)
}
