package checkpoint

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/torch"
)

// TorchScript does not say what it takes or gives, so opening it tries it on images of the options' shape.
func init() {
	d := Description{Access: Gradients, Unnormalized: true,
		limit: "TorchScript hides them; save the model with torch.export, or give its state_dict to advgap import"}
	register(format{matches: isArchive(torchfile.IsScript), read: func(path string, o Options, _ loader) (modelFile, error) {
		return modelFile{d, func(s *torch.Session) (Opened, error) {
			script, err := s.LoadScript(path)
			if err != nil {
				return Opened{}, lastLine(err)
			}
			opened := Opened{Description: d, Input: o.Input}
			opened.function = func(x *torch.Tensor) *torch.Tensor { return scriptOutputs(script, x) }
			err = s.Scope(func() error { return opened.probe(s, script) })
			if failure := (*torch.Error)(nil); errors.As(err, &failure) && !fault.OutOfMemory(err) {
				err = fault.Newf("the model fails on a batch of %v images: %w", o.Input, lastLine(err))
			}
			if opened.Outputs == 1 { // A single output stands for two classes.
				opened.Outputs, opened.function = 2, attacks.Logits(opened.function)
			}
			return opened, err
		}}, nil
	}})
}

// scriptOutputs returns a TorchScript module's outputs as N×K.
func scriptOutputs(script *torch.Script, x *torch.Tensor) *torch.Tensor {
	if x.Len() == 1 { // A call of squeeze() would take the batch's dimension too.
		return scriptOutputs(script, torch.Cat(0, x, x)).Slice(0, 0, 1)
	}
	return script.Forward(x).Reshape(x.Len(), -1)
}

// probe finds a module's number of outputs and whether it is random. It refuses a module that is no classifier.
func (o *Opened) probe(s *torch.Session, script *torch.Script) error {
	const n = 3 // A trace may have fixed the batch size, which is often 1 or 2.
	in := o.Input
	x := s.Call("frac", s.Arange(n*in.Size()).Mul(math.Phi))[0].Reshape(n, in.Channels, in.Height, in.Width)
	raw := script.Forward(x)
	if out := raw.Shape(); len(out) == 0 || out[0] != n || len(out) > 1 && raw.Numel() != n*slices.Max(out[1:]) {
		return fault.Newf("the model makes %v of %d images of %v, not a row of logits for each", out, n, in)
	}
	logits := o.function(x)
	o.Outputs, o.Random = logits.Shape()[1], differ(logits, o.function(x), 1e-3)
	otherBatch := torch.Cat(0, x.Slice(0, 0, 1), x.Slice(0, 1, n).Div(4))
	if !o.Random && differ(logits.Select(0, 0), o.function(otherBatch).Select(0, 0), 0.01) {
		return fault.Newf("an image's logits depend on the rest of its batch, so it is no fixed classifier; " +
			"if it was traced in training mode, trace it again after model.eval()")
	}
	return nil
}

// differ reports whether two sets of logits differ by more than a share of the largest that is finite.
func differ(a, b *torch.Tensor, share float64) bool {
	finite := func(logits *torch.Tensor) *torch.Tensor { return torch.Where(logits.IsFinite(), logits, 0.0) }
	return finite(a).Sub(finite(b)).Abs().Max().Item() > share*finite(a).Abs().Max().Item()
}

// lastLine drops the TorchScript traceback that comes before an error's cause.
func lastLine(err error) error {
	text := strings.TrimSpace(err.Error())
	return errors.New(text[strings.LastIndexByte(text, '\n')+1:])
}
