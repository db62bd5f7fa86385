package certify

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
)

// CheckLipschitz refuses, by its name, the first operator of a network that has no proven Lipschitz constant.
func CheckLipschitz(a models.Architecture) error {
	a, _ = a.WithoutSoftmax()
	return a.Graph().CheckLipschitz("the Lipschitz certificate")
}

// lipschitz certifies by one forward pass. With the last layer's rows h, and a constant L
// of all before it, z_y − z_j moves by at most L·‖h_y − h_j‖₂ times the perturbation's L2 length.
func (t Task) lipschitz(ctx context.Context, s *torch.Session, images *data.Images, out *Result, bar *progress.Bar) error {
	p := t.prover()
	norms, err := p.norms(ctx)
	if err != nil {
		return err
	}
	out.Lipschitz = new(p.constant(t.Model.Normalization, norms))
	widest := BoxWidth(s, t.Norm, images.Shape)
	rounding := PixelRounding(s, t.Norm, images.Shape)
	err = images.Each(s, max(1, batchValues/p.values()), func(x, y *torch.Tensor) error {
		logits, exact := p.single(x), p.exact(inputSet(t.Model.Normalization, x.To(torch.Float64), attacks.Ball{}).clean)
		gaps := exact.Gather(1, y.Unsqueeze(1)).Sub(exact).Sub(p.allowance(exact, logits).Unsqueeze(1))
		slopes := p.distances(y).Mul(*out.Lipschitz * InL2(t.Norm, 1, images.Shape.Size()))
		least := func(byClass *torch.Tensor) *torch.Tensor { return logit.Without(byClass.Neg(), y).Max(1).Neg() }
		out.Margins = append(out.Margins, torch.Values[float64](least(gaps.AddScaled(slopes, -out.Eps-rounding)))...)
		out.Radii = append(out.Radii, torch.Values[float64](least(torch.Where(gaps.Gt(0), gaps.Div(slopes), 0)).Sub(rounding).Clamp(0, widest))...)
		out.Correct += int(logits.ArgMax(1).Eq(y).Sum().Item())
		bar.Add(int64(y.Len()) * progress.Fine)
		return ctx.Err()
	})
	if err := cmp.Or(err, checkFinite(out.Margins)); err != nil {
		return err
	}
	out.Proven, out.Curve = lists.Each(out.Margins, isPositive), curveOf(out.Radii)
	return nil
}

// norms bounds the spectral norm of each layer's stored weights.
func (net network) norms(ctx context.Context) (map[string]float64, error) {
	norms := map[string]float64{}
	for _, n := range net.body() {
		weight := net.weights[n.Name()+".weight"]
		if diagonal, ok := n.Op.(graph.Diagonal); ok {
			weight, _ = diagonal.Diagonal(net.weights)
		}
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case n.Params() == nil:
		case weight.IsFinite().Not().Sum().Item() > 0:
			return nil, fault.Newf("the weights of %s hold NaN or an infinity, so the model has no Lipschitz constant", n.Name())
		case n.Matrix() != nil:
			norms[n.Name()] = reg.UpperNorm(n.Matrix(), n.Inputs[0].Shape, weight)
		default:
			norms[n.Name()] = weight.Abs().Max().Item() * reg.RoundingMargin
		}
	}
	return norms, nil
}

// constant is L, from the pixels to the input of a last linear layer, or else to the logits.
func (net network) constant(n models.Normalization, norms map[string]float64) float64 {
	lnL := graph.LnLipschitz(net.Nodes[0], norms)(net.Nodes[len(net.body())])
	if len(n.Std) > 0 {
		lnL -= math.Log(slices.Min(n.Std))
	}
	return math.Exp(lnL)
}

// distances returns ‖h_y − h_j‖₂ for each image and class. Without a last linear layer, the rows h are the identity's.
func (net network) distances(y *torch.Tensor) *torch.Tensor {
	last := net.Output()
	if _, isLinear := last.Op.(graph.Linear); !isLinear {
		return isLabel(y, last.Shape[0]).Not().To(torch.Float64).Mul(math.Sqrt2)
	}
	const byDifferences = 2 // A matrix product would lose short distances to cancellation.
	rows := net.weights[last.Name()+".weight"]
	if rows.Len() < y.Len() {
		return y.Session().Call("cdist", rows, rows, 2.0, byDifferences)[0].IndexSelect(0, y)
	}
	return y.Session().Call("cdist", rows.IndexSelect(0, y), rows, 2.0, byDifferences)[0]
}

// Slopes returns a function that gives ε·L·‖h_y − h_j‖₂ for each image and class, if every layer before the last has a norm of
// at most 1. It is for training: differentiable by the last layer, and no proof. The model must pass [CheckLipschitz].
func Slopes(m *models.Model) func(weights graph.Weights, y *torch.Tensor, ball attacks.Ball) *torch.Tensor {
	g, norms := m.WithoutSoftmax().Architecture.Graph(), map[string]float64{}
	for _, n := range g.Nodes {
		norms[n.Name()] = 1
	}
	constant := network{Graph: g}.constant(m.Normalization, norms)
	return func(weights graph.Weights, y *torch.Tensor, ball attacks.Ball) *torch.Tensor {
		length := InL2(ball.Norm, ball.Eps, m.Architecture.InputShape().Size())
		return network{Graph: g, weights: weights}.distances(y).To(torch.Float32).Mul(length * constant)
	}
}
