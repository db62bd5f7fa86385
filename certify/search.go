package certify

import (
	"context"
	"math"
	"time"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify/internal/bab"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/torch"
)

// A searcher runs α-CROWN or branch and bound on one image at a time, with every thread.
type searcher struct {
	prover
	solver  *bab.Solver
	outputs []bab.Neuron
	bar     *progress.Bar
	out     *Result
}

// A subject is one image that is correctly classified, with the allowance for rounding in its margins.
type subject struct {
	x         *torch.Tensor
	label     int
	allowance float64
}

// search is the methods AlphaCROWN and Complete. IBP comes first, on whole batches.
func (t Task) search(ctx context.Context, s *torch.Session, images *data.Images, out *Result, bar *progress.Bar) error {
	p := searcher{prover: t.prover(), bar: bar, out: out}
	p.ball = attacks.Ball{Norm: t.Norm, Eps: out.Eps + PixelRounding(s, t.Norm, images.Shape)}
	circuit, outputs := p.unroll(s)
	p.solver, p.outputs = bab.NewSolver(circuit, torch.Library().Threads), outputs
	err := images.Each(s, max(1, batchValues/p.values()), func(x, y *torch.Tensor) error {
		input, logits := inputSet(t.Model.Normalization, x.To(torch.Float64), p.ball), p.single(x)
		allowance := p.allowance(p.exact(input.clean), logits)
		margins, allowances := leastMargins(p.ibp(input, y), y, allowance), torch.Values[float64](allowance)
		if err := checkFinite(margins); err != nil {
			return err
		}
		predictions := torch.Values[int](logits.ArgMax(1))
		for i, label := range torch.Values[int](y) {
			s.Do(func() {
				p.settle(ctx, subject{x.Slice(0, i, i+1), label, allowances[i]}, predictions[i] == label, margins[i])
			})
			if ctx.Err() != nil {
				break
			}
		}
		return ctx.Err()
	})
	if err == nil && t.Radius {
		out.Curve = curveOf(out.RadiusLow)
	}
	return err
}

// settle adds one image to the result, given its margin by IBP.
func (p searcher) settle(ctx context.Context, image subject, correct bool, margin float64) {
	out, broken, low := p.out, !correct, 0.0
	switch open := correct && margin <= 0; {
	case p.Radius:
		high := new(0.0)
		if correct {
			low, high = p.radius(ctx, image)
		}
		out.RadiusLow, out.RadiusHigh = append(out.RadiusLow, low), append(out.RadiusHigh, high)
	case p.Method == Complete && open:
		bound, distance := p.decide(ctx, image, out.Eps, seconds(p.Timeout))
		margin, broken = max(margin, bound), distance != nil
	case p.Method == AlphaCROWN && (open || !p.VerdictsOnly):
		problem := p.problem(image, p.ball)
		if !p.VerdictsOnly {
			problem.Threshold = math.Inf(1)
		}
		margin = max(margin, p.solver.AlphaCROWN(ctx, problem).Bound-image.allowance)
	}
	if correct {
		out.Correct++
	}
	if p.Method == Complete {
		out.Refuted = append(out.Refuted, broken)
	}
	proven := (margin > 0 || low > 0) && !broken
	if out.Margins, out.Proven = append(out.Margins, margin), append(out.Proven, proven); proven {
		out.Certified++
	}
	p.bar.Notef("%d of %d certified", out.Certified, len(out.Proven))
	p.bar.Add(progress.Fine)
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

// problem asks whether an image's label leads every other class throughout a ball.
func (p searcher) problem(image subject, ball attacks.Ball) bab.Problem {
	problem := bab.Problem{
		Region:    inputSet(p.Model.Normalization, image.x.To(torch.Float64), ball).region(),
		Threshold: image.allowance, Progress: func(_, _ int) { p.bar.Add(0) },
	}
	for j, other := range p.outputs {
		if j != image.label {
			lead := bab.Form{Sources: []bab.Neuron{p.outputs[image.label], other}, Weights: []float64{1, -1}}
			problem.Forms = append(problem.Forms, lead)
		}
	}
	return problem
}

// region is the interval of one image's inputs.
func (v interval) region() bab.Region {
	r := bab.Region{Low: torch.Values[float64](v.low), High: torch.Values[float64](v.high)}
	if v.centre != nil {
		r.Centre, r.Scale = torch.Values[float64](v.centre), torch.Values[float64](v.scale)
	}
	return r
}

// pixels undoes the model's normalisation of a circuit's input.
func (p prover) pixels(s *torch.Session, input []float64) *torch.Tensor {
	x := torch.New(s, input, append([]int{1}, p.Nodes[0].Shape...)...)
	mean, std := moments(p.Model.Normalization, x)
	return x.Mul(std).Add(mean)
}

// decide returns an image's proven margin within a budget, and the distance of an adversarial example if it finds one.
func (p searcher) decide(ctx context.Context, image subject, eps float64,
	limit time.Duration) (margin float64, distance *float64) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	s, shape := image.x.Session(), p.Model.Architecture.InputShape()
	problem := p.problem(image, attacks.Ball{Norm: p.Norm, Eps: eps + PixelRounding(s, p.Norm, shape)})
	problem.Confirm = func(input []float64) bool {
		s.Do(func() {
			clean := image.x.To(torch.Float64)
			exact := attacks.Ball{Norm: p.Norm, Eps: eps}.Project(p.pixels(s, input), clean)
			attacked := exact.To(torch.Float32)
			further := attacked.To(torch.Float64).Sub(clean).Abs().Gt(exact.Sub(clean).Abs()) // Rounding must not leave the ball.
			attacked = torch.Where(further, s.Call("nextafter", attacked, image.x)[0], attacked)
			if int(p.single(attacked).ArgMax(1).Item()) != image.label {
				distance = new(p.Norm.Of(attacked.To(torch.Float64).Sub(clean)).Item())
			}
		})
		return distance != nil
	}
	return p.solver.Solve(ctx, problem).Bound - image.allowance, distance
}
