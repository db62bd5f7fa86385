package train

import (
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// Both take the gradient at weights that have climbed the loss a little, and so favour flat minima.
func init() {
	// Foret et al., "Sharpness-Aware Minimization for Efficiently Improving Generalization": w + ρ·g/‖g‖.
	RegisterRegulariser(Regulariser{
		Name: "sam", Usage: "sharpness-aware minimisation, at the radius `RHO`, such as 0.05",
		New: func(rho float64, _ *models.Model) Hook {
			return Hook{Displace: func(_, gradients []*torch.Tensor) []*torch.Tensor {
				scale := jointNorm(gradients).Add(1e-12).Pow(-1).Mul(rho)
				return lists.Each(gradients, func(g *torch.Tensor) *torch.Tensor { return g.Mul(scale) })
			}}
		},
	})
	// Wu et al., "Adversarial Weight Perturbation Helps Robust Generalization": w + γ‖w‖·g/‖g‖ in each conv and linear layer.
	RegisterRegulariser(Regulariser{
		Name: "awp", Usage: "adversarial weight perturbation, by the share `GAMMA` of each layer's norm, such as 0.01",
		New: func(gamma float64, _ *models.Model) Hook {
			return Hook{Displace: func(weights, gradients []*torch.Tensor) []*torch.Tensor {
				by := make([]*torch.Tensor, len(weights))
				for i, w := range weights {
					if len(w.Shape()) > 1 {
						by[i] = gradients[i].Mul(w.Norm(2).Mul(gamma).Div(gradients[i].Norm(2).Add(1e-20)))
					}
				}
				return by
			}}
		},
	})
}

// jointNorm is the L2 norm of all the tensors' values together.
func jointNorm(tensors []*torch.Tensor) *torch.Tensor {
	squares := tensors[0].Square().Sum()
	for _, t := range tensors[1:] {
		squares = squares.Add(t.Square().Sum())
	}
	return squares.Sqrt()
}
