package attacks

import (
	"slices"
	"testing"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/testkit"
)

// The network is a transformer as an exported program has it: each branch reads a table that is computed from weights alone.
func TestPlacesInAProgram(t *testing.T) {
	g, err := graph.New([]int{4, 8})
	testkit.OK(t, err)
	must := func(n *graph.Node, err error) *graph.Node {
		testkit.OK(t, err)
		return n
	}
	call := func(name string, in ...*graph.Node) *graph.Node {
		return must(g.Call(&graph.Foreign{Name: name, Module: "blocks", Constant: name == "index"}, []int{4, 8}, in...))
	}
	x, want := call("linear", g.Nodes[0]), []graph.Tap{}
	for _, mixer := range []string{"matmul", "avg_pool2d", "linear", "linear"} {
		mixed := call(mixer, call("add", x, call("index", g.Nodes[0])))
		branch := must(g.Add(mixed, call("mul", mixed))) // This sum has no layer on either side, and is no residual one.
		x = must(g.Add(x, branch))
		want = append(want, graph.Tap{Node: branch, Reader: x})
	}
	c, err := within("sgm+ilpd", L2, 1).Resolve()
	testkit.OK(t, err)
	branches, err := residualBranches(newOutline(&graph.Compiled{Graph: g}), c)
	testkit.OK(t, err)
	if !slices.EqualFunc(branches, want, func(a, b graph.Tap) bool { return a.Node == b.Node && a.Reader == b.Reader }) {
		t.Errorf("sgm finds %v, want %v", branches, want)
	}
	if features, err := decayedFeatures(newOutline(&graph.Compiled{Graph: g}), c); err != nil || features[0].Node != want[1].Reader {
		t.Errorf("ilpd finds %v (%v), want the second of the four sums", features, err)
	}
}
