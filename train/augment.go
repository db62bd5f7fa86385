package train

import "github.com/advgap/advgap/torch"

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
