package bounds

import (
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/lists"
)

// lnLipschitz returns a function that bounds the stretch from one node to any later one that
// depends on the images through it alone. spectral holds each matrix's norm, by its layer's name.
func lnLipschitz(from *graph.Node, spectral map[string]float64) (to func(*graph.Node) float64) {
	known := map[*graph.Node]float64{from: 0}
	to = func(n *graph.Node) float64 {
		if found, ok := known[n]; ok {
			return found
		}
		switch in := lists.Each(n.Inputs, to); {
		case n.Op == graph.Add{}:
			known[n] = lnSum(in...)
		case n.Op == graph.Cat{}:
			known[n] = lnNorm(2, in...)
		case n.Params() != nil:
			known[n] = in[0] + n.Traits().LnLipschitz + ln(spectral[n.Name()])
		default:
			known[n] = in[0] + n.Traits().LnLipschitz
		}
		return known[n]
	}
	return to
}
