package train

import (
	"context"
	"slices"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

func TestTheBarKeepsItsShareForWhatFollowsTheSteps(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task := onePixel(s, 0.7, 10)
		task.Attack.Name, task.Attack.Steps, task.Epochs, task.Beta, task.Watched = "pgd", 2, 2, 100, task.Images
		var tr *trainer
		var afterSteps, afterAll []int64
		note := func(left *[]int64) Hook {
			return Hook{AfterEpoch: func(context.Context, *Epoch, func() *models.Model) error {
				*left = append(*left, tr.meter.left)
				return nil
			}}
		}
		task.Hooks = []Hook{note(&afterSteps)}
		tr, err := newTrainer(s, task)
		testkit.OK(t, err)
		tr.hooks = append(tr.hooks, note(&afterAll))
		testkit.OK(t, tr.loop(t.Context()))
		// Ten images take three calls each, and only the last epoch converges the norms.
		if !slices.Equal(afterSteps, []int64{60, 60 + operatorNormsCost}) || slices.Max(afterAll) > 0 {
			t.Errorf("the bar has %v left after the steps, and %v after the rest", afterSteps, afterAll)
		}
	})
}
