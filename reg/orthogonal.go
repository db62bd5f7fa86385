package reg

import "github.com/advgap/advgap/torch"

// Orthogonalize returns W = C⁻¹V, where CCᵀ = VVᵀ + tiny·I is a Cholesky factorisation, so that WWᵀ ≤ I (Hu et al.,
// "A Recipe for Improved Certifiable Robustness"). V is the weight as a matrix, transposed if it has more rows than columns.
func Orthogonalize(weight *torch.Tensor) *torch.Tensor {
	s := weight.Session()
	return s.Compute(func() *torch.Tensor {
		v := weight.Flatten(1)
		if v.Len() > v.Shape()[1] {
			return Orthogonalize(v.Permute(1, 0)).Permute(1, 0).Reshape(weight.Shape()...)
		}
		return s.Call("advgap::orthogonalize", v)[0].Reshape(weight.Shape()...)
	})
}

// UnitRows scales each output's weights to length 1.
func UnitRows(weight *torch.Tensor) *torch.Tensor {
	return weight.Session().Compute(func() *torch.Tensor {
		rows := weight.Flatten(1)
		return rows.Div(rows.Norm(2, 1).Maximum(1e-30).Unsqueeze(1)).Reshape(weight.Shape()...)
	})
}
