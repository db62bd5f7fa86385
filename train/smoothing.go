package train

import "github.com/advgap/advgap/models"

func init() {
	RegisterRegulariser(Regulariser{
		Name: "label_smoothing", Usage: "spread this `SHARE` of each label evenly over the classes, such as 0.1", Below: 1, needsPlainLoss: true,
		New: func(share float64, _ *models.Model) Hook {
			return Hook{Batch: func(b *Batch) { b.soft = b.distribution().Mul(1 - share).Add(share / float64(b.classes)) }}
		},
	})
}
