package checkpoint

import (
	"errors"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/torch"
)

// TorchScript does not say what it takes or gives, so opening it tries it on images.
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
			err = o.trying(s, func(x *torch.Tensor) error {
				raw, n := script.Forward(x), x.Len()
				if out := raw.Shape(); len(out) == 0 || out[0] != n || len(out) > 1 && raw.Numel() != n*slices.Max(out[1:]) {
					return fault.Newf("the model makes %v of %d images of %v, not a row of logits for each", out, n, o.Input)
				}
				return opened.probe(x, func(x *torch.Tensor, seed *int) *torch.Tensor {
					if seed != nil {
						script.Seed(*seed)
					}
					return scriptOutputs(script, x)
				}, false)
			})
			if failure := (*torch.Error)(nil); errors.As(err, &failure) && !fault.OutOfMemory(err) {
				err = fault.Newf("the model fails on a batch of %v images: %w", o.Input, lastLine(err))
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

// lastLine drops the TorchScript traceback that comes before an error's cause.
func lastLine(err error) error {
	text := strings.TrimSpace(err.Error())
	return errors.New(text[strings.LastIndexByte(text, '\n')+1:])
}
