package train

import (
	"errors"
	"fmt"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/torch"
)

// A budgetCheck keeps a faulty attack from training a model on other images than its settings
// say. Steps note their faults on the device, and each epoch reads them once, before it is saved.
type budgetCheck struct {
	outside   *torch.Tensor // how many pixels have left [0,1]
	size, eps *torch.Tensor // of the last perturbation that was past its budget, or zeros
}

func newBudgetCheck(s *torch.Session) budgetCheck {
	return budgetCheck{s.Full(torch.Int64, 0), s.Full(torch.Float32, 0), s.Full(torch.Float32, 0)}
}

func (b budgetCheck) observe(attack attacks.Attack, clean, attacked *torch.Tensor) {
	if attacked == nil || !slices.Equal(attacked.Shape(), clean.Shape()) {
		panic(&torch.Error{Op: "attack", Message: "it did not return images of the shape that it was given"})
	}
	attacked = attacked.Detach()
	b.outside.CopyFrom(b.outside.Add(attacked.Lt(0).Or(attacked.Gt(1)).Sum()))
	if bounded, ok := attack.(attacks.Bounded); ok {
		ball := bounded.Budget()
		// Rounding to float32 moves each pixel by up to 2⁻²⁴.
		limit := ball.Norm.Of(clean.Slice(0, 0, 1).ZerosLike().Add(0x1p-23)).Max().Add(ball.Eps * (1 + 1e-5))
		size := ball.Norm.Of(attacked.Sub(clean)).Max()
		b.size.CopyFrom(torch.Where(size.Gt(limit), size, b.size))
		b.eps.CopyFrom(torch.Where(size.Gt(limit), ball.Eps, b.eps))
	}
}

func (b budgetCheck) check() error {
	if b.outside.Item() > 0 {
		return errors.New("the attack returned pixels outside [0,1]")
	}
	if size := b.size.Item(); size > 0 {
		return fmt.Errorf("the attack moved an image by %.6g, past its budget of %.6g", size, b.eps.Item())
	}
	return nil
}
