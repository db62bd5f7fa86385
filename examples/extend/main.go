// Extend is advgap with an attack and a regulariser of its own. Both have flags, keys
// in a study, resuming and a place in the report: try it with run study.yaml.
package main

import (
	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/cli"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// noisyFGM takes one step along the gradients at several random points of the ball, summed.
type noisyFGM struct {
	attacks.Ball
	copies int
}

func (a noisyFGM) Perturb(f attacks.Classifier, x, y *torch.Tensor) attacks.Result {
	loss := func(logits *torch.Tensor) *torch.Tensor { return logits.CrossEntropy(y) }
	sum := x.ZerosLike()
	for range a.copies {
		gradient, _ := attacks.Gradient(f, a.Sample(x), loss)
		sum = sum.Add(gradient)
	}
	return attacks.Result{Images: a.Project(x.AddScaled(a.Norm.Direction(sum), a.Eps), x)}
}

// squeeze adds the mean squared logit to each image's loss.
func squeeze(strength float64, _ *models.Model) train.Hook {
	return train.Hook{Penalty: func(_ train.Batch, logits *torch.Tensor) *torch.Tensor {
		return logits.Square().Mean(1).Mul(strength)
	}}
}

func main() {
	attacks.Register(attacks.Definition{
		Name:      "noisy-fgm",
		Version:   1, // Raising it has the jobs that use this attack done again.
		Takes:     []string{"eps"},
		Options:   []option.Spec{{Key: "copies", Usage: "noisy-fgm sums `N` gradients", Default: 4}},
		Gradients: func(c attacks.Settings) int { return option.Get[int](c.Options, "copies") },
		New: func(s attacks.Setup) (attacks.Attack, error) {
			return noisyFGM{s.Ball, option.Get[int](s.Settings.Options, "copies")}, nil
		},
	})
	train.RegisterRegulariser(train.Regulariser{
		Name:    "logit_squeezing",
		Version: 1,
		Usage:   "penalise the squared logits, with the weight `W`",
		New:     squeeze,
	})
	cli.Main()
}
