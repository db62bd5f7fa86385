package bounds

import (
	"slices"
	"strings"

	"github.com/advgap/advgap/graph"
)

// traits are the things in a network that a theorem may not allow.
type traits struct {
	residual  bool
	unchained []string // what keeps it from being a chain of matrices and activations
	curved    []string // the activations that do not commute with scaling, as ReLU does
	kinks     []string // the layers that are not smooth
	shifted   []string // the activations that are not 0 at 0, and so act as biases
	lnPools   float64  // the product of the Lipschitz constants of pools, and of activations steeper than 1
	lnLeftOut float64  // the largest constant of a pool
}

const residualSums = "residual sums"

// traitRules says what each operator means for the theorems' assumptions. lnConstant is its own Lipschitz constant.
var traitRules = graph.Rules[func(t *traits, n *graph.Node, lnConstant float64)]{
	"conv": allowed, "linear": allowed, "batch_norm": allowed, "dropout": allowed, "flatten": allowed, "subsample": allowed,

	"sum": unchains(residualSums), "concat": unchains("concatenated branches"),
	"lrn": unchains("local response normalisation"), "layer_norm": unchains("layer normalisation"),

	"avg_pool": pools, "global_avg_pool": pools,
	"max_pool": func(t *traits, n *graph.Node, lnConstant float64) {
		pools(t, n, lnConstant)
		note(&t.kinks, "max pools")
	},
	graph.AnyActivation: func(t *traits, n *graph.Node, lnConstant float64) {
		own, name := n.Op.(graph.Activation).Traits(), strings.NewReplacer("relu", "ReLU", "_", " ").Replace(n.Op.Kind())
		if t.lnPools += max(0, lnConstant); !own.Smooth {
			note(&t.kinks, name)
		}
		if !own.Homogeneous {
			note(&t.curved, name)
		}
		if !own.KeepsZero {
			note(&t.shifted, name+" (not 0 at 0)")
		}
	},
}

func allowed(*traits, *graph.Node, float64) {}

func unchains(phrase string) func(*traits, *graph.Node, float64) {
	return func(t *traits, _ *graph.Node, _ float64) { note(&t.unchained, phrase) }
}

func pools(t *traits, _ *graph.Node, lnConstant float64) {
	t.lnPools, t.lnLeftOut = t.lnPools+lnConstant, max(t.lnLeftOut, lnConstant)
}

func note(phrases *[]string, phrase string) {
	if !slices.Contains(*phrases, phrase) {
		*phrases = append(*phrases, phrase)
	}
}

func traitsOf(net *network) (t traits) {
	if slices.ContainsFunc(net.matrices, func(m matrix) bool { return m.bias != nil && m.bias.Abs().Max().Item() > 0 }) {
		t.unchained = []string{"biases (a batch norm's shift is one)"}
	}
	for _, n := range net.graph.Nodes[1:] {
		rule, _ := traitRules.For(n) // The network was checked as it was folded.
		rule(&t, n, lnLipschitz(n.Fork(), nil)(n))
	}
	t.residual = net.residual
	return t
}

// outsideProof lists what Xiao, Sun and Luo's proof does not cover. It moves scale
// from layer to layer, so all that lies between two matrices must commute with scaling.
func (t traits) outsideProof() []string { return slices.Concat(t.unchained, t.curved) }
