package attacks

import (
	"math"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/torch"
)

// The adversarial example game (Wang and Farnia, eq. 7; Bose et al., "Adversarial Example Games").
// Its steps are the generator's for each of the classifier's, in training.
func init() {
	Register(Definition{
		Name: "game", Usage: "a generator that was trained with the model", rank: -8,
		Takes: []string{"eps", "steps"}, Defaults: Settings{Steps: 20}, Gradients: noGradients,
		New: func(s Setup) (Attack, error) {
			if s.Units.Generator == nil {
				return nil, fault.Newf("the attack game needs a generator, which only a model that was trained with that attack has")
			}
			return generated{s.Ball, s.Units.Generator}, nil
		},
	})
}

type generated struct {
	Ball
	generator Generator
}

func (a generated) Perturb(_ Classifier, x, y *torch.Tensor) Result {
	return Result{Images: a.generator.Apply(a.Ball, x, y)}
}

// A Generator is the weights of a small encoder and decoder, which maps an image and its label to a perturbation.
type Generator map[string]*torch.Tensor

// NewGenerator draws an untrained generator for C×H×W images.
func NewGenerator(s *torch.Session, shape []int, classes int) Generator {
	const width = 16
	g := Generator{"label": s.Randn(classes, width, 1, 1), "place": s.Randn(width, shape[1], shape[2])}
	for _, conv := range []struct {
		name    string
		in, out int
	}{{"first", shape[0], width}, {"down", width, 2 * width}, {"middle", 2 * width, 2 * width}, {"up", 2 * width, width}, {"last", width, shape[0]}} {
		g[conv.name+".weight"] = s.Randn(conv.out, conv.in, 3, 3).Div(math.Sqrt(9 * float64(conv.in)))
		g[conv.name+".bias"] = s.Full(torch.Float32, 0, conv.out)
	}
	return g
}

// Apply moves each image within the ball, along the decoder's output. It is differentiable by the weights.
func (g Generator) Apply(ball Ball, x, y *torch.Tensor) *torch.Tensor {
	conv := func(name string, x *torch.Tensor, stride int) *torch.Tensor {
		return x.Conv2d(g[name+".weight"], g[name+".bias"], stride, 1, 1)
	}
	return x.Session().Compute(func() *torch.Tensor {
		// Each class gets a pattern over the whole image, which convolutions alone could not give it.
		class := g["label"].IndexSelect(0, y).Mul(g["place"].Div(4).Add(1))
		fine := conv("first", x.To(torch.Float32).Sub(0.5).Mul(4).ChannelsLast(), 1).Add(class).ReLU()
		coarse := conv("up", conv("middle", conv("down", fine, 2).ReLU(), 1).ReLU(), 1).ReLU()
		coarse = x.Session().Call("upsample_nearest2d", coarse, x.Shape()[2:])[0]
		// Left to grow, the output would saturate a tanh, and the generator could never follow the classifier.
		delta := conv("last", fine.Add(coarse), 1)
		if delta = divide(delta, delta.Square().Mean(1, 2, 3).Add(1e-12).Sqrt()); ball.Norm == Linf {
			delta = delta.Mul(3).Tanh()
		}
		return ball.Project(x.AddScaled(delta, ball.Eps), x).Contiguous()
	})
}
