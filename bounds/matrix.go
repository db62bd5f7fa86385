package bounds

import (
	"math"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
)

// A matrix is the linear part of a layer with weights.
type matrix struct {
	models.Operator
	kind         string
	weight, bias *torch.Tensor // of a diagonal matrix, its scales and shifts; bias may be nil
}

func asStored(n *graph.Node, w graph.Weights) (weight, bias *torch.Tensor) {
	return w[n.Name()+".weight"], w[n.Name()+".bias"]
}

// matricesOf lists the layers with weights, in order.
func matricesOf(g *graph.Graph, w graph.Weights) (matrices []matrix, err error) {
	for _, n := range g.Nodes {
		if n.Params() == nil {
			continue
		}
		weight, bias := asStored(n, w)
		layer, _ := n.Op.(graph.Layer)
		if diagonal, ok := n.Op.(graph.Diagonal); ok {
			weight, bias = diagonal.Diagonal(w)
		} else if layer = n.Matrix(); layer == nil {
			return nil, fault.Newf("the table of matrices has no rule for the operator %v", n)
		}
		operator := models.Operator{Name: n.Name(), Layer: layer, In: n.Inputs[0].Shape}
		matrices = append(matrices, matrix{operator, layer.Kind(), weight.Detach(), bias})
	}
	return matrices, nil
}

func (m matrix) isConv() bool     { return m.kind == "conv" }
func (m matrix) isDiagonal() bool { return len(m.weight.Shape()) == 1 }

// rows is the weight with a row for each output channel. A diagonal's zeros are left out.
func (m matrix) rows() *torch.Tensor { return m.weight.Reshape(m.weight.Len(), -1) }

// shape returns the numbers of rows and columns.
func (m matrix) shape(convention Convention) (rows, columns int) {
	if convention == Operator {
		out, _ := m.Layer.Output(m.In)
		return number.Product(out), number.Product(m.In)
	}
	if rows = m.weight.Len(); m.isDiagonal() {
		return rows, rows
	}
	return rows, m.weight.Numel() / rows
}

// measure returns all the norms but the proven one.
func (m matrix) measure(convention Convention) Layer {
	layer := Layer{Name: m.Name, Kind: m.kind}
	layer.Units, _ = m.shape(convention)
	m.weight.Session().Do(func() {
		squares := m.rowSquares(convention)
		repeats := float64(layer.Units / squares.Numel()) // a diagonal repeats at every pixel
		layer.Frobenius, layer.Norm21 = math.Sqrt(repeats*squares.Sum().Item()), repeats*squares.Sqrt().Sum().Item()
		switch {
		case m.isDiagonal():
			layer.Spectral = m.weight.Abs().Max().Item()
		case convention == Operator:
			layer.Spectral = reg.Norm(m.Operator, m.weight)
		default:
			layer.Spectral = reg.Norm(reg.Matrix{Columns: m.weight.Numel() / m.weight.Len()}, m.weight)
		}
	})
	return layer
}

// rowSquares returns each row's squared norm. An unrolled row near the border
// lacks the taps that fall on padding.
func (m matrix) rowSquares(convention Convention) *torch.Tensor {
	if !m.isConv() || convention == Kernel {
		return m.rows().To(torch.Float64).Square().Sum(1)
	}
	ones := m.weight.Session().Full(torch.Float64, 1, 1, 1, m.In[1], m.In[2])
	ungrouped := m.Layer.(graph.Conv)
	ungrouped.Groups = 1
	return ungrouped.Apply(m.weight.To(torch.Float64).Square().Sum(1).Unsqueeze(1), ones)
}

// upper returns a proven bound on the spectral norm of a float64 matrix.
func (m matrix) upper(convention Convention) float64 {
	if m.isConv() && convention == Operator {
		return reg.UpperNorm(m.Layer.(graph.Conv), m.In, m.weight)
	}
	return m.singularValues().Max().Item() * reg.RoundingMargin
}

// singularValues are those of the kernel convention.
func (m matrix) singularValues() *torch.Tensor {
	if m.isDiagonal() {
		return m.weight.Abs()
	}
	return reg.SingularValues(m.rows())
}
