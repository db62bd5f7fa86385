package attacks

import "github.com/advgap/advgap/torch"

// DataTarget is the Settings.TargetClass of an attack that aims at the class which the data gives for each image.
const DataTarget = "data"

// Aim gives such an attack the targets of one batch. Any other attack has no use for them.
func Aim(attack Attack, targets *torch.Tensor) Attack {
	if a, ok := attack.(pgd); ok {
		a.aims = targets
		return a
	}
	return attack
}

func (a pgd) givenTargets() *torch.Tensor {
	if a.aims == nil {
		panic(&torch.Error{Op: "attack", Message: "it is to aim at the data's target classes, and was given none"})
	}
	return a.aims
}
