package torch

// #include "native.h"
import "C"

import "slices"

// Repeat returns f made ready for many calls, until the current scope ends. Each
// result is valid until the next call, and no longer than that call's scope.
//
// On a device with [GPUOptions.Graphs], f's kernels are recorded once and then
// launched as one CUDA graph, unless f makes [Session.Waits], is very long or
// cannot be recorded, or the inputs' shapes differ from the first call's. So f must
// do the same work at each call, on its inputs and on tensors that it changes only in place.
func Repeat[T any](s *Session, f func(inputs ...*Tensor) T) func(inputs ...*Tensor) T {
	if !s.device.options.Graphs {
		return f
	}
	const warmUp = 2       // calls in which cuDNN chooses its kernels
	const longest = 50_000 // operators; nothing can interrupt a replay
	g := &graph{session: s}
	s.owned = append(s.owned, g)
	var result T
	calls, eager := 0, false
	return func(inputs ...*Tensor) T {
		if eager || !g.load(inputs) {
			return f(inputs...)
		}
		if calls++; calls <= warmUp {
			waits, operators := s.waits, s.calls
			defer func() { eager = s.waits > waits || s.calls-operators > longest }()
			return f(g.inputs...)
		}
		// Some operators wait inside, as x[mask] = v does. A recording runs nothing, and any other failure will recur.
		if g.handle == 0 && g.record(func() { result = f(g.inputs...) }) != nil {
			eager = true
			g.free()
			return f(inputs...)
		}
		check("replay a CUDA graph", C.advgap_graph_replay(g.handle))
		return result
	}
}

// Waits counts the times that the host has had to wait for the device: each
// copy to or from it, and each operator whose output's shape depends on values.
func (s *Session) Waits() int { return s.waits }

var waitingOperators = []string{"nonzero", "masked_select", "_local_scalar_dense", "item"}

// A graph owns its inputs and the tensors that its recording made.
type graph struct {
	session *Session
	handle  C.advgap_handle
	inputs  []*Tensor
	owned   []resource
}

// keep calls f, and moves the tensors that it makes from the current scope to the graph.
func (g *graph) keep(f func()) {
	s := g.session
	start := len(s.owned)
	f()
	g.owned, s.owned = append(g.owned, s.owned[start:]...), s.owned[:start]
}

// load copies inputs to where the kernels read them, if they have the first call's shapes.
func (g *graph) load(inputs []*Tensor) bool {
	if g.inputs == nil {
		g.keep(func() {
			for _, input := range inputs {
				g.inputs = append(g.inputs, input.ZerosLike())
			}
		})
	}
	if !slices.EqualFunc(g.inputs, inputs, func(a, b *Tensor) bool { return a.layout() == b.layout() }) {
		return false
	}
	for i, input := range inputs {
		g.inputs[i].CopyFrom(input)
	}
	return true
}

func (g *graph) record(f func()) error {
	const op = "record a CUDA graph"
	return g.session.Scope(func() error {
		var handle C.advgap_handle
		check(op, C.advgap_graph_begin(g.session.generator, &handle))
		g.handle = handle
		defer func() { check(op, C.advgap_graph_end(handle)) }()
		g.keep(f)
		return nil
	})
}

func (g *graph) free() {
	for _, r := range g.owned {
		r.free()
	}
	C.advgap_graph_free(g.handle)
	g.handle, g.owned = 0, nil
}
