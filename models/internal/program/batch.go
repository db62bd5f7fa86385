package program

import (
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

func (c *call) batchChange(shapeOf func(operand int) []int) batchChange {
	for i, o := range c.operands {
		shape := shapeOf(i)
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

// repeats reports whether a constant of this shape has the recorded batch where the input does.
func (b batchChange) repeats(shape []int) bool {
	return b.recorded != nil && len(shape) == len(b.recorded) && shape[b.dim] == b.from && b.recorded[b.dim] == b.from
}

// spread gives the new batch to a constant that was repeated for each image, such as a class token.
func (b batchChange) spread(constant *torch.Tensor) *torch.Tensor {
	shape := constant.Shape()
	if !b.repeats(shape) {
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
	op.Random = inner.Draw()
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
