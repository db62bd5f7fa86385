package train_test

import (
	"context"
	"fmt"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

func Example() {
	ctx := context.Background()
	set, err := data.Open(ctx, "fashion-mnist-sample", data.Options{})
	if err != nil {
		panic(err)
	}
	network, err := models.Spec{Arch: "mlp", Hidden: []int{32}}.Build(set.Train.Shape, len(set.Classes))
	if err != nil {
		panic(err)
	}
	err = torch.Run(torch.CPU, func(s *torch.Session) error {
		task := train.Task{
			Settings: train.Settings{Epochs: 10, BatchSize: 50, LR: 0.005},
			Model:    models.New(s, network, models.Normalization{}),
			Images:   set.Train.First(500),
		}
		result, err := task.Run(ctx, s)
		if err == nil {
			fmt.Println("learnt:", result.History[9].Accuracy > 0.7)
		}
		return err
	})
	fmt.Println(err)
	// Output:
	// learnt: true
	// <nil>
}
