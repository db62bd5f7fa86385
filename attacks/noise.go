package attacks

import "github.com/advgap/advgap/torch"

// The attack noise is a control. It takes fgm's step along a random direction, and never looks at the model.
func init() {
	Register(Definition{
		Name: "noise", rank: -7, Takes: []string{"eps"}, Gradients: noGradients, control: true,
		New: func(s Setup) (Attack, error) { return randomStep{s.Ball}, nil },
	})
}

type randomStep struct{ Ball }

func (a randomStep) Perturb(_ Classifier, x, _ *torch.Tensor) Result {
	return Result{Images: a.Project(x.AddScaled(a.Norm.Direction(x.Session().Randn(x.Shape()...)), a.Eps), x)}
}

// IsControl reports whether the attack is meant to be weak.
func (c Settings) IsControl() bool {
	named, err := lookUp(c.Name)
	return err == nil && named[0].control
}
