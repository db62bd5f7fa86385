// Package models declares networks as trees of layers, with PyTorch's parameter names.
// Such an architecture has a YAML form, and lowers to the [graph.Graph] that runs it.
package models

import (
	"errors"
	"fmt"
	"slices"

	"github.com/advgap/advgap/graph"
)

// A Layer is one of package graph's layers, or a [Sequence], a [Sum] or a [Concat] of others.
// Shapes leave the batch out: they are [C, H, W] for images and [N] after [graph.Flatten].
type Layer interface {
	// Output returns the shape that the layer makes of in, or why it cannot take it.
	Output(in []int) ([]int, error)
}

// Sequence applies its layers in turn. An empty one is the identity.
type Sequence []Layer

// Sum adds the outputs of its branches: a residual connection.
type Sum []Sequence

// Concat joins the outputs of its branches along the channels.
type Concat []Sequence

// Output implements [Layer].
func (seq Sequence) Output(in []int) ([]int, error) {
	g, err := seq.graph(in)
	if err != nil {
		return nil, err
	}
	return g.Output().Shape, nil
}

// Output implements [Layer].
func (sum Sum) Output(in []int) ([]int, error) { return Sequence{sum}.Output(in) }

// Output implements [Layer].
func (concat Concat) Output(in []int) ([]int, error) { return Sequence{concat}.Output(in) }

func (seq Sequence) graph(in []int) (*graph.Graph, error) {
	g, err := graph.New(in)
	if err == nil {
		_, err = lower(g, seq, g.Output())
	}
	return g, err
}

// lower adds a layer's operators to a graph, and returns the node of its result.
func lower(g *graph.Graph, layer Layer, in *graph.Node) (_ *graph.Node, err error) {
	switch l := layer.(type) {
	case graph.Layer:
		return g.Apply(l, in)
	case Sequence:
		for i := 0; i < len(l) && err == nil; i++ {
			in, err = lower(g, l[i], in)
		}
		return in, err
	case Sum:
		return lowerBranches(g, l, in, g.Add)
	case Concat:
		return lowerBranches(g, l, in, g.Cat)
	}
	return nil, fmt.Errorf("a %T is no layer that advgap knows", layer)
}

func lowerBranches(g *graph.Graph, branches []Sequence, in *graph.Node, join func(...*graph.Node) (*graph.Node, error)) (_ *graph.Node, err error) {
	if len(branches) < 2 {
		return nil, errors.New("a sum or concat needs at least two branches; [] is the identity")
	}
	ends := make([]*graph.Node, len(branches))
	for i, branch := range branches {
		if ends[i], err = lower(g, branch, in); err != nil {
			return nil, err
		}
	}
	return join(ends...)
}

// rewrite returns the tree with what f makes of each operator in its place, and with no sequence directly inside another.
func (seq Sequence) rewrite(f func(Layer) Layer) Sequence {
	each := func(branches []Sequence) []Sequence {
		branches = slices.Clone(branches)
		for i, branch := range branches {
			branches[i] = branch.rewrite(f)
		}
		return branches
	}
	out := Sequence{}
	for _, layer := range seq {
		switch l := layer.(type) {
		case Sum:
			out = append(out, Sum(each(l)))
		case Concat:
			out = append(out, Concat(each(l)))
		case Sequence:
			out = append(out, l.rewrite(f)...)
		default:
			if layer = f(layer); layer != nil {
				out = append(out, layer)
			}
		}
	}
	return slices.Clip(out)
}
