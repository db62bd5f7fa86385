package bounds

import (
	"cmp"
	"context"
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// A network is a model, its graph with the batch norms folded, and the norms of its layers.
type network struct {
	*models.Model
	graph      *graph.Graph
	convention Convention
	matrices   []matrix
	layers     []Layer // of each matrix, once it is measured
	residual   bool
}

// fold makes a network of a model, in float64.
func fold(s *torch.Session, m *models.Model, convention Convention) (*network, error) {
	if err := Check(m.Architecture); err != nil {
		return nil, err
	}
	exact := models.Weights{}
	for _, p := range m.Architecture.Params() {
		if exact[p.Key] = m.Weights[p.Key].Detach().To(torch.Float64); !p.Exact && !allFinite(s, exact[p.Key]) {
			return nil, fault.Newf("%s holds NaN or an infinity, so the model has no norms; its training may have diverged", p.Key)
		}
	}
	n, err := newNetwork(m.With(exact), convention)
	if err != nil {
		return nil, err
	}
	if len(n.matrices) == 0 {
		return nil, fault.Newf("the model has no conv or linear layer, so it has no norms")
	}
	for _, matrix := range n.matrices {
		if !allFinite(s, matrix.weight) {
			return nil, fault.Newf("the batch norm at %s has a negative running variance, so the model has no norms", matrix.Name)
		}
	}
	return n, nil
}

// newNetwork refuses an operator that any of the analyses has no rule for.
func newNetwork(m *models.Model, convention Convention) (_ *network, err error) {
	g, weights := m.WithoutSoftmax().Architecture.Graph().Fold(m.Weights)
	n := &network{Model: m, graph: g, convention: convention}
	n.residual = n.holds("sum")
	n.matrices, err = matricesOf(n.graph, weights)
	return n, cmp.Or(checkRules(g), err)
}

// Check refuses, by name, what a network has that the theorems have no rule for. They are about the logits before any last softmax.
func Check(a models.Architecture) error {
	a, _ = a.WithoutSoftmax()
	return checkRules(a.Graph())
}

func checkRules(g *graph.Graph) error {
	return cmp.Or(g.CheckDescribed("the Lipschitz bound"), checkNested(g))
}

// checkNested refuses branches that cross, as a DenseNet's do, since a layer would then count in several terms.
func checkNested(g *graph.Graph) (err error) {
	seen := map[*graph.Node]bool{}
	var walk func(from, to *graph.Node)
	walk = func(from, to *graph.Node) {
		for n := to; n != from && err == nil; n = n.Fork() {
			if seen[n] {
				err = fault.Newf("the theorems have no rule for branches that cross, as they do after the operator %v", n)
			}
			if seen[n] = true; len(n.Inputs) > 1 {
				for _, branch := range n.Inputs {
					walk(n.Fork(), branch)
				}
			}
		}
	}
	walk(g.Nodes[0], g.Output())
	return err
}

func allFinite(s *torch.Session, t *torch.Tensor) (ok bool) {
	s.Do(func() { ok = t.IsFinite().Not().Sum().Item() == 0 })
	return ok
}

// holds reports whether the network has an operator of some kind.
func (n *network) holds(kind string) bool {
	return slices.ContainsFunc(n.graph.Nodes, func(node *graph.Node) bool { return node.Op.Kind() == kind })
}

// visit calls f on each matrix, under a progress bar, until it is interrupted.
func (n *network) visit(ctx context.Context, name string, f func(i int, m matrix)) error {
	var weights int64
	for _, m := range n.matrices {
		weights += int64(m.weight.Numel())
	}
	bar := progress.Start(ctx, name, weights)
	defer bar.Finish()
	for i, m := range n.matrices {
		if err := ctx.Err(); err != nil {
			return err
		}
		m.weight.Session().Do(func() { f(i, m) })
		bar.Add(int64(m.weight.Numel()))
	}
	return nil
}

// estimate measures all the norms but the proven ones.
func (n *network) estimate(ctx context.Context) error {
	return n.visit(ctx, "layer norms", func(_ int, m matrix) { n.layers = append(n.layers, m.measure(n.convention)) })
}

// prove adds the proven spectral norms, and returns the network's Lipschitz bound.
func (n *network) prove(ctx context.Context) (lnL float64, err error) {
	asOperator := map[string]float64{}
	err = n.visit(ctx, "upper bounds", func(i int, m matrix) {
		asOperator[m.Name] = m.upper(Operator)
		if n.layers[i].SpectralUpper = asOperator[m.Name]; n.convention == Kernel && m.isConv() {
			n.layers[i].SpectralUpper = m.upper(Kernel)
		}
	})
	return graph.LnLipschitz(n.graph.Nodes[0], asOperator)(n.graph.Output()), err
}

// longestSide is the most rows or columns of any term.
func (n *network) longestSide() int {
	longest := n.terms(estimated).width()
	for _, m := range n.matrices {
		_, columns := m.shape(n.convention)
		longest = max(longest, columns)
	}
	return longest
}

// Log10Phi returns the spectral complexity Φ of a model, or nil if a layer is
// zero or not finite, or the convention unknown; "" is [Operator]. It works in
// the weights' own precision and proves nothing, so it is cheap enough to follow
// over the epochs.
func Log10Phi(m *models.Model, convention Convention) (phi *float64) {
	params := m.Architecture.Params()
	settings, err := Settings{Convention: convention}.Resolve()
	if len(params) == 0 || err != nil {
		return nil
	}
	m.Weights[params[0].Key].Session().Do(func() {
		n, err := newNetwork(m, settings.Convention)
		if err != nil {
			return
		}
		n.layers = lists.Each(n.matrices, func(m matrix) Layer { return m.measure(n.convention) })
		phi = log10(n.terms(estimated).lnPhi())
	})
	return phi
}
