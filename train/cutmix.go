package train

import (
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

func init() {
	RegisterRegulariser(Regulariser{
		Name: "cutmix", Usage: "CutMix, with areas drawn from Beta(`ALPHA`, ALPHA), such as 1", needsPlainLoss: true,
		New: func(alpha float64, _ *models.Model) Hook {
			return Hook{BeforeAttack: func(b *Batch) { cutMix(b, alpha) }}
		},
	})
}

// cutMix pastes one box of each image into the next, and shares the labels by area, as torchvision's
// CutMix does. An attack takes one label, so it gets that of the larger part.
func cutMix(b *Batch, alpha float64) {
	s, shape := b.Clean.Session(), b.Clean.Shape()
	gammas := s.RandGamma(alpha, 2)
	side := gammas.Select(0, 0).Div(gammas.Sum()).Sqrt()
	span := func(length int) *torch.Tensor {
		half := s.Call("floor", side.Mul(float64(length)/2))[0]
		offset := s.Arange(length).Sub(s.RandInt(length, 1))
		return offset.Ge(half.Neg()).And(offset.Lt(half))
	}
	box := span(shape[2]).Unsqueeze(1).And(span(shape[3]))
	area := box.To(torch.Float32).Mean()
	previous := func(t *torch.Tensor) *torch.Tensor { return s.Call("roll", t, []int{1}, []int{0})[0] }
	own := b.distribution()
	b.soft = own.Add(previous(own).Sub(own).Mul(area))
	b.Clean, b.Labels = torch.Where(box, previous(b.Clean), b.Clean), torch.Where(area.Gt(0.5), previous(b.Labels), b.Labels)
}
