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

// Verify runs a newly read program on its recorded batch and on others. If they disagree, it sets Chunked.
// It draws none of the session's random numbers.
func (p *Program) Verify(s *torch.Session, w graph.Weights) error {
	g, _, err := p.Lower()
	foreign := func(n *graph.Node) bool { _, is := n.Op.(*graph.Foreign); return is }
	if err != nil || !slices.ContainsFunc(g.Nodes, foreign) {
		return err
	}
	levels := []float64{0.5}
	if g.Draw() != nil {
		levels = append(levels, 0.01) // Here dropout keeps every value.
	}
	return s.Scope(func() error {
		batch := p.Steps[0].Shape[0]
		t := trial{p, w, trialImages(s, g.Nodes[0].Shape), false}
		if !slices.ContainsFunc(levels, func(level float64) bool { return !t.agrees(level, 3, 2, 1) }) && !t.sharesDraw() {
			return nil
		}
		t.chunked = true
		if slices.ContainsFunc(levels, func(level float64) bool { return !t.agrees(level, 2) }) {
			return errors.New("an image's logits depend on the rest of its batch, " +
				"as under a batch norm with no running statistics, so it is no fixed classifier")
		}
		p.Chunked = true
		p.Notes = append(p.Notes, fmt.Sprintf("it runs only on batches of %d, as it was exported, which may be slow; "+
			"export it on a larger batch to fix that", batch))
		return nil
	})
}

// A trial runs a program on a few images, with fixed noise.
type trial struct {
	*Program
	weights graph.Weights
	images  *torch.Tensor
	chunked bool
}

func trialImages(s *torch.Session, image []int) *torch.Tensor {
	shape := append([]int{3}, image...)
	x := apply("frac", s.Arange(number.Product(shape)).To(torch.Float64).Square().Mul(math.Phi))
	return x.To(torch.Float32).Reshape(shape...).Mul(torch.New(s, []float32{1, 0.6, 0.3}, 3, 1, 1, 1))
}

// noise is near a level. Where each image has a draw it follows the image, so that a draw which reaches another shows.
func (t trial) noise(level float64) noise {
	return func(s *torch.Session, images *torch.Tensor, shape []int) *torch.Tensor {
		if images == nil || t.chunked {
			return s.Full(torch.Float32, level, shape...)
		}
		own := apply("frac", apply("amax", images, []int{1, 2, 3}).Abs()).Add(0.5).Mul(level)
		return own.Reshape(append(shape[:1:1], slices.Repeat([]int{1}, len(shape)-1)...)...).Expand(shape...)
	}
}

// agrees reports whether the last images, in each of some numbers, get the logits that they do in the recorded batch.
func (t trial) agrees(level float64, counts ...int) bool {
	g, _, _ := t.lower(t.noise(level)) // It has been lowered before.
	s, f, all, batch := t.images.Session(), evaluating(g, t.weights), t.images.Len(), t.Steps[0].Shape[0]
	tolerance := 1e-3
	if slices.ContainsFunc(t.Steps, func(s Step) bool { return s.Type.IsHalf() }) {
		tolerance = 3e-2 // Another batch takes other kernels, which round differently.
	}
	finite := func(z *torch.Tensor) *torch.Tensor { return apply("nan_to_num", z.To(torch.Float32), 0.0, 0.0, 0.0) }
	truth := finite(inChunks(f, t.images, batch)) // A class may be masked by −∞.
	run := f
	if t.chunked {
		run = func(x *torch.Tensor) *torch.Tensor { return inChunks(f, x, batch) }
	}
	return s.Scope(func() error {
		for _, n := range counts {
			got, want := finite(run(t.images.Slice(0, all-n, all))), truth.Slice(0, all-n, all)
			if !slices.Equal(got.Shape(), want.Shape()) || got.Sub(want).Abs().Max().Item() > tolerance*want.Abs().Max().Item() {
				return errors.ErrUnsupported
			}
		}
		return nil
	}) == nil
}

// sharesDraw reports whether a larger batch would share a draw that may be each image's own.
// Only an export of one image leaves that open, since a size of 1 broadcasts.
func (t trial) sharesDraw() bool {
	g, _, _ := t.Lower() // It has been lowered before.
	return t.Steps[0].Shape[0] == 1 && slices.ContainsFunc(g.Nodes, func(n *graph.Node) bool {
		op, foreign := n.Op.(*graph.Foreign)
		return foreign && op.Random != nil && op.Constant
	})
}
