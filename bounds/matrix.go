package bounds

import (
	"math"

	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
)

// roundingMargin lifts a proven bound clear of float64's rounding, which moves
// the top singular value of an n×n matrix by about n·2⁻⁵³ of itself.
const roundingMargin = 1 + 1e-9

// A matrix is the linear part of a layer with weights.
type matrix struct {
	models.Operator
	kind         string
	weight, bias *torch.Tensor // of a batch norm, each channel's scale and shift; bias may be nil
}

const convKind, linearKind, diagonalKind = "conv", "linear", "batch_norm"

// matricesOf lists the layers with weights, in order.
func matricesOf(m *models.Model) (matrices []matrix) {
	m.Architecture.Walk(func(layer models.Layer, in []int) {
		name, kind := identify(layer)
		weight, bias := m.Weights[name+".weight"], m.Weights[name+".bias"]
		if norm, ok := layer.(models.BatchNorm); ok {
			weight, bias = norm.Affine(m.Weights)
		}
		if kind != "" {
			matrices = append(matrices, matrix{models.Operator{Name: name, Layer: layer, In: in}, kind, weight.Detach(), bias})
		}
	})
	return matrices
}

// identify returns the name and kind of a layer with weights, and otherwise nothing.
func identify(layer models.Layer) (name, kind string) {
	switch l := layer.(type) {
	case models.Conv:
		return l.Name, convKind
	case models.Linear:
		return l.Name, linearKind
	case models.BatchNorm:
		return l.Name, diagonalKind
	}
	return "", ""
}

// rows is the weight with a row for each output channel. A diagonal's zeros are left out.
func (m matrix) rows() *torch.Tensor { return m.weight.Reshape(m.weight.Len(), -1) }

// shape returns the numbers of rows and columns.
func (m matrix) shape(convention Convention) (rows, columns int) {
	if convention == Operator {
		out, _ := m.Layer.Output(m.In)
		return number.Product(out), number.Product(m.In)
	}
	if rows = m.weight.Len(); m.kind == diagonalKind {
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
		case m.kind == diagonalKind:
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
	if m.kind != convKind || convention == Kernel {
		return m.rows().To(torch.Float64).Square().Sum(1)
	}
	ones := m.weight.Session().Full(torch.Float64, 1, 1, 1, m.In[1], m.In[2])
	return m.Apply(m.weight.To(torch.Float64).Square().Sum(1).Unsqueeze(1), ones)
}

// upper returns a proven bound on the spectral norm of a float64 matrix.
func (m matrix) upper(convention Convention) (sigma float64) {
	const longestUnrolled = 1024
	s := m.weight.Session()
	s.Do(func() {
		switch rows, columns := m.shape(convention); {
		case m.kind != convKind || convention == Kernel:
			sigma = m.singularValues().Max().Item()
		case max(rows, columns) <= longestUnrolled: // the border matters most in small layers
			basis := s.Call("eye", columns, torch.Float64, nil, s.Device())[0].Reshape(append([]int{-1}, m.In...)...)
			sigma = singularValues(m.Apply(m.weight, basis).Flatten(1)).Max().Item()
		default:
			sigma = circularNorm(m.Layer.(models.Conv), m.In, m.weight)
		}
	})
	return sigma * roundingMargin
}

// singularValues are those of the kernel convention.
func (m matrix) singularValues() *torch.Tensor {
	if m.kind == diagonalKind {
		return m.weight.Abs()
	}
	return singularValues(m.rows())
}

// singularValues takes real or complex matrices in the last two dimensions. It
// goes by the smaller Gram matrix, which is several times faster than an SVD and
// as exact for the large values.
func singularValues(a *torch.Tensor) *torch.Tensor {
	s, shape := a.Session(), a.Shape()
	return s.Compute(func() *torch.Tensor {
		left, right := a, s.Call("mH", a)[0]
		if shape[len(shape)-2] > shape[len(shape)-1] {
			left, right = right, left
		}
		return s.Call("linalg_eigvalsh", left.MatMul(right))[0].Maximum(0).Sqrt()
	})
}
