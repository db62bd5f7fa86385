package train

import (
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
)

func clips(beta float64) bool { return beta != 0 && !math.IsInf(beta, 1) }

// ClippingVersion is part of the identity of a job that clips this network. It is 0 without batch norms.
func ClippingVersion(a models.Architecture) int {
	if slices.ContainsFunc(a.Graph().Nodes, func(n *graph.Node) bool { return strings.Contains(n.Op.Kind(), "batch_norm") }) {
		return 1
	}
	return 0
}

// checkClippable refuses to clip a network with weights or statistics that clipping would pass over.
func (t *trainer) checkClippable() error {
	if !clips(t.Beta) {
		return nil
	}
	if t.Freeze != nil {
		return fault.Newf("clipping would change the frozen layers; leave `beta` or `freeze` out")
	}
	for _, n := range t.Model.Architecture.Graph().Nodes {
		if n.Constraint() != "" {
			return fault.Newf("the %v has a constraint, which bounds its norm already; leave `beta` out", n)
		}
		trained := slices.ContainsFunc(n.Params(), func(p graph.Param) bool { return p.Trained })
		if op, foreign := n.Op.(*graph.Foreign); foreign && (trained || strings.Contains(op.Name, "batch_norm")) {
			return fault.Newf("clipping has no rule for the operator %v; leave `beta` out", n)
		}
	}
	return nil
}

// A clipping holds the norm of each conv and linear layer at or below β. A nil one clips nothing.
type clipping struct {
	keys     []string                // of the weights that no batch norm folds into
	clippers map[string]*reg.Clipper // by the key of the weight that each divides
	norms    *normClipping           // nil without batch norms
}

// A divisor is max(1, σ/β) for the weight of a model that is no longer trained.
type divisor func(c *reg.Clipper, weight *torch.Tensor) float64

func (t *trainer) newClipping() *clipping {
	if !clips(t.Beta) {
		return nil
	}
	c := &clipping{clippers: map[string]*reg.Clipper{}, norms: t.newNormClipping()}
	for _, layer := range t.Model.Architecture.Operators() {
		key := layer.Name + ".weight"
		weight := t.Model.Weights[key]
		var op reg.Operator = layer
		if t.ClipKernel {
			op = reg.Matrix{Columns: weight.Numel() / weight.Len()}
		}
		folded := c.norms.foldedInto(key)
		for _, n := range folded {
			n.clipper = t.newClipper(op, n.foldedWeight(t.Model.Weights))
			c.clippers[n.Name+".weight"] = n.clipper
		}
		for _, n := range folded { // Each has taken its β from the weight as it was.
			t.flatten(n.clipper, weight, n.foldedWeight(t.Model.Weights))
		}
		if len(folded) == 0 && (!t.Relative || !t.NewHead || layer.Name != t.Model.Architecture.Head()) {
			c.keys, c.clippers[key] = append(c.keys, key), t.newClipper(op, weight)
			t.flatten(c.clippers[key], weight, weight)
		}
	}
	return c
}

func (t *trainer) newClipper(op reg.Operator, weight *torch.Tensor) *reg.Clipper {
	return reg.NewClipper(op, weight, t.layerBeta(func() float64 { return reg.Norm(op, weight) }))
}

// flatten brings a trained layer within a relative β before the first step, by a change that makes its folded weight flat.
func (t *trainer) flatten(c *reg.Clipper, weight, folded *torch.Tensor) {
	if !t.Relative {
		return
	}
	t.session.Do(func() {
		scale := folded.Mul(weight).Flatten(1).Sum(1).Div(weight.Square().Flatten(1).Sum(1)).Unsqueeze(1)
		change := t.session.Call("nan_to_num", c.Flatten(folded).Sub(folded).Flatten(1).Div(scale), 0.0, 0.0, 0.0)[0]
		weight.CopyFrom(weight.Add(change.Reshape(weight.Shape()...)))
	})
}

// layerBeta is the bound of one layer, given its norm at the start.
func (t *trainer) layerBeta(norm func() float64) float64 {
	if t.Relative {
		return max(t.Beta*norm(), 1e-20) // A layer may be all zeros.
	}
	return t.Beta
}

const clipHook = "vector"

// hook clips each step's weights. Its state is the power iteration's vectors, and the batch norms' recent images.
func (c *clipping) hook() Hook {
	if c == nil {
		return Hook{}
	}
	h := Hook{Name: clipHook, State: map[string]*torch.Tensor{}, StepWeights: func(w models.Weights) {
		for _, key := range c.keys {
			w[key] = c.clippers[key].Step(w[key])
		}
		if c.norms != nil {
			c.norms.step(w)
		}
	}}
	for key, clipper := range c.clippers {
		h.State[key] = clipper.Vector
	}
	if c.norms != nil && c.norms.recent != nil {
		h.State["recent images"], h.Batch = c.norms.recent, c.norms.remember
	}
	return h
}

// forward is a step's forward pass.
func (c *clipping) forward(m *models.Model, x *torch.Tensor, mode graph.Mode, precision torch.DType) *torch.Tensor {
	if c == nil || c.norms == nil || mode != graph.Training {
		return m.Forward(x, mode, precision)
	}
	return c.norms.forward(m, x, precision)
}

// finish clips a model that is to be measured or saved.
func (c *clipping) finish(m *models.Model, by divisor) {
	if c == nil {
		return
	}
	for _, key := range c.keys {
		m.Weights[key] = m.Weights[key].Div(by(c.clippers[key], m.Weights[key]))
	}
	if c.norms != nil {
		c.norms.finish(m, by)
	}
}
