package train

import (
	"math"

	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// These are milder than augment, whose black borders and long shifts cost a network of little capacity more than they give.
func init() {
	RegisterRegulariser(Regulariser{
		Name: "translate", Usage: "shift each image at random by up to `N` pixels each way, repeating its border", Below: 1 << 15,
		New: func(pixels float64, _ *models.Model) Hook {
			return Hook{BeforeAttack: func(b *Batch) { b.Clean = translate(b.Clean, int(math.Ceil(pixels))) }}
		},
	})
	RegisterRegulariser(Regulariser{
		Name: "warp", Usage: "distort each image by a smooth random field, whose standard deviation is `S` pixels",
		New: func(pixels float64, _ *models.Model) Hook {
			return Hook{BeforeAttack: func(b *Batch) { b.Clean = warp(b.Clean, pixels) }}
		},
	})
	RegisterRegulariser(Regulariser{
		Name: "flip", Usage: "mirror each image with the probability `P`, such as 0.5", Below: 1,
		New: func(p float64, _ *models.Model) Hook {
			return Hook{BeforeAttack: func(b *Batch) {
				s := b.Clean.Session()
				b.Clean = torch.Where(s.Rand(b.Clean.Len(), 1, 1, 1).Lt(p), s.Call("flip", b.Clean, []int{3})[0], b.Clean)
			}}
		},
	})
}

func translate(x *torch.Tensor, pixels int) *torch.Tensor {
	s, shape := x.Session(), x.Shape()
	n, c, h, w := shape[0], shape[1], shape[2], shape[3]
	return s.Compute(func() *torch.Tensor {
		along := func(length int) *torch.Tensor {
			return s.Call("clamp", s.Arange(length).Add(s.RandInt(2*pixels+1, n, 1).Sub(pixels)), 0, length-1)[0]
		}
		places := along(h).Mul(w).Unsqueeze(2).Add(along(w).Unsqueeze(1))
		return x.Flatten(2).Gather(2, places.Reshape(n, 1, h*w).Expand(n, c, h*w)).Reshape(shape...)
	})
}

// augment shifts each image by up to four pixels each way, filling with black,
// and mirrors half of them: torchvision's RandomCrop(padding=4) and RandomHorizontalFlip.
func augment(x *torch.Tensor) *torch.Tensor {
	const pad = 4
	s, shape := x.Session(), x.Shape()
	n, c, h, w := shape[0], shape[1], shape[2], shape[3]
	return s.Compute(func() *torch.Tensor {
		rows := s.Arange(h).Reshape(1, 1, h, 1).Add(s.RandInt(2*pad+1, n, 1, 1, 1))
		forwards := s.Arange(w).Reshape(1, 1, 1, w)
		mirrored := s.RandInt(2, n, 1, 1, 1).Eq(1)
		columns := torch.Where(mirrored, forwards.Neg().Add(w-1), forwards).Add(s.RandInt(2*pad+1, n, 1, 1, 1))
		return x.Pad(pad, pad, pad, pad).Gather(2, rows.Expand(n, c, h, w+2*pad)).Gather(3, columns.Expand(n, c, h, w))
	})
}

// warp moves each image's pixels by a smooth random field, which is Gaussian at a grid of 4×4 points
// (Simard et al., "Best Practices for Convolutional Neural Networks Applied to Visual Document Analysis").
func warp(x *torch.Tensor, pixels float64) *torch.Tensor {
	const points, bicubic, repeatBorder = 4, 2, 1
	s, shape := x.Session(), x.Shape()
	return s.Compute(func() *torch.Tensor {
		// The sampler's coordinates run from −1 to 1, and it takes the column first.
		along := func(axis int) *torch.Tensor {
			field := s.Call("upsample_bilinear2d", s.Randn(shape[0], 1, points, points).Mul(pixels), shape[2:], true)[0].Select(1, 0)
			own := s.Arange(shape[axis]).Reshape([]int{-1, 1}[:4-axis]...)
			return field.Add(own).Add(0.5).Mul(2 / float64(shape[axis])).Sub(1).Unsqueeze(3)
		}
		return s.Call("grid_sampler", x, torch.Cat(3, along(3), along(2)), bicubic, repeatBorder, false)[0].Clamp(0, 1)
	})
}
