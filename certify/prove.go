package certify

import (
	"context"
	"math"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/torch"
)

const (
	batchValues = 1 << 21 // that the nodes of one batch hold together
	crownImages = 32      // in one batch at most, so that progress shows
)

// A prover bounds a model's margins in float64.
type prover struct {
	network
	Task
	single attacks.Classifier // the model as it is used, in float32
	ball   attacks.Ball
}

// prove is the methods IBP and CROWN.
func (t Task) prove(ctx context.Context, s *torch.Session, images *data.Images, out *Result, bar *progress.Bar) error {
	weights := graph.Weights{}
	for _, p := range t.Model.Architecture.Params() {
		weights[p.Key] = t.Model.Weights[p.Key].Detach().To(torch.Float64)
	}
	p := prover{Task: t, single: t.Model.Freeze(torch.Float32), ball: attacks.Ball{Norm: t.Norm}}
	p.Graph, p.weights = t.Model.Architecture.Graph().Fold(weights)
	// Rounding an attacked image to float32 can take each pixel a little out of the ball.
	p.ball.Eps = out.Eps + t.Norm.Of(s.Full(torch.Float64, 0x1p-23, 1, images.Shape.Size())).Item()

	size := max(1, batchValues/p.values())
	if t.Method == CROWN && !t.VerdictsOnly {
		size = min(size, crownImages)
	}
	return images.Each(s, size, func(x, y *torch.Tensor) error {
		margins, correct, err := p.margins(ctx, x, y, bar)
		out.Margins, out.Correct = append(out.Margins, margins...), out.Correct+correct
		for _, margin := range margins {
			out.Proven = append(out.Proven, margin > 0)
		}
		bar.Add(int64(y.Len()))
		return err
	})
}

// values counts what one image takes in all the nodes, and in the last layer's differences.
func (net network) values() (count int) {
	for _, n := range net.Nodes {
		count += number.Product(n.Shape)
	}
	if last := net.Output(); last.Op.Kind() == "linear" {
		count += last.Shape[0] * last.Inputs[0].Shape[0]
	}
	return count
}

// margins returns each image's proven least margin, and how many are right when clean.
func (p prover) margins(ctx context.Context, x, y *torch.Tensor, bar *progress.Bar) (margins []float64, correct int, err error) {
	inputs := func(x *torch.Tensor) interval { return inputSet(p.Model.Normalization, x.To(torch.Float64), p.ball) }
	input, logits := inputs(x), p.single(x)
	allowance := p.allowance(input.clean, logits)
	margins = leastMargins(p.ibp(input, y), y, allowance)
	var open []int
	for i, right := range torch.Values[bool](logits.ArgMax(1).Eq(y)) {
		if right {
			correct++
		}
		if p.Method == CROWN && (!p.VerdictsOnly || right && margins[i] <= 0) {
			open = append(open, i)
		}
	}
	for some := range slices.Chunk(open, crownImages) {
		err := x.Session().Scope(func() error {
			places := torch.New(x.Session(), some)
			y := y.IndexSelect(0, places)
			least, err := p.crown(ctx, inputs(x.IndexSelect(0, places)), y, bar)
			if err != nil {
				return err
			}
			for j, margin := range leastMargins(least, y, allowance.IndexSelect(0, places)) {
				margins[some[j]] = max(margins[some[j]], margin)
			}
			return nil
		})
		if err != nil {
			return nil, 0, err
		}
	}
	if slices.ContainsFunc(margins, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }) {
		return nil, 0, fault.Newf("the model's logits or their bounds are not finite; its weights hold NaN or overflow")
	}
	return margins, correct, ctx.Err()
}

// leastMargins takes the least of each image's margins over the other classes, less its allowance.
func leastMargins(byClass, y, allowance *torch.Tensor) []float64 {
	return torch.Values[float64](logit.Without(byClass.Neg(), y).Max(1).Neg().Sub(allowance))
}

// allowance is taken off each margin, since the model is used in float32. It is 2⁻¹⁷ of the largest
// logit, and 16 times the most that float32 moves a logit of the clean image.
func (p prover) allowance(clean, logits *torch.Tensor) *torch.Tensor {
	exact := p.Graph.Run(clean, func(n *graph.Node, in ...*torch.Tensor) *torch.Tensor { return n.Forward(p.weights, p.mode, in...) })
	return exact.Abs().Max(1).Mul(0x1p-17).AddScaled(logits.To(torch.Float64).Sub(exact).Abs().Max(1), 16)
}
