package attacks

import (
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

func TestAGeneratorKeepsToItsBallWithNoClassifier(t *testing.T) {
	for seed := range 8 {
		for _, norm := range []Norm{L2, Linf} {
			testkit.Run(t, func(s *torch.Session) {
				p := trials.Example(seed)
				s.Seed(p.seed)
				attack, err := within("game", norm, p.eps).Build(Units{Generator: NewGenerator(s, p.shape[1:], p.classes)})
				testkit.OK(t, err)
				x := s.Rand(p.shape...).Mul(1.4).Sub(0.2).Clamp(0, 1)
				images := attack.Perturb(nil, x, s.RandInt(p.classes, p.shape[0])).Images
				if size := norm.Of(images.Sub(x)).Max().Item(); !(size <= p.eps*(1+1e-5)+1e-6) || images.Min().Item() < 0 || images.Max().Item() > 1 {
					t.Errorf("%+v: moved an image by %g, or out of [0,1]", p, size)
				}
			})
		}
	}
	_, err := within("game", L2, 1).Build(Units{})
	testkit.Refused(t, err, "needs a generator")
}
