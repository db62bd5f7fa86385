package train_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

// faulty is an attack that breaks its contract in the named way.
type faulty string

func (how faulty) Perturb(_ attacks.Classifier, x, _ *torch.Tensor) attacks.Result {
	brighter := x.Add(0.1).Clamp(0, 1)
	switch how {
	case "in place":
		x.CopyFrom(brighter)
		return attacks.Result{Images: x}
	case "outside":
		return attacks.Result{Images: x.Sub(0.01)}
	case "shape":
		return attacks.Result{Images: x.Flatten(1)}
	}
	return attacks.Result{Images: brighter}
}

func init() {
	attacks.Register(attacks.Definition{Name: "faulty", Takes: []string{"eps"}, Options: []option.Spec{{Key: "how", Default: "far"}},
		New: func(s attacks.Setup) (attacks.Attack, error) {
			return faulty(option.Get[string](s.Settings.Options, "how")), nil
		}})
}

func TestARegisteredAttackIsHeldToItsBudget(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := smallTask(s)
		task.Validation, task.Beta, task.Epochs = nil, 0, 1
		task.Attack = attacks.Settings{Name: "faulty", Norm: attacks.Linf, Eps: &attacks.Size{Value: 0.1}}
		run(t, s, task)
		task.Attack.Eps.Value, task.StateFile = 0.05, filepath.Join(t.TempDir(), "state")
		const past = "by 0.1, past its budget of 0.05"
		for how, want := range map[string]string{"far": past, "in place": past, "outside": "outside [0,1]", "shape": "the shape"} {
			task.Attack.Options = option.Values{}.With("how", how)
			if _, err := task.Run(t.Context(), s); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", how, err, want)
			}
		}
		if _, err := os.Stat(task.StateFile); err == nil {
			t.Error("an epoch under a faulty attack was saved")
		}
	})
}
