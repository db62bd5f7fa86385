package train_test

import (
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// An attack in training mode would move the running statistics, and use up dropout's random numbers.
func TestAnAttackChangesNoWeightOrStatistic(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := smallTask(s)
		task.Attack = attacks.Settings{Name: "pgd", Eps: &attacks.Size{}, Steps: 3}
		attacked := run(t, s, task)
		task.Attack = attacks.Settings{}
		if !sameBits(attacked.Final, run(t, s, task).Final) {
			t.Error("training under an attack with no budget differs from clean training")
		}
	})
}
