package experiments

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// scriptOutputs returns a TorchScript module's outputs as N×K. A single one stands for two classes, as in [attacks.Logits].
func scriptOutputs(script *torch.Script, x *torch.Tensor) *torch.Tensor {
	if x.Len() == 1 { // A call of squeeze() would take the batch's dimension too.
		return scriptOutputs(script, torch.Cat(0, x, x)).Slice(0, 0, 1)
	}
	return script.Forward(x).Reshape(x.Len(), -1)
}

// openScript loads a TorchScript module, and tries it on images of the data's shape.
func (w *worker) openScript(c *classifier, ref modelRef, d *dataset) error {
	script, err := w.session.LoadScript(c.path)
	if err != nil {
		return lastLine(err)
	}
	if c.classes, err = probeScript(w.session, script, d); err != nil {
		return err
	}
	n, err := checkpoint.NamedNormalization(ref.InputNormalization, d.shape().Channels)
	c.script = normalized(w.session, n, func(x *torch.Tensor) *torch.Tensor { return scriptOutputs(script, x) })
	if c.classes == 1 {
		c.classes, c.script = 2, attacks.Logits(c.script)
	}
	return err
}

// probeScript returns a module's number of outputs, if it is a fixed classifier of images of the data's shape.
func probeScript(s *torch.Session, script *torch.Script, d *dataset) (classes int, err error) {
	const n = 3 // a trace may have fixed the batch size, which is often 1 or 2
	in := d.shape()
	err = s.Scope(func() error {
		x := s.Call("frac", s.Arange(n*in.Size()).Mul(math.Phi))[0].Reshape(n, in.Channels, in.Height, in.Width)
		raw := script.Forward(x)
		if out := raw.Shape(); len(out) == 0 || out[0] != n || len(out) > 1 && raw.Numel() != n*slices.Max(out[1:]) {
			return fault.Newf("the model makes %v of %d images of %v, not a row of logits for each", out, n, in)
		}
		logits := scriptOutputs(script, x)
		classes = logits.Shape()[1]
		if differ(logits, scriptOutputs(script, x), 1e-3) {
			return fault.Newf("it gives other logits each time for the same image, and one draw of a random model would overstate its robustness; " +
				"if it was traced in training mode, trace it again after model.eval()")
		}
		if differ(logits.Select(0, 0), scriptOutputs(script, torch.Cat(0, x.Slice(0, 0, 1), x.Slice(0, 1, n).Div(4))).Select(0, 0), 0.01) {
			return fault.Newf("an image's logits depend on the rest of its batch, so it is no fixed classifier; " +
				"if it was traced in training mode, trace it again after model.eval()")
		}
		return nil
	})
	if failure := (*torch.Error)(nil); errors.As(err, &failure) && !fault.OutOfMemory(err) {
		return 0, fault.Newf("the model fails on a batch of the %v images of %s: %w", in, d.path, lastLine(err))
	} else if err != nil {
		return 0, err
	}
	return classes, d.fitsClasses(max(classes, 2))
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
