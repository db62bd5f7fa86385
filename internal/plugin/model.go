package plugin

import (
	"fmt"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

// A Model is an object that classifies images.
type Model struct {
	*Object
	Access string // "labels", "scores" or "gradients"
	Limit  string // why it gives no gradients
	Draws  bool   // whether it draws from PyTorch's, NumPy's or Python's generators

	output string
}

// Model tries the object on some images. output picks the logits among several outputs.
func (o *Object) Model(x *torch.Tensor, output string) (Model, error) {
	found, err := o.call(message{Op: "probe", Output: output, Tensors: []tensor{floats(x)}})
	return Model{o, found.Access, found.Limit, found.Random, output}, err
}

// Forward returns a row of outputs for each image. Its gradient is Python's own. A nil seed leaves the generators as
// they are.
func (m Model) Forward(x *torch.Tensor, seed *int) *torch.Tensor {
	s := x.Session()
	s.ShareCores()
	return s.Compute(func() *torch.Tensor {
		asked := message{Op: "forward", Output: m.output, Seed: seed, Tensors: []tensor{floats(x)}}
		if x.RequiresGrad() && m.Access == "gradients" {
			m.process.keys++
			asked.Key = m.process.keys
		}
		reply, err := m.call(asked)
		torch.Check(m.Ref, err)
		outputs := reply.Tensors[0].upload(s)
		if asked.Key != 0 {
			outputs = torch.Opaque(x, outputs, backward{m.Object, asked.Key})
		}
		if outputs.Ne(outputs).Sum().Item() > 0 {
			torch.Check(m.Ref, fault.Newf("it returns NaN for some images"))
		}
		return outputs
	})
}

// backward is that of a forward pass which Python keeps.
type backward struct {
	*Object
	key int
}

func (b backward) Pullback(output, input []byte) error {
	reply, err := b.call(message{Op: "backward", Key: b.key,
		Tensors: []tensor{{"float32", []int{len(output) / torch.Float32.Size()}, output}}})
	if err != nil {
		return fmt.Errorf("%s: %w", b.Ref, err)
	}
	copy(input, reply.Tensors[0].bytes)
	return nil
}

func (b backward) Release() { b.process.release(b.key) }

// Export writes the model as a .pt2 file for images like x. Python compares a random model with its export, under the
// same seeds.
func (m Model) Export(x *torch.Tensor, path string, random bool) error {
	_, err := m.call(message{Op: "export", Output: m.output, Path: path, Random: random, Tensors: []tensor{floats(x)}})
	return err
}

// Train calls the object as NAME(x, y, seed=…). It returns the reference of the trained module, which lasts until the
// next training.
func (o *Object) Train(x, y *torch.Tensor, seed int) (ref string, _ error) {
	_, err := o.call(message{Op: "train", Seed: &seed, Tensors: []tensor{floats(x), labels(y)}})
	return o.Ref + "()", fault.In(o.Ref, err)
}
