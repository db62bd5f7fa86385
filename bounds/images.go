package bounds

import (
	"math"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// A scale takes pixels to the normalised images that the theorems are about.
type scale struct {
	mean, std *torch.Tensor
	leastStd  float64
	shape     []int
}

func scaleOf(s *torch.Session, m *models.Model) scale {
	mean, std := m.Normalization.Mean, m.Normalization.Std
	if len(mean) == 0 {
		mean, std = []float64{0}, []float64{1}
	}
	return scale{torch.New(s, mean, len(mean), 1, 1), torch.New(s, std, len(std), 1, 1), slices.Min(std), m.Architecture.Input}
}

func (c scale) normalise(x *torch.Tensor) *torch.Tensor {
	return x.Detach().To(torch.Float64).Sub(c.mean).Div(c.std)
}

// budget is the longest that a perturbation of eps in pixels can be once it is normalised.
func (c scale) budget(eps float64) float64 { return eps / c.leastStd }

// box is the largest norm of any normalised image.
func (c scale) box(norm attacks.Norm) float64 {
	black := c.mean.Session().Full(torch.Float64, 0, append([]int{1}, c.shape...)...)
	return norm.Of(c.normalise(black).Abs().Maximum(c.normalise(black.Add(1)).Abs())).Item()
}

// extent holds the sizes of some normalised images.
type extent struct {
	largest   map[attacks.Norm]float64
	frobenius float64 // of all together
}

func (c scale) extent(images *data.Images, batchSize int) (extent, error) {
	e := extent{largest: map[attacks.Norm]float64{}}
	err := images.Each(c.mean.Session(), batchSize, func(x, _ *torch.Tensor) error {
		x = c.normalise(x)
		for _, norm := range []attacks.Norm{attacks.L1, attacks.L2, attacks.Linf} {
			e.largest[norm] = max(e.largest[norm], norm.Of(x).Max().Item())
		}
		e.frobenius = math.Hypot(e.frobenius, x.Norm(2).Item())
		return nil
	})
	return e, err
}

// watch returns f, made to keep in *largest the largest L2 norm of any
// image that it is shown, once clipped to [0,1] and normalised.
func (c scale) watch(f attacks.Classifier, largest *float64) attacks.Classifier {
	return func(x *torch.Tensor) *torch.Tensor {
		x.Session().Do(func() { *largest = max(*largest, attacks.L2.Of(c.normalise(x.Clamp(0, 1))).Max().Item()) })
		return f(x)
	}
}

// lnLeastGradient is the least norm of the cross-entropy's gradient by a
// normalised image of the batch. The loss is softplus(t), where t is the log-odds
// against the label, so the norm is sigmoid(t)·‖∇t‖: in logarithms, that survives
// a confidence that rounds the loss itself to zero.
func (c scale) lnLeastGradient(f attacks.Classifier, x, y *torch.Tensor) float64 {
	logOdds := func(logits *torch.Tensor) *torch.Tensor { return logit.OddsAgainst(logits, y) }
	gradient, logits := attacks.Gradient(f, x, logOdds)
	lnLength := attacks.L2.Of(gradient.To(torch.Float64).Mul(c.std)).Log()
	return lnLength.Add(x.Session().Call("log_sigmoid", logOdds(logits.To(torch.Float64)))[0]).Min().Item()
}
