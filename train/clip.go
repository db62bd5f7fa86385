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

func (t *trainer) clips() bool { return t.Beta != 0 && !math.IsInf(t.Beta, 1) }

// checkClippable refuses to clip a network with trained weights that clipping would pass over.
func (t *trainer) checkClippable() error {
	if t.clips() && t.Freeze != nil {
		return fault.Newf("clipping would change the frozen layers; leave `beta` or `freeze` out")
	}
	for _, n := range t.Model.Architecture.Graph().Nodes {
		if _, foreign := n.Op.(*graph.Foreign); foreign && t.clips() && slices.ContainsFunc(n.Params(), func(p graph.Param) bool { return p.Trained }) {
			return fault.Newf("clipping has no rule for the operator %v; leave `beta` out", n)
		}
	}
	return nil
}

// clipping holds the norm of each conv and linear layer at or below β. Its state is the power iteration's vectors.
func (t *trainer) clipping() Hook {
	if !t.clips() {
		return Hook{}
	}
	var keys []string
	clippers, vectors := map[string]*reg.Clipper{}, map[string]*torch.Tensor{}
	for _, layer := range t.Model.Architecture.Operators() {
		key := layer.Name + ".weight"
		weight := t.Model.Weights[key]
		var op reg.Operator = layer
		if t.ClipKernel {
			op = reg.Matrix{Columns: weight.Numel() / weight.Len()}
		}
		keys, clippers[key] = append(keys, key), reg.NewClipper(op, weight, t.Beta)
		vectors[key] = clippers[key].Vector
	}
	each := func(clip func(*reg.Clipper, *torch.Tensor) *torch.Tensor) func(models.Weights) {
		return func(w models.Weights) {
			for _, key := range keys {
				w[key] = clip(clippers[key], w[key])
			}
		}
	}
	return Hook{Name: "vector", State: vectors, StepWeights: each((*reg.Clipper).Step), FinalWeights: each((*reg.Clipper).Converged)}
}

// undoesClipping names a kind of layer that scales its input to a size of its own, if the network has one.
func undoesClipping(a models.Architecture) (kind string) {
	a.Walk(func(layer models.Layer, _ []int) {
		if name, rescales := strings.CutSuffix(models.Kind(layer), "_norm"); rescales {
			kind = name + " norm"
		}
	})
	return kind
}
