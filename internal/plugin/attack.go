package plugin

import (
	"cmp"
	"slices"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

// Attack calls the object as NAME(model, x, y, eps=…, norm=…), with f as its model. It returns the
// adversarial examples, and the number of images in all the backward passes that the attack made.
func (o *Object) Attack(f func(*torch.Tensor) *torch.Tensor, x, y *torch.Tensor, eps float64, norm string) (examples *torch.Tensor, gradients int) {
	s := x.Session()
	s.ShareCores()
	model := &lent{f: f, session: s, shape: x.Shape()[1:], kept: map[int]pass{}}
	o.process.used, o.process.onRelease = true, model.release
	defer func() { o.process.onRelease = nil }()
	reply, err := o.process.call(message{
		Op: "attack", Name: o.name, Seed: new(s.DrawSeed()), Eps: &eps, Norm: norm, Device: s.Device().String(),
		Tensors: []tensor{floats(x), labels(y)},
	}, model.answer)
	// An attack that catches the model's failure has not measured that model.
	torch.Check(o.Ref, cmp.Or(model.failure, err))

	if got := reply.Tensors[0].Shape; !slices.Equal(got, x.Shape()) {
		torch.Check(o.Ref, fault.Newf("it returns the shape %v for images of the shape %v", got, x.Shape()))
	}
	if examples = reply.Tensors[0].upload(s); examples.IsFinite().Not().Sum().Item() > 0 {
		torch.Check(o.Ref, fault.Newf("it returns images that hold NaN or an infinity"))
	}
	return examples, model.gradients
}

// A lent model answers the calls of one attack.
type lent struct {
	f       func(*torch.Tensor) *torch.Tensor
	session *torch.Session
	shape   []int // of an image

	kept      map[int]pass
	spare     []pass // A slot lasts as long as the attack, so those of released passes are used again.
	gradients int
	failure   error // of the model itself
}

// A pass is a forward pass that is kept for its backward passes.
type pass struct{ x, logits *torch.Tensor }

func (m *lent) answer(call message) (reply message, _ error) {
	s, given := m.session, call.Tensors[0]
	if call.Op == "forward" && (len(given.Shape) != 4 || given.Shape[0] == 0 ||
		!slices.Equal(given.Shape[1:], m.shape)) {
		return reply, fault.Newf("it shows the model a batch of the shape %v, and the model takes images of the shape %v", given.Shape, m.shape)
	}
	if call.Op == "forward" && call.Key != 0 {
		if len(m.spare) == 0 {
			m.spare = append(m.spare, pass{s.Slot(), s.Slot()})
		}
		m.kept[call.Key], m.spare = m.spare[0], m.spare[1:]
	}
	err := s.Scope(func() error {
		p, isKept := m.kept[call.Key]
		switch t := given.upload(s); {
		case call.Op == "forward" && !isKept:
			reply.Tensors = []tensor{floats(m.f(t))}
		case call.Op == "forward":
			p.x.Set(t.Variable())
			p.logits.Set(m.f(p.x))
			reply.Tensors = []tensor{floats(p.logits)}
		case !isKept || !p.logits.RequiresGrad():
			return fault.Newf("it asks for a gradient, and the model gives none; name a `substitute`, or search without gradients")
		default:
			m.gradients += p.x.Len()
			reply.Tensors = []tensor{floats(torch.RetainedGrad(p.logits.Mul(t).Sum(), p.x)[0])}
		}
		return nil
	})
	m.failure = cmp.Or(m.failure, err)
	return reply, err
}

func (m *lent) release(key int) {
	if p, isKept := m.kept[key]; isKept {
		m.session.Do(func() {
			nothing := m.session.Full(torch.Float32, 0)
			p.x.Set(nothing)
			p.logits.Set(nothing)
		})
		delete(m.kept, key)
		m.spare = append(m.spare, p)
	}
}
