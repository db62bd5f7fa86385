package attacks

import (
	"errors"
	"fmt"

	"github.com/advgap/advgap/torch"
)

// perImage shapes a vector with one value an image to broadcast over images.
func perImage(v *torch.Tensor) *torch.Tensor { return v.Reshape(-1, 1, 1, 1) }

// choose takes each image from a where its condition holds, and from b elsewhere.
func choose(condition, a, b *torch.Tensor) *torch.Tensor {
	return torch.Where(perImage(condition), a, b)
}

// divide divides each image by its own size, and leaves one of size zero as it is.
func divide(images, sizes *torch.Tensor) *torch.Tensor {
	return images.Div(perImage(torch.Where(sizes.Gt(0), sizes, 1)))
}

// A Ball is the images within Eps of a clean one, and within [0,1].
type Ball struct {
	Norm Norm
	Eps  float64
}

// Budget returns b, so that an attack which embeds a Ball is [Bounded].
func (b Ball) Budget() Ball { return b }

// Project brings each image of x back into the ball around its clean image.
func (b Ball) Project(x, clean *torch.Tensor) *torch.Tensor {
	return x.Session().Compute(func() *torch.Tensor {
		return clean.Add(b.Norm.geometry().shrink(x.Sub(clean), clean, b.Eps)).Clamp(0, 1)
	})
}

// Sample draws a point uniformly from the ball around each image, and clips it to [0,1].
func (b Ball) Sample(clean *torch.Tensor) *torch.Tensor {
	return clean.Session().Compute(func() *torch.Tensor { return clean.AddScaled(b.Norm.noise(clean), b.Eps).Clamp(0, 1) })
}

// reach moves each clean image by Eps along delta, and clips it to [0,1].
func (b Ball) reach(clean, delta *torch.Tensor) *torch.Tensor {
	return clean.AddScaled(divide(delta, b.Norm.Of(delta)), b.Eps).Clamp(0, 1)
}

// CheckBudget keeps a faulty attack from passing as a strong one.
func CheckBudget(attack Attack, clean, attacked *torch.Tensor) error {
	if !(attacked.Min().Item() >= 0 && attacked.Max().Item() <= 1) {
		return errors.New("the attack returned pixels outside [0,1]")
	}
	if bounded, ok := attack.(Bounded); ok {
		ball := bounded.Budget()
		// Rounding to float32 moves each pixel by up to 2⁻²⁴.
		slack := 1e-5*ball.Eps + ball.Norm.Of(clean.ZerosLike().Add(0x1p-23)).Max().Item()
		if size := ball.Norm.Of(attacked.Sub(clean)).Max().Item(); size > ball.Eps+slack {
			return fmt.Errorf("the attack moved an image by %g, past its budget of %g", size, ball.Eps)
		}
	}
	return nil
}
