package certify

import (
	"cmp"
	"slices"

	"github.com/advgap/advgap/certify/internal/bab"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// The limits of a circuit. At either, one thread can take about 2 GB.
const (
	mostWeights = 1 << 27
	mostValues  = 1 << 20
)

// CheckUnrolled is [Check] that also refuses a network which is too large for α-CROWN and branch and bound.
func CheckUnrolled(a models.Architecture) error {
	if err := Check(a); err != nil {
		return err
	}
	a, _ = a.WithoutSoftmax()
	var weights, values float64
	for _, n := range a.Graph().Nodes {
		size := number.Volume(n.Shape)
		switch op := n.Op.(type) {
		case graph.Affine:
			weights += size * float64(n.Params()[0].FanIn)
		case graph.AvgPool:
			weights += size * float64(op.Kernel*op.Kernel)
		case graph.MaxPool:
			size *= float64(2 * op.Kernel * op.Kernel)
		}
		values += size
	}
	if weights > mostWeights || values > mostValues {
		return fault.Newf("the network has %.3g multiply-adds and %.3g values for an image, and α-CROWN and branch and bound "+
			"take at most %.3g and %.3g", weights, values, float64(mostWeights), float64(mostValues))
	}
	return nil
}

// An unrolling writes a network as a circuit. A rule gets the values of a node's inputs one after the other, and
// lists its own, each in C, H, W order.
type unrolling struct {
	network
	*bab.Circuit
	session *torch.Session
	reader  map[*graph.Node]*graph.Node // of a node that has only one
}

// unroll returns the network's circuit, and its outputs there.
func (net network) unroll(s *torch.Session) (*bab.Circuit, []bab.Neuron) {
	inputs := number.Product(net.Nodes[0].Shape)
	u, readers := unrolling{net, bab.NewCircuit(inputs), s, map[*graph.Node]*graph.Node{}}, net.Readers()
	for _, n := range net.Nodes {
		for _, in := range n.Inputs {
			if readers[in] == 1 {
				u.reader[in] = n
			}
		}
	}
	values := map[*graph.Node][]bab.Neuron{net.Nodes[0]: tabulate(inputs, func(i int) bab.Neuron { return bab.Neuron(i) })}
	for _, n := range net.Nodes[1:] {
		var in []bab.Neuron
		for _, input := range n.Inputs {
			in = append(in, values[input]...)
		}
		s.Do(func() { values[n] = rules[n.Op.Kind()].unroll(u, n, in) })
	}
	return u.Circuit, values[net.Output()]
}

func tabulate(n int, f func(i int) bab.Neuron) []bab.Neuron {
	values := make([]bab.Neuron, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}

// ending is the activation that a node's neurons apply on behalf of its only reader.
func (u unrolling) ending(n *graph.Node) bab.Activation {
	reader := u.reader[n]
	switch {
	case reader == nil || !slices.Contains([]string{"conv", "linear", "batch_norm", "sum"}, n.Op.Kind()):
	case reader.Op.Kind() == "relu" && !u.awaitsPool(reader):
		return bab.ReLU
	case reader.Op.Kind() == "sigmoid":
		return bab.Sigmoid
	}
	return bab.Linear
}

// awaitsPool reports whether a node is a ReLU that is left until after the max pool that reads it. They commute,
// and the pool then compares linear values.
func (u unrolling) awaitsPool(n *graph.Node) bool {
	return n.Op.Kind() == "relu" && u.reader[n] != nil && u.reader[n].Op.Kind() == "max_pool"
}

func (u unrolling) weighted(a bab.Activation, constant float64, weights []float64, sources ...bab.Neuron) bab.Neuron {
	return u.One(a, bab.Form{Sources: sources, Weights: weights, Constant: constant})
}

func (u unrolling) same(_ *graph.Node, in []bab.Neuron) []bab.Neuron { return in }

// move is the rule of an operator that only moves values and adds zeros. It is run on the neurons' numbers.
func (u unrolling) move(n *graph.Node, in []bab.Neuron) []bab.Neuron {
	numbers := torch.New(u.session, number.Convert[float64](in), append([]int{1}, n.Inputs[0].Shape...)...)
	moved := n.Forward(u.weights, u.mode, numbers.Sub(int(bab.Zero))).Add(int(bab.Zero))
	return number.Convert[bab.Neuron](torch.Values[int](moved))
}

// rows returns a layer's weights for each output, and its biases.
func (u unrolling) rows(n *graph.Node) (rows [][]float64, bias []float64) {
	weight := torch.Values[float64](u.weights[n.Name()+".weight"])
	if bias = make([]float64, n.Shape[0]); u.weights[n.Name()+".bias"] != nil {
		bias = torch.Values[float64](u.weights[n.Name()+".bias"])
	}
	return slices.Collect(slices.Chunk(weight, len(weight)/n.Shape[0])), bias
}

func (u unrolling) linear(n *graph.Node, in []bab.Neuron) []bab.Neuron {
	rows, bias := u.rows(n)
	first := u.Add(u.ending(n), in, rows, bias)
	return tabulate(len(rows), func(i int) bab.Neuron { return first + bab.Neuron(i) })
}

// window lists a rectangle of one channel's values, row by row, with padding in place of those outside the image.
func window(in []bab.Neuron, shape []int, channel, top, left, height, width, dilation int, padding bab.Neuron) []bab.Neuron {
	return tabulate(height*width, func(i int) bab.Neuron {
		if y, x := top+i/width*dilation, left+i%width*dilation; min(y, x) >= 0 && y < shape[1] && x < shape[2] {
			return in[(channel*shape[1]+y)*shape[2]+x]
		}
		return padding
	})
}

func (u unrolling) conv(n *graph.Node, in []bab.Neuron) []bab.Neuron {
	c, shape, plane := n.Op.(graph.Conv), n.Inputs[0].Shape, n.Shape[1]*n.Shape[2]
	rows, bias := u.rows(n)
	groups, values := max(c.Groups, 1), make([]bab.Neuron, c.Out*plane)
	height, width := c.Sides()
	ins, outs := shape[0]/groups, c.Out/groups
	for pixel := range plane {
		top, left := pixel/n.Shape[2]*c.Stride-c.Padding-c.Pad[2], pixel%n.Shape[2]*c.Stride-c.Padding-c.Pad[0]
		for g := range groups {
			var sources []bab.Neuron
			for channel := range ins {
				taps := window(in, shape, g*ins+channel, top, left, height, width, max(c.Dilation, 1), bab.Zero)
				sources = append(sources, taps...)
			}
			first := u.Add(u.ending(n), sources, rows[g*outs:][:outs], bias[g*outs:][:outs])
			for i := range outs {
				values[(g*outs+i)*plane+pixel] = first + bab.Neuron(i)
			}
		}
	}
	return values
}

// byPixel makes a node's values with each pixel's channels together, since neighbours in a circuit share their passes.
func byPixel(n *graph.Node, f func(channel, place int) bab.Neuron) []bab.Neuron {
	values, plane := make([]bab.Neuron, number.Product(n.Shape)), number.Product(n.Shape[1:])
	for pixel := range plane {
		for channel := range n.Shape[0] {
			values[channel*plane+pixel] = f(channel, channel*plane+pixel)
		}
	}
	return values
}

func (u unrolling) norm(n *graph.Node, in []bab.Neuron) []bab.Neuron {
	scale, shift := n.Op.(graph.BatchNorm).Diagonal(u.weights)
	scales, shifts := torch.Values[float64](scale), torch.Values[float64](shift)
	return byPixel(n, func(c, i int) bab.Neuron { return u.weighted(u.ending(n), shifts[c], scales[c:c+1], in[i]) })
}

func (u unrolling) sum(n *graph.Node, in []bab.Neuron) []bab.Neuron {
	ones, size := slices.Repeat([]float64{1}, len(n.Inputs)), number.Product(n.Shape)
	return byPixel(n, func(_, i int) bab.Neuron {
		return u.weighted(u.ending(n), 0, ones, tabulate(len(ones), func(k int) bab.Neuron { return in[k*size+i] })...)
	})
}

// pool gives f the place and the values of each window, without the padding.
func pool(n *graph.Node, in []bab.Neuron, kernel, stride, padding int, f func(int, []bab.Neuron) bab.Neuron) []bab.Neuron {
	const outside = bab.Zero - 1
	stride = cmp.Or(stride, kernel)
	return byPixel(n, func(channel, i int) bab.Neuron {
		top, left := i/n.Shape[2]%n.Shape[1]*stride-padding, i%n.Shape[2]*stride-padding
		all := window(in, n.Inputs[0].Shape, channel, top, left, kernel, kernel, 1, outside)
		return f(i, slices.DeleteFunc(all, func(v bab.Neuron) bool { return v == outside }))
	})
}

func (u unrolling) mean(of []bab.Neuron, share float64) bab.Neuron {
	return u.weighted(bab.Linear, 0, slices.Repeat([]float64{share}, len(of)), of...)
}

func (u unrolling) avgPool(n *graph.Node, in []bab.Neuron) []bab.Neuron {
	p, shares := n.Op.(graph.AvgPool), torch.Values[float64](u.shares(u.session, n))
	return pool(n, in, p.Kernel, p.Stride, p.Padding, func(i int, of []bab.Neuron) bab.Neuron {
		return u.mean(of, shares[i%len(shares)])
	})
}

func (u unrolling) globalPool(n *graph.Node, in []bab.Neuron) []bab.Neuron {
	plane := len(in) / n.Shape[0]
	return byPixel(n, func(channel, _ int) bab.Neuron { return u.mean(in[channel*plane:][:plane], 1/float64(plane)) })
}

func (u unrolling) maxPool(n *graph.Node, in []bab.Neuron) []bab.Neuron {
	p := n.Op.(graph.MaxPool)
	values := pool(n, in, p.Kernel, p.Stride, p.Padding, func(_ int, of []bab.Neuron) bab.Neuron { return u.Max(of...) })
	if u.awaitsPool(n.Inputs[0]) {
		return u.activate(n, values, bab.ReLU, 1)
	}
	return values
}

func (u unrolling) maxMin(n *graph.Node, in []bab.Neuron) []bab.Neuron {
	half, larger := len(in)/2, make([]bab.Neuron, len(in)/2)
	return byPixel(n, func(_, i int) bab.Neuron {
		if i >= half {
			return u.weighted(bab.Linear, 0, []float64{1, 1, -1}, in[i-half], in[i], larger[i-half])
		}
		larger[i] = u.Max(in[i], in[half+i])
		return larger[i]
	})
}

// activate applies an activation to a multiple of each value.
func (u unrolling) activate(n *graph.Node, in []bab.Neuron, a bab.Activation, factor float64) []bab.Neuron {
	return byPixel(n, func(_, i int) bab.Neuron { return u.weighted(a, 0, []float64{factor}, in[i]) })
}

func (u unrolling) relu(n *graph.Node, in []bab.Neuron) []bab.Neuron {
	if u.awaitsPool(n) || u.ending(n.Inputs[0]) == bab.ReLU {
		return in
	}
	return u.activate(n, in, bab.ReLU, 1)
}

func (u unrolling) leaky(n *graph.Node, in []bab.Neuron) []bab.Neuron {
	leak, positive := n.Op.(graph.Activation).Leak(), u.activate(n, in, bab.ReLU, 1)
	return byPixel(n, func(_, i int) bab.Neuron {
		return u.weighted(bab.Linear, 0, []float64{leak, 1 - leak}, in[i], positive[i])
	})
}

func (u unrolling) sigmoid(n *graph.Node, in []bab.Neuron) []bab.Neuron {
	if u.ending(n.Inputs[0]) == bab.Sigmoid {
		return in
	}
	return u.activate(n, in, bab.Sigmoid, 1)
}

func (u unrolling) tanh(n *graph.Node, in []bab.Neuron) []bab.Neuron {
	logistic := u.activate(n, in, bab.Sigmoid, 2)
	return byPixel(n, func(_, i int) bab.Neuron { return u.weighted(bab.Linear, -1, []float64{2}, logistic[i]) })
}
