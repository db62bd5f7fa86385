package certify

import (
	"context"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// CheapProver returns the prover that spares an attack the images which IBP or CROWN certifies. It is nil if they do
// not take the model. Its proofs are of the model in float32.
func CheapProver(ctx context.Context, m *models.Model) attacks.Prover {
	a := m.Architecture.WithoutParametrizations()
	if Check(a) != nil || a.IsRandom() || a.Classes() < 2 {
		return nil
	}
	return func(x, y *torch.Tensor, ball attacks.Ball, worth float64) []bool {
		s, proven := x.Session(), make([]bool, y.Len())
		s.Do(func() {
			p := Task{Model: m.WithoutParametrizations(s), VerdictsOnly: true}.prover()
			shape := data.Shape{Channels: x.Shape()[1], Height: x.Shape()[2], Width: x.Shape()[3]}
			p.ball = attacks.Ball{Norm: ball.Norm, Eps: ball.Eps + PixelRounding(s, ball.Norm, shape)}
			for _, p.Method = range []Method{IBP, CROWN} {
				p.proveWhileItPays(ctx, x, y, proven, p.Method.passes(a)/worth)
			}
		})
		return proven
	}
}

// passes estimates the forward passes of an attack that take as long as certifying one image.
func (m Method) passes(a models.Architecture) float64 {
	const ibpPasses = 20 // Its four passes are in float64, and on libtorch's own kernels.
	return ibpPasses * m.Cost(a) / IBP.Cost(a)
}

// proveWhileItPays certifies the images that are not yet proven, in order and in growing groups. It ends at the first
// group in which it proves less than the share that would pay for it.
func (p prover) proveWhileItPays(ctx context.Context, x, y *torch.Tensor, proven []bool, breakEven float64) {
	var open []int
	for i, isProven := range proven {
		if !isProven {
			open = append(open, i)
		}
	}
	largest := min(max(1, batchValues/p.values()), crownImages)
	for size, share := 1, 1.0; len(open) > 0 && share > breakEven; size = min(2*size, largest) {
		group := open[:min(size, len(open))]
		open, share = open[len(group):], 0
		x.Session().Do(func() {
			rows := torch.New(x.Session(), group)
			margins, _, err := p.margins(ctx, x.IndexSelect(0, rows), y.IndexSelect(0, rows), func(float64) {})
			for j, margin := range margins { // Bounds that overflow prove nothing, and leave the images to the attack.
				if err == nil && margin > 0 {
					proven[group[j]], share = true, share+1/float64(len(group))
				}
			}
		})
	}
}
