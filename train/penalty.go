package train

import (
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// The penalty is λ‖∇ₓℓ‖₂ for each image, in pixel units, at the images that are trained on.
func init() {
	RegisterRegulariser(Regulariser{
		Name: "gradient_penalty", Usage: "add `LAMBDA` times the L2 norm of the loss's gradient by the image", needsPlainLoss: true,
		New: func(lambda float64, _ *models.Model) Hook {
			return Hook{
				Batch: func(b *Batch) { b.Attacked = b.Attacked.Variable() },
				Penalty: func(b Batch, logits *torch.Tensor) *torch.Tensor {
					return torch.DifferentiableGrad(b.CrossEntropy(logits).Sum(), b.Attacked)[0].Norm(2, 1, 2, 3).Mul(lambda)
				},
			}
		},
	})
}
