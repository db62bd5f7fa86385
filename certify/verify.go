package certify

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/advgap/advgap/certify/internal/bab"
	"github.com/advgap/advgap/certify/internal/vnnlib"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// An Answer says whether a property's assertions, which describe a counterexample, can be met.
type Answer string

// The answers, under VNN-COMP's names.
const (
	Unsat    Answer = "unsat"   // no counterexample exists
	Sat      Answer = "sat"     // one was found
	TimedOut Answer = "timeout" // the context's deadline came first
	Unknown  Answer = "unknown" // the search ended with a part too close to call
)

// A Verdict is what [Verify] found.
type Verdict struct {
	Result         Answer    `json:"result"`
	Counterexample []float64 `json:"counterexample,omitempty"` // the flat input
	Outputs        []float64 `json:"outputs,omitempty"`        // of the network there
	Subdomains     int       `json:"subdomains"`               // that branch and bound went through
}

// A verifier decides the cases of one property.
type verifier struct {
	prover
	Verdict
	session *torch.Session
	images  func(*torch.Tensor) *torch.Tensor
}

// Verify decides a VNN-LIB property by branch and bound, until the context's deadline. images turns the property's
// flat inputs into the model's, by reordering and scaling them. The model must pass [CheckUnrolled].
func Verify(ctx context.Context, s *torch.Session, m *models.Model, images func(*torch.Tensor) *torch.Tensor,
	property io.Reader) (*Verdict, error) {
	p, err := vnnlib.Read(property)
	if err != nil {
		return nil, fault.Newf("%w", err)
	} else if in, out := m.Architecture.InputShape().Size(), m.Architecture.Classes(); p.Inputs != in || p.Outputs != out {
		return nil, fault.Newf("it has %d inputs and %d outputs, but the network has %d and %d", p.Inputs, p.Outputs, in, out)
	}
	v := verifier{Verdict: Verdict{Result: Unsat}, session: s, images: images}
	err = s.Scope(func() error {
		v.prover = Task{Model: m}.prover()
		return v.decide(ctx, p.Cases)
	})
	if err != nil || errors.Is(ctx.Err(), context.Canceled) {
		return nil, cmp.Or(err, ctx.Err())
	}
	return &v.Verdict, nil
}

func (v *verifier) decide(ctx context.Context, cases []vnnlib.Case) error {
	circuit, outputs := v.unroll(v.session)
	forms := make([][]bab.Form, len(cases))
	for i, c := range cases {
		for _, clause := range c.Clauses {
			if v.softmax && slices.ContainsFunc(clause, func(c vnnlib.Constraint) bool { return !comparesTwo(c) }) {
				return fault.Newf("the network ends in a softmax, so its outputs can only be compared with each other")
			}
			forms[i] = append(forms[i], violation(circuit, outputs, clause))
		}
	}
	solver, bar := bab.NewSolver(circuit, torch.Library().Threads), progress.Start(ctx, "verifying", int64(len(cases)))
	defer bar.Finish()
	for i := 0; i < len(cases) && v.Result != Sat && v.Result != TimedOut; i++ {
		err := v.session.Scope(func() error {
			problem, err := v.problem(cases[i])
			if err != nil {
				return err
			}
			problem.Forms, problem.Progress = forms[i], func(bounded, open int) {
				bar.Notef("%d subdomains bounded, %d open", bounded, open)
				bar.Add(0)
			}
			result := solver.Solve(ctx, problem)
			switch v.Subdomains += result.Subdomains; {
			case result.Refuted:
				v.Result = Sat
			case result.Bound > problem.Threshold:
			case ctx.Err() != nil:
				v.Result = TimedOut
			default:
				v.Result = Unknown
			}
			return nil
		})
		if bar.Add(1); err != nil {
			return err
		}
	}
	return nil
}

func comparesTwo(c vnnlib.Constraint) bool {
	return len(c.Terms) == 2 && c.Terms[0].Weight == -c.Terms[1].Weight && c.Constant == 0
}

// scale is how much more rounding can move a constraint than a difference of two outputs.
func scale(c vnnlib.Constraint) (scale float64) {
	for _, t := range c.Terms {
		scale += math.Abs(t.Weight) / 2
	}
	return cmp.Or(scale, 1)
}

// violation returns a form that is positive wherever the outputs fail a clause: the largest of its constraints.
func violation(circuit *bab.Circuit, outputs []bab.Neuron, clause []vnnlib.Constraint) bab.Form {
	forms := lists.Each(clause, func(c vnnlib.Constraint) bab.Form {
		divisor := scale(c)
		return bab.Form{
			Sources:  lists.Each(c.Terms, func(t vnnlib.Term) bab.Neuron { return outputs[t.Index] }),
			Weights:  lists.Each(c.Terms, func(t vnnlib.Term) float64 { return t.Weight / divisor }),
			Constant: (c.Constant - 0x1p-17*math.Abs(c.Constant)) / divisor, // Outputs that come near it are as large, and round so much.
		}
	})
	switch len(forms) {
	case 0:
		return bab.Form{Constant: -1}
	case 1:
		return forms[0]
	}
	each := lists.Each(forms, func(f bab.Form) bab.Neuron { return circuit.One(bab.Linear, f) })
	return bab.Form{Sources: []bab.Neuron{circuit.Max(each...)}, Weights: []float64{1}}
}

// normalized turns flat inputs into the network's.
func (v *verifier) normalized(inputs *torch.Tensor) *torch.Tensor {
	mean, std := moments(v.Model.Normalization, inputs)
	return v.images(inputs).Sub(mean).Div(std).ChannelsLast()
}

// evaluate returns the logits of flat inputs, in float64 and as the model is used.
func (v *verifier) evaluate(inputs *torch.Tensor) (exact, single *torch.Tensor) {
	return v.exact(v.normalized(inputs)), v.single(v.images(inputs.To(torch.Float32)))
}

// problem has a case's box, widened to the float32 values that its ends round to, and the allowance for rounding.
func (v *verifier) problem(c vnnlib.Case) (bab.Problem, error) {
	low, high := torch.New(v.session, c.Low, 1, len(c.Low)), torch.New(v.session, c.High, 1, len(c.High))
	const corners, least = 16, 0x1p-40 // The least covers float64's own rounding, where every probe's outputs are 0.
	v.session.Seed(0)
	probes := torch.Cat(0, low, high, low.Add(high).Div(2), torch.Where(v.session.Rand(corners, len(c.Low)).Lt(0.5), low, high))
	allowance := max(least, v.allowance(v.evaluate(probes)).Max().Item())
	rounded := func(x *torch.Tensor) *torch.Tensor { return x.To(torch.Float32).To(torch.Float64) }
	low, high = low.Minimum(rounded(low)), high.Maximum(rounded(high))
	low, high = v.normalized(low), v.normalized(high)
	return bab.Problem{
		Region: interval{low: low.Minimum(high), high: high.Maximum(low)}.region(), Threshold: allowance,
		Confirm: func(input []float64) (holds bool) {
			v.session.Do(func() { holds = v.confirm(c, v.flat(c, input)) })
			return holds
		},
	}, checkFinite([]float64{allowance})
}

// flat turns a circuit's input into the property's. Each value lies in the box, and is a float32 if the box has one.
func (v *verifier) flat(c vnnlib.Case, input []float64) []float64 {
	ones := v.session.Full(torch.Float64, 1, 1, len(input))
	unit := v.images(ones)
	places := torch.Values[int](v.images(ones.Mul(v.session.Arange(len(input)))).Div(unit).Round())
	flat := make([]float64, len(input))
	for i, value := range torch.Values[float64](v.pixels(v.session, input).Div(unit)) {
		low, high := c.Low[places[i]], c.High[places[i]]
		x := float32(min(max(value, low), high))
		if float64(x) < low {
			x = math.Nextafter32(x, math.MaxFloat32)
		} else if float64(x) > high {
			x = math.Nextafter32(x, -math.MaxFloat32)
		}
		flat[places[i]] = min(max(float64(x), low), high)
	}
	return flat
}

// confirm keeps an input if it meets a clause in both precisions, with room for another runtime's rounding.
// A constraint that is exactly zero in both needs none behind a last ReLU, whose outputs tie like that in any runtime.
func (v *verifier) confirm(c vnnlib.Case, flat []float64) bool {
	inputs := torch.New(v.session, flat, 1, len(flat))
	exact, single := v.evaluate(inputs)
	room, doubles, singles := v.allowance(exact, single).Item()/8, torch.Values[float64](exact), torch.Values[float64](single)
	fails := func(c vnnlib.Constraint) bool {
		a, b := c.Constant, c.Constant
		for _, t := range c.Terms {
			a, b = a+t.Weight*doubles[t.Index], b+t.Weight*singles[t.Index]
		}
		return !(max(a, b) <= -room*scale(c) || a == 0 && b == 0 && (len(c.Terms) == 0 || v.Output().Op == graph.ReLU))
	}
	if !slices.ContainsFunc(c.Clauses, func(clause []vnnlib.Constraint) bool { return !slices.ContainsFunc(clause, fails) }) {
		return false
	}
	outputs := v.Model.Freeze(torch.Float32)(v.images(inputs.To(torch.Float32)))
	v.Counterexample, v.Outputs = flat, torch.Values[float64](outputs)
	return true
}
