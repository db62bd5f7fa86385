package eval_test

import (
	"strings"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

// brightening ignores its budget.
type brightening float64

func (by brightening) Perturb(_ attacks.Classifier, x, _ *torch.Tensor) attacks.Result {
	return attacks.Result{Images: x.Add(float64(by)).Clamp(0, 1)}
}

func init() {
	attacks.Register(attacks.Definition{Name: "brighten", Takes: []string{"eps"}, Options: []option.Spec{{Key: "by", Default: 0.01}},
		New: func(s attacks.Setup) (attacks.Attack, error) {
			return brightening(option.Get[float64](s.Settings.Options, "by")), nil
		}})
}

func TestARegisteredAttackIsHeldToItsBudget(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		c := within("Brighten", attacks.Linf, 0.05)
		attacked(t, s, pixels, c, pairs)
		c.Options = c.Options.With("by", 0.1)
		attack, err := c.Build(attacks.Units{})
		testkit.OK(t, err)
		if _, err := (eval.Pass{Model: pixels, Attack: attack}).Run(t.Context(), s, pairs); err == nil || !strings.Contains(err.Error(), "past its budget") {
			t.Errorf("got %v", err)
		}
		c.Name = "pgd"
		testkit.Refused(t, c.Validate(), "pgd has no use for by", "brighten")
	})
}
