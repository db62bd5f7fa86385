// Package models declares networks as trees of layers, with PyTorch's parameter
// names. One declaration gives the forward pass, the linear operators, the
// folding of batch norms, the checkpoint keys and the YAML form.
package models

import (
	"errors"
	"fmt"
	"slices"

	"github.com/advgap/advgap/torch"
)

// A Layer is one of this package's layer types. Shapes leave the batch out:
// they are [C, H, W] for images and [N] after [Flatten].
type Layer interface {
	// Output returns the shape that the layer makes of in, or why it cannot take it.
	Output(in []int) ([]int, error)
	forward(p pass, x *torch.Tensor) *torch.Tensor
}

// pass is what the layers of one forward pass share.
type pass struct {
	weights Weights
	mode    Mode
}

// Sequence applies its layers in turn. An empty one is the identity.
type Sequence []Layer

// Output implements [Layer].
func (seq Sequence) Output(in []int) (out []int, err error) {
	out = in
	for _, layer := range seq {
		if out, err = layer.Output(out); err != nil {
			return nil, err
		}
		if !fits(out) {
			return nil, fmt.Errorf("a layer's output %v is over the limit of %d values an image", out, maxActivations)
		}
	}
	return out, nil
}

func (seq Sequence) forward(p pass, x *torch.Tensor) *torch.Tensor {
	x = x.Ref()
	for _, layer := range seq {
		x.Session().Do(func() { x.Set(layer.forward(p, x)) })
	}
	return x
}

// Sum adds the outputs of its branches: a residual connection.
type Sum []Sequence

// Output implements [Layer].
func (sum Sum) Output(in []int) ([]int, error) {
	return join(sum, in, func(a, b []int) ([]int, error) {
		if !slices.Equal(a, b) {
			return nil, fmt.Errorf("the branches of a sum give different shapes, %v and %v", a, b)
		}
		return a, nil
	})
}

func (sum Sum) forward(p pass, x *torch.Tensor) *torch.Tensor {
	total := sum[0].forward(p, x)
	for _, branch := range sum[1:] {
		total = total.Add(branch.forward(p, x))
	}
	return total
}

// Concat joins the outputs of its branches along the channels.
type Concat []Sequence

// Output implements [Layer].
func (concat Concat) Output(in []int) ([]int, error) {
	return join(concat, in, func(a, b []int) ([]int, error) {
		if !slices.Equal(a[1:], b[1:]) {
			return nil, fmt.Errorf("the branches of a concat give different sizes, %v and %v", a, b)
		}
		return append([]int{a[0] + b[0]}, a[1:]...), nil
	})
}

func (concat Concat) forward(p pass, x *torch.Tensor) *torch.Tensor {
	outputs := make([]*torch.Tensor, len(concat))
	for i, branch := range concat {
		outputs[i] = branch.forward(p, x)
	}
	return torch.Cat(1, outputs...)
}

func join(branches []Sequence, in []int, combine func(a, b []int) ([]int, error)) (joined []int, err error) {
	if len(branches) < 2 {
		return nil, errors.New("a sum or concat needs at least two branches; [] is the identity")
	}
	for i, branch := range branches {
		out, err := branch.Output(in)
		if err == nil && i > 0 {
			out, err = combine(joined, out)
		}
		if err != nil {
			return nil, err
		}
		joined = out
	}
	return joined, nil
}

// branchesOf returns the branches of a sum or concatenation, and otherwise nil.
func branchesOf(layer Layer) []Sequence {
	switch l := layer.(type) {
	case Sum:
		return l
	case Concat:
		return l
	case Sequence:
		return []Sequence{l}
	}
	return nil
}

// walk visits the leaves of a valid sequence in order, each with its input shape.
func (seq Sequence) walk(in []int, visit func(Layer, []int)) {
	for _, layer := range seq {
		branches := branchesOf(layer)
		for _, branch := range branches {
			branch.walk(in, visit)
		}
		if branches == nil {
			visit(layer, in)
		}
		in, _ = layer.Output(in)
	}
}

// rewrite returns the tree with f applied to every sequence, inner ones first.
func (seq Sequence) rewrite(f func(Sequence) Sequence) Sequence {
	out := make(Sequence, 0, len(seq))
	for _, layer := range seq {
		branches := slices.Clone(branchesOf(layer))
		for i, branch := range branches {
			branches[i] = branch.rewrite(f)
		}
		switch layer.(type) {
		case Sum:
			out = append(out, Sum(branches))
		case Concat:
			out = append(out, Concat(branches))
		case Sequence:
			out = append(out, branches[0]...)
		default:
			out = append(out, layer)
		}
	}
	return f(out)
}
