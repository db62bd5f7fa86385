package program

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

// torch.export writes the number of images into shapes. To run on another number, each
// call compares an input's shape with the recorded one, which shows where the batch lies.
// Where that lies in a new shape is a guess, so [Program.Verify] checks the result.

// A batchChange is how a call's input differs from what was recorded. The zero value is no difference.
type batchChange struct {
	recorded []int // the input's shape
	dim      int   // that holds the batch, alone or merged with others
	from, to int   // the numbers of images
}

func (c *call) batchChange(in []*torch.Tensor) batchChange {
	for i, o := range c.operands {
		shape := in[i].Shape()
		for dim := range min(len(shape), len(o.recorded)) {
			if o.batched && shape[dim] != o.recorded[dim] && o.recorded[dim] > 0 {
				return batchChange{o.recorded, dim, c.batch, shape[dim] * c.batch / o.recorded[dim]}
			}
		}
	}
	return batchChange{}
}

// reshaped returns a recorded new shape for the new batch. The batch goes into a dimension that shares
// elements with its old one: one of just its size if there is one, or else the one that begins where it did.
func (b batchChange) reshaped(shape []int) []int {
	if b.recorded == nil {
		return shape
	}
	start, end := number.Product(b.recorded[:b.dim]), number.Product(b.recorded[:b.dim+1])
	chosen, rank := -1, 0
	for dim, length := range shape {
		before := number.Product(shape[:dim])
		if length%b.from != 0 || before > end || before*length < start {
			continue
		}
		own := 1
		if length == b.from {
			own = 3
		} else if before == start && (dim == 0 || dim < len(shape)-1) { // The last holds features.
			own = 2
		}
		if own > rank {
			chosen, rank = dim, own
		}
	}
	return b.scaled(shape, chosen)
}

// expanded returns a recorded expansion for the new batch.
func (b batchChange) expanded(shape []int) []int {
	if b.recorded == nil {
		return shape
	}
	return b.scaled(shape, b.dim+len(shape)-len(b.recorded))
}

func (b batchChange) scaled(shape []int, dim int) []int {
	if dim < 0 {
		panic(&torch.Error{Op: "reshape", Message: "the new shape has no place for the batch"})
	}
	shape = slices.Clone(shape)
	shape[dim] = shape[dim] / b.from * b.to
	return shape
}

// spread gives the new batch to a constant that was repeated for each image, such as a class token.
func (b batchChange) spread(constant *torch.Tensor) *torch.Tensor {
	shape := constant.Shape()
	if b.recorded == nil || len(shape) != len(b.recorded) || shape[b.dim] != b.from || b.recorded[b.dim] != b.from {
		return constant
	}
	return constant.Slice(b.dim, 0, 1).Expand(b.scaled(shape, b.dim)...)
}

// chunked returns a graph that runs another, in evaluation mode, on batches of one size.
func chunked(inner *graph.Graph, params []graph.Param, batch int) (*graph.Graph, error) {
	g, err := graph.New(inner.Nodes[0].Shape)
	if err != nil {
		return nil, err
	}
	op := &graph.Foreign{Name: "chunk", Module: "the fixed batch", Params: params, Forward: func(w graph.Weights, _ graph.Mode, in ...*torch.Tensor) *torch.Tensor {
		return inChunks(evaluating(inner, w), in[0], batch)
	}}
	_, err = g.Call(op, inner.Output().Shape, g.Output())
	return g, err
}

func evaluating(g *graph.Graph, w graph.Weights) func(*torch.Tensor) *torch.Tensor {
	return func(x *torch.Tensor) *torch.Tensor {
		return x.Session().Compute(func() *torch.Tensor {
			return g.Run(x, func(n *graph.Node, in ...*torch.Tensor) *torch.Tensor { return n.Forward(w, graph.Evaluation, in...) })
		})
	}
}

func inChunks(f func(*torch.Tensor) *torch.Tensor, x *torch.Tensor, batch int) *torch.Tensor {
	var logits []*torch.Tensor
	for start := 0; start < x.Len(); start += batch {
		chunk := x.Slice(0, start, start+batch)
		logits = append(logits, f(chunk.Pad(0, 0, 0, 0, 0, 0, 0, batch-chunk.Len())).Slice(0, 0, chunk.Len()))
	}
	return torch.Cat(0, logits...)
}

// Verify runs a newly read program on its recorded batch and on others. If they disagree, it sets Chunked.
func (p *Program) Verify(s *torch.Session, w graph.Weights) error {
	g, _, err := p.Lower()
	if err != nil || !slices.ContainsFunc(g.Nodes, func(n *graph.Node) bool { _, foreign := n.Op.(*graph.Foreign); return foreign }) {
		return err
	}
	return s.Scope(func() error {
		const images = 3
		f, batch := evaluating(g, w), p.Steps[0].Shape[0]
		shape := append([]int{images}, g.Nodes[0].Shape...)
		x := s.Call("frac", s.Arange(number.Product(shape)).To(torch.Float64).Square().Mul(math.Phi))[0].To(torch.Float32).Reshape(shape...)
		x = x.Mul(torch.New(s, []float32{1, 0.6, 0.3}, images, 1, 1, 1))
		tolerance := 1e-3
		if slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Type.IsHalf() }) {
			tolerance = 3e-2 // Another batch takes other kernels, which round differently.
		}
		finite := func(z *torch.Tensor) *torch.Tensor {
			return s.Call("nan_to_num", z.To(torch.Float32), 0.0, 0.0, 0.0)[0]
		}
		truth := finite(inChunks(f, x, batch)) // A class may be masked by −∞.
		agrees := func(f func(*torch.Tensor) *torch.Tensor, n int) bool {
			return s.Scope(func() error {
				got, want := finite(f(x.Slice(0, images-n, images))), truth.Slice(0, images-n, images)
				if !slices.Equal(got.Shape(), want.Shape()) || got.Sub(want).Abs().Max().Item() > tolerance*want.Abs().Max().Item() {
					return errors.ErrUnsupported
				}
				return nil
			}) == nil
		}
		if agrees(f, images) && agrees(f, 2) && agrees(f, 1) {
			return nil
		}
		if !agrees(func(x *torch.Tensor) *torch.Tensor { return inChunks(f, x, batch) }, 2) {
			return errors.New("an image's logits depend on the rest of its batch, as under a batch norm with no running statistics, " +
				"so it is no fixed classifier")
		}
		p.Chunked = true
		p.Notes = append(p.Notes, fmt.Sprintf("it runs only on batches of %d, as it was exported, which may be slow; "+
			"export it on a larger batch to fix that", batch))
		return nil
	})
}
