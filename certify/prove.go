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
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/models"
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
	single  attacks.Classifier // the model's logits as it is used, in float32
	softmax bool               // whether the model goes on to a softmax
	ball    attacks.Ball
}

func (t Task) prover() prover {
	weights := graph.Weights{}
	for _, p := range t.Model.Architecture.Params() {
		weights[p.Key] = t.Model.Weights[p.Key].Detach().To(torch.Float64)
	}
	plain, softmax := t.Model.Architecture.WithoutSoftmax()
	p := prover{Task: t, single: t.Model.WithoutSoftmax().Freeze(torch.Float32), softmax: softmax}
	p.Graph, p.weights = plain.Graph().Fold(weights)
	return p
}

// CleanMargins returns each clean image's margin in float64, less the allowance for rounding that IBP and CROWN make.
// Other certificates start from it. The model need not pass [Check].
func CleanMargins(ctx context.Context, s *torch.Session, m *models.Model, images *data.Images) (margins []float64, _ error) {
	bar := progress.Start(ctx, "margins in float64", int64(images.Len()))
	defer bar.Finish()
	err := s.Scope(func() error {
		p := Task{Model: m}.prover()
		return images.Each(s, max(1, batchValues/p.values()), func(x, y *torch.Tensor) error {
			exact := p.exact(inputSet(m.Normalization, x.To(torch.Float64), attacks.Ball{Norm: attacks.Linf}).clean)
			margins = append(margins, torch.Values[float64](attacks.Margin(exact, y).Sub(p.allowance(exact, p.single(x))))...)
			bar.Add(int64(y.Len()))
			return ctx.Err()
		})
	})
	return margins, err
}

// prove is the methods IBP and CROWN.
func (t Task) prove(ctx context.Context, s *torch.Session, images *data.Images, out *Result, bar *progress.Bar) error {
	p := t.prover()
	p.ball = attacks.Ball{Norm: t.Norm, Eps: out.Eps + PixelRounding(s, t.Norm, images.Shape)}
	size := max(1, batchValues/p.values())
	if t.Method == CROWN && !t.VerdictsOnly {
		size = min(size, crownImages)
	}
	return images.Each(s, size, func(x, y *torch.Tensor) error {
		done := bar.Part(int64(y.Len()) * progress.Fine)
		margins, correct, err := p.margins(ctx, x, y, done)
		out.Margins, out.Correct = append(out.Margins, margins...), out.Correct+correct
		out.Proven = append(out.Proven, lists.Each(margins, isPositive)...)
		done(1)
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

// margins returns each image's proven least margin, and how many are correct when clean.
func (p prover) margins(ctx context.Context, x, y *torch.Tensor, done progress.Part) (margins []float64, correct int, err error) {
	inputs := func(x *torch.Tensor) interval { return inputSet(p.Model.Normalization, x.To(torch.Float64), p.ball) }
	input, logits := inputs(x), p.single(x)
	allowance := p.allowance(p.exact(input.clean), logits)
	margins = leastMargins(p.ibp(input, y), y, allowance)
	var open []int
	for i, isCorrect := range torch.Values[bool](logits.ArgMax(1).Eq(y)) {
		if isCorrect {
			correct++
		}
		if p.Method == CROWN && (!p.VerdictsOnly || isCorrect && margins[i] <= 0) {
			open = append(open, i)
		}
	}
	tried := 0
	for some := range slices.Chunk(open, crownImages) {
		done := done.Between(float64(tried)/float64(len(open)), float64(tried+len(some))/float64(len(open)))
		tried += len(some)
		err := x.Session().Scope(func() error {
			places := torch.New(x.Session(), some)
			y := y.IndexSelect(0, places)
			least, err := p.crown(ctx, inputs(x.IndexSelect(0, places)), y, done)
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
	return margins, correct, cmp.Or(checkFinite(margins), ctx.Err())
}

func isPositive(margin float64) bool { return margin > 0 }

func checkFinite(margins []float64) error {
	if slices.ContainsFunc(margins, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }) {
		return fault.Newf("the model's logits or their bounds are not finite; its weights hold NaN or an infinity, or overflow")
	}
	return nil
}

// leastMargins takes the least of each image's margins over the other classes, less its allowance.
func leastMargins(byClass, y, allowance *torch.Tensor) []float64 {
	return torch.Values[float64](logit.Without(byClass.Neg(), y).Max(1).Neg().Sub(allowance))
}

// exact returns the logits of normalised images, in float64.
func (p prover) exact(clean *torch.Tensor) *torch.Tensor {
	return p.Graph.Run(clean, func(n *graph.Node, in ...*torch.Tensor) *torch.Tensor { return n.Forward(p.weights, p.mode, in...) })
}

// allowance is taken off each margin, since the model is used in float32. It is 2⁻¹⁷ of the largest
// logit, and 16 times the most that float32 moves a logit of the clean image.
func (p prover) allowance(exact, logits *torch.Tensor) *torch.Tensor {
	allowance := exact.Abs().Max(1).Mul(0x1p-17).AddScaled(logits.To(torch.Float64).Sub(exact).Abs().Max(1), 16)
	if p.softmax { // However small the logits are, it can round two that lie this close to a tie.
		return allowance.Add(0x1p-19)
	}
	return allowance
}
