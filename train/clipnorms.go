package train

import (
	"maps"
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
)

// A clippedNorm is a batch norm in a clipped network. It would undo any scaling of the weight W before it, so σ is the norm of the
// folded layer diag(γ/√(variance + eps))·W, and γ is what is divided.
// One that folds into no layer is diagonal, and each entry is held to β.
type clippedNorm struct {
	graph.BatchNorm
	node    *graph.Node
	layer   string            // the key of W, or ""
	folded  []graph.BatchNorm // into W so far, this one last
	clipper *reg.Clipper      // nil for a diagonal one
	beta    float64           // of a diagonal one
}

func (n *clippedNorm) foldedWeight(w models.Weights) *torch.Tensor {
	rows := w[n.layer].Flatten(1)
	for _, norm := range n.folded {
		scale, _ := norm.Diagonal(w)
		rows = rows.Mul(scale.Unsqueeze(1))
	}
	return rows.Reshape(w[n.layer].Shape()...)
}

// A tensorDivisor is max(1, σ/β) for a folded weight, on the device.
type tensorDivisor func(c *reg.Clipper, weight *torch.Tensor) *torch.Tensor

// A normClipping clips a network's batch norms.
type normClipping struct {
	graph     *graph.Graph
	norms     []*clippedNorm
	unclipped models.Weights // each γ of the step under way

	recent    *torch.Tensor // the images last trained on, newest first; nil if the statistics are to stay as they are
	withClean bool          // whether the objective also trains on the clean images
}

// newNormClipping returns nil for a network without batch norms. It pairs them with layers as [graph.Graph.Fold] does.
func (t *trainer) newNormClipping() *normClipping {
	c := &normClipping{graph: t.Model.Architecture.Graph(), unclipped: models.Weights{}, withClean: t.Objective != ""}
	readers, ends, widest := c.graph.Readers(), map[*graph.Node]clippedNorm{}, 0
	for _, n := range c.graph.Nodes {
		widest = max(widest, number.Product(n.Shape))
		switch op := n.Op.(type) {
		case graph.Affine:
			ends[n] = clippedNorm{layer: n.Name() + ".weight"}
		case graph.BatchNorm:
			norm := clippedNorm{BatchNorm: op, node: n}
			if before, ok := ends[n.Inputs[0]]; ok && readers[n.Inputs[0]] == 1 {
				norm.layer, norm.folded = before.layer, append(slices.Clone(before.folded), op)
				ends[n] = norm
			} else {
				norm.beta = t.layerBeta(func() float64 {
					scale, _ := op.Diagonal(t.Model.Weights)
					return scale.Abs().Max().Item()
				})
			}
			c.norms = append(c.norms, &norm)
		}
	}
	if c.norms == nil {
		return nil
	}
	if t.mode == graph.Training {
		const mostImages, mostValues = 1024, 1 << 25 // They pass through the network together.
		count := min(t.Images.Len(), max(t.BatchSize, min(mostImages, mostValues/widest)))
		c.recent = t.session.Full(torch.Float32, 0, append([]int{count}, c.graph.Nodes[0].Shape...)...)
	}
	return c
}

// foldedInto lists the batch norms that fold into a weight. c may be nil.
func (c *normClipping) foldedInto(key string) []*clippedNorm {
	if c == nil {
		return nil
	}
	return lists.Where(c.norms, func(n *clippedNorm) bool { return n.layer == key })
}

// remember keeps a step's images as the network sees them: augmented, attacked or noisy. One epoch fills c.recent.
func (c *normClipping) remember(b *Batch) {
	images := []*torch.Tensor{b.Attacked.Detach(), c.recent}
	if c.withClean {
		images = slices.Insert(images, 1, b.Clean.Detach())
	}
	c.recent.CopyFrom(torch.Cat(0, images...).Slice(0, 0, c.recent.Len()))
}

// clipped returns a batch norm's γ, clipped under the statistics in w.
func (c *normClipping) clipped(n *clippedNorm, w models.Weights, by tensorDivisor) *torch.Tensor {
	gamma := w[n.Name+".weight"]
	return gamma.Session().Compute(func() *torch.Tensor {
		if n.clipper != nil {
			return gamma.Div(by(n.clipper, n.foldedWeight(w)))
		}
		scale, _ := n.Diagonal(w)
		return gamma.Div(scale.Abs().Div(n.beta).Maximum(1))
	})
}

// step clips a step's weights under the running statistics, which is how its attack sees them.
func (c *normClipping) step(w models.Weights) {
	for _, n := range c.norms {
		key := n.Name + ".weight"
		c.unclipped[key], w[key] = w[key], c.clipped(n, w, (*reg.Clipper).StepDivisor)
	}
}

// forward clips under the batch's own statistics. Gradients flow through those too, or
// training could not see that a layer whose input grows is clipped less.
func (c *normClipping) forward(m *models.Model, x *torch.Tensor, precision torch.DType) *torch.Tensor {
	return x.Session().Compute(func() *torch.Tensor {
		m = m.With(c.unclipped)
		taps, _ := c.fitting(x.Session(), m.Weights, (*reg.Clipper).StepDivisor)
		return m.ForwardTapped(c.graph, taps, x, graph.Training, precision)
	})
}

// finish gives a model the statistics that its clipped layers make of the recent images. The running ones lag behind the weights.
func (c *normClipping) finish(m *models.Model, by divisor) {
	asTensor := func(clipper *reg.Clipper, weight *torch.Tensor) *torch.Tensor {
		return weight.Session().Full(torch.Float32, by(clipper, weight))
	}
	if c.recent == nil {
		for _, n := range c.norms {
			m.Weights[n.Name+".weight"] = c.clipped(n, m.Weights, asTensor)
		}
		return
	}
	taps, fitted := c.fitting(c.recent.Session(), m.Weights, asTensor)
	m.ForwardTapped(c.graph, taps, c.recent, graph.Evaluation, torch.Float32)
	m.Weights = fitted
}

// fitting returns taps under which each batch norm in turn takes its input's statistics, and is clipped under
// them. The order matters, as each clip changes all later statistics. A pass through the taps fills in the returned weights.
func (c *normClipping) fitting(s *torch.Session, weights models.Weights, by tensorDivisor) ([]graph.Tap, models.Weights) {
	var taps []graph.Tap
	w, output := maps.Clone(weights), s.Slot()
	for _, n := range c.norms {
		gamma, mean, variance := n.Name+".weight", n.Name+".running_mean", n.Name+".running_var"
		w[gamma], w[mean], w[variance] = w[gamma].Ref(), w[mean].Ref(), w[variance].Ref()
		others, perChannel := []int{0, 2, 3}[:len(n.node.Shape)], []int{-1, 1, 1}[:len(n.node.Shape)]
		fit := func(input *torch.Tensor) *torch.Tensor {
			x := input.To(torch.Float32)
			if x.Numel() > x.Shape()[1] { // One value a channel has no variance.
				w[mean].Set(x.Mean(others...))
				w[variance].Set(x.Sub(w[mean].Reshape(perChannel...)).Square().Mean(others...))
			}
			w[gamma].Set(c.clipped(n, w, by))
			scale, shift := n.Diagonal(w)
			output.Set(x.Mul(scale.Reshape(perChannel...)).Add(shift.Reshape(perChannel...)).To(input.DType()))
			return input
		}
		// The batch norm itself still runs, to move its running statistics.
		taps = append(taps, graph.Tap{Node: n.node.Inputs[0], Reader: n.node, Change: fit},
			graph.Tap{Node: n.node, Change: func(*torch.Tensor) *torch.Tensor { return output.Ref() }})
	}
	return taps, w
}
