package program

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
)

// BPDA (Athalye et al.) keeps a step's values, and takes its gradient from a differentiable surrogate.
// Autograd cannot follow an integer, so each has a twin in float32 that carries its gradient.

var (
	// identities have their input as their surrogate.
	identities = strings.Fields(`round floor ceil trunc fix sign sgn heaviside bernoulli to
		bitwise_and __and__ bitwise_or __or__`)
	// arithmetic lists the operators on integers that are their own surrogates, on the twins.
	arithmetic = strings.Fields(`add sub rsub mul div true_divide neg abs clamp clamp_min clamp_max clip minimum maximum
		where sum reshape flatten squeeze unsqueeze permute transpose expand slice select cat concat stack flip roll`)
	// comparisons have the sign of their slope by the first operand.
	comparisons = map[string]float64{"gt": 1, "ge": 1, "lt": -1, "le": -1}
)

// A surrogate says where a step's gradient goes.
type surrogate struct {
	sources    []Ref
	step       Step // on the sources; with no operator, it is the one source itself
	replaces   bool // whether autograd would not find this gradient
	lastResort bool // whether it serves only where no other gradient reaches the images
}

func (p *Program) surrogate(s Step) surrogate {
	self, name := s.input(), s.Name()
	identity := func(r Ref) surrogate {
		if r.Step == 0 || !slices.Equal(p.Step(r).Shape, s.Shape) {
			return surrogate{}
		}
		return surrogate{sources: []Ref{r}, replaces: true}
	}
	with := func(op string, other Arg) surrogate {
		step := Step{Op: op, Args: map[string]Arg{"self": s.Args["self"], "other": other}}
		return surrogate{sources: step.Refs(), step: step, replaces: true}
	}
	whole := func(r Ref) bool { return r.Step > 0 && !p.Step(r).Type.hasGradient() }
	other := s.Args["other"]
	switch {
	case name == "normal":
		return identity(s.Args["mean"].Tensor)
	case s.ReadsOnlyShape():
		return surrogate{}
	case s.Op == StraightThrough || name == "expand_as" || name == "to" && s.Type.hasGradient() && !whole(self):
		return surrogate{sources: []Ref{self}}
	case name == "detach":
		return surrogate{sources: []Ref{self}, replaces: true, lastResort: true}
	case comparisons[name] != 0:
		u := with(map[float64]string{1: "sub.Tensor", -1: "rsub.Tensor"}[comparisons[name]], other)
		u.lastResort = true // A mask, as in x·(x > 0), hides nothing.
		return u
	case slices.Contains(identities, name) && s.Type != "bool", name == "sub" && p.isFraction(other.Tensor, self):
		return identity(self)
	case name == "floor_divide" || s.Args["rounding_mode"].Text != nil:
		return with("div.Tensor", other)
	case strings.Contains(name, "shift") && other.Int != nil:
		op := "mul.Tensor"
		if name == "__rshift__" || name == "bitwise_right_shift" {
			op = "div.Tensor"
		}
		return with(op, Arg{Float: new(Float(math.Exp2(s.Number("other", 0))))})
	case s.Op == "where.Scalar":
		rise := Arg{Float: new(Float(s.Number("self", 0) - s.Number("other", 0)))}
		s = s.With("self", s.Args["condition"].Tensor)
		return with("mul.Tensor", rise)
	case name == "index" && len(s.Args["indices"].Tensors) == 1 && !p.needs(self)[Ref{Step: 1}]: // A table of levels.
		return identity(s.Args["indices"].Tensors[0])
	case slices.Contains(arithmetic, name) && slices.ContainsFunc(s.Refs(), whole):
		s.Args = maps.Clone(s.Args)
		delete(s.Args, "dtype")
		// Whole numbers often lie on a clamp's bound, where libtorch gives no gradient from 2.14 on.
		for bound, outward := range map[string]float64{"min": -0.5, "max": 0.5} {
			if s.Args[bound].Int != nil {
				s.Args[bound] = Arg{Float: new(Float(s.Number(bound, 0) + outward))}
			}
		}
		sources := slices.DeleteFunc(s.Refs(), func(r Ref) bool { return r == s.Args["condition"].Tensor })
		return surrogate{sources: sources, step: s}
	case s.Type.hasGradient():
		return surrogate{sources: slices.DeleteFunc(s.Refs(), whole)}
	}
	return surrogate{}
}

// isFraction reports whether a result is what rounding takes off another.
func (p *Program) isFraction(part, of Ref) bool {
	s := p.Step(part)
	return slices.Contains([]string{"remainder", "fmod", "frac"}, s.Name()) && s.input() == of
}

// terms lists what a few sums and differences join.
func (p *Program) terms(r Ref, depth int) []Ref {
	s := p.Step(r)
	if depth == 0 || s.Name() != "add" && s.Name() != "sub" {
		return []Ref{r}
	}
	return slices.Concat([]Ref{r}, p.terms(s.input(), depth-1), p.terms(s.Args["other"].Tensor, depth-1))
}

// ownSurrogate returns x if a result is f + x − x.detach() in any order, as f then gives only the values.
func (p *Program) ownSurrogate(r Ref) (x Ref, found bool) {
	terms := p.terms(r, 2)
	for _, term := range terms {
		if s := p.Step(term); s.Op == "detach" && slices.Contains(terms, s.input()) {
			return s.input(), true
		}
	}
	return x, false
}

// surrogates returns those of the steps that the gradient passes, on its way from the logits to the images.
func (p *Program) surrogates() map[Ref]surrogate {
	all := map[Ref]surrogate{}
	reaches, couldReach := map[Ref]bool{{Step: 1}: true}, map[Ref]bool{{Step: 1}: true}
	for i, s := range p.Steps[1:] {
		own, u := Ref{Step: i + 2}, p.surrogate(s)
		all[own] = u
		for _, r := range u.sources {
			reaches[own] = reaches[own] || reaches[r] && !u.lastResort
			couldReach[own] = couldReach[own] || couldReach[r]
		}
	}
	used := map[Ref]surrogate{}
	passed, cut := map[Ref]bool{p.Output(): true}, map[Ref]bool{p.Output(): true}
	for own := p.Output(); own.Step > 1; own.Step-- {
		u, isCut := all[own], cut[own] && !reaches[own]
		if !passed[own] || !couldReach[own] || u.lastResort && !isCut {
			continue
		}
		if x, found := p.ownSurrogate(own); found && reaches[x] {
			u = surrogate{sources: []Ref{x}}
		}
		used[own] = u
		for _, r := range u.sources {
			passed[r], cut[r] = true, cut[r] || isCut
		}
	}
	return used
}

// WithSurrogates returns the same function with BPDA's gradient, or nil if no step hides a gradient.
func (p *Program) WithSurrogates() *Program {
	surrogates, changed := p.surrogates(), false
	q := &Program{Tensors: p.Tensors, Chunked: p.Chunked, Notes: p.Notes}
	values, twins := map[Ref]Ref{}, map[Ref]Ref{}
	value := func(r Ref) Ref { return cmp.Or(values[r], r) }
	for i, s := range p.Steps {
		own := Ref{Step: i + 1}
		values[own] = q.Add(s.Rewired(value))
		u := surrogates[own]
		carries := func(r Ref) bool { return twins[r].Step > 0 || p.Step(r).Type.hasGradient() && r.Step > 0 }
		hasTwin := func(r Ref) bool { return twins[r].Step > 0 }
		if !slices.ContainsFunc(u.sources, carries) || !u.replaces && !slices.ContainsFunc(u.sources, hasTwin) {
			continue
		}
		source := func(r Ref) Ref {
			if slices.Contains(u.sources, r) {
				return cmp.Or(twins[r], value(r))
			}
			return value(r)
		}
		history, kind := source(u.sources[0]), Float32
		if s.Type.hasGradient() {
			kind = s.Type
		}
		if u.step.Op != "" {
			u.step.Shape, u.step.Type = s.Shape, Float32
			history = q.Add(u.step.Rewired(source))
		}
		step := Step{Op: "to.dtype", Shape: s.Shape, Type: kind, Module: s.Module}
		if kind != Float32 || q.Step(history).Type != Float32 {
			step.Args = map[string]Arg{"self": {Tensor: history}, "dtype": {Int: new(int(kind.dtype()))}}
			history = q.Add(step)
		}
		step.Op, step.Args = StraightThrough, map[string]Arg{"self": {Tensor: history}, "other": {Tensor: values[own]}}
		if twins[own] = q.Add(step); s.Type.hasGradient() {
			values[own], twins[own], changed = twins[own], Ref{}, true
		}
	}
	if !changed {
		return nil
	}
	return q
}
