package graph_test

import (
	"fmt"

	"github.com/advgap/advgap/graph"
)

// An analysis is a table of rules. This one counts multiplications, and has no rule for a pool.
func ExampleRules() {
	multiplications := graph.Rules[func(*graph.Node) int]{
		"conv": func(n *graph.Node) int { return n.Params()[0].FanIn * n.Shape[0] * n.Shape[1] * n.Shape[2] },
		"silu": func(*graph.Node) int { return 0 },
	}
	g, _ := graph.New([]int{3, 8, 8})
	conv, _ := g.Apply(graph.Conv{Name: "stem", Out: 4, Kernel: 3, Stride: 1}, g.Output())
	_, _ = g.Apply(graph.Activation("silu"), conv)
	fmt.Println(conv, multiplications["conv"](conv), multiplications.Check("the count", g))

	_, _ = g.Apply(graph.MaxPool{Kernel: 2}, g.Output())
	fmt.Println(multiplications.Check("the count", g))
	// Output:
	// conv at stem 3888 <nil>
	// the count has no rule for the operator max_pool
}
