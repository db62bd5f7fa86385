// Package probe tries a device before work is trusted to it.
package probe

import (
	"fmt"

	"github.com/advgap/advgap/torch"
)

// Device checks a gradient on the session's device: a 3×3 kernel of ones fits a 4×4 image four times.
func Device(s *torch.Session) error {
	err := s.Scope(func() error {
		x := s.Full(torch.Float32, 1, 1, 1, 4, 4).Variable()
		y := x.Conv2d(s.Full(torch.Float32, 1, 1, 1, 3, 3), nil, 1, 0, 1)
		if total := torch.Grad(y.Sum(), x)[0].Sum().Item(); total != 4*9 {
			return fmt.Errorf("a convolution's gradient sums to %g, not 36", total)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("libtorch does not work on %v: %w", s.Device(), err)
	}
	return nil
}
