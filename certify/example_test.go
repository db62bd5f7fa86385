package certify_test

import (
	"context"
	"fmt"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// The model picks the brighter of two pixels, so an attack of 0.1 on each takes 0.2 off its margin.
func ExampleTask_Run() {
	a := models.Architecture{Input: []int{1, 1, 2}, Layers: models.Sequence{graph.Flatten{}, graph.Linear{Name: "fc", Out: 2}}}
	images := &data.Images{Shape: a.InputShape(), Floats: []float32{0.8, 0.2, 0.5, 0.4, 0.3, 0.7}, Labels: []int{0, 0, 1}}
	err := torch.Run(torch.CPU, func(s *torch.Session) error {
		model := models.Assemble(s, a, models.Normalization{}, models.Weights{"fc.weight": torch.New(s, []float32{1, 0, 0, 1}, 2, 2)})
		task := certify.Task{Model: model, Settings: certify.Settings{Norm: attacks.Linf, Eps: &attacks.Size{Value: 0.1}}}
		proven, err := task.Run(context.Background(), s, images)
		if err == nil {
			fmt.Printf("margins %.2f: %d certified, so the robust error is at most %.2f\n", proven.Margins, proven.Certified, proven.HeldOutBound())
		}
		return err
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output: margins [0.40 -0.10 0.20]: 2 certified, so the robust error is at most 0.86
}
