package train

import "github.com/advgap/advgap/models"

// Gaussian noise in training makes a model that smoothing can certify. As there, pixels are not clipped.
func init() {
	RegisterRegulariser(Regulariser{
		Name: "noise", Usage: "add Gaussian noise of standard deviation `SIGMA` to each pixel, for certifying by smoothing",
		New: func(sigma float64, _ *models.Model) Hook {
			return Hook{Batch: func(b *Batch) {
				noise := b.Clean.Session().Randn(b.Clean.Shape()...)
				b.Clean, b.Attacked = b.Clean.AddScaled(noise, sigma), b.Attacked.AddScaled(noise, sigma)
			}}
		},
	})
}
