package models_test

import (
	"fmt"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

func Example() {
	a, err := models.Spec{Arch: "resnet20", Width: 0.5}.Build(data.Shape{Channels: 3, Height: 32, Width: 32}, 10)
	if err != nil {
		panic(err)
	}
	err = torch.Run(torch.CPU, func(s *torch.Session) error {
		classify := models.New(s, a, models.Normalization{}).Freeze(torch.Float32)
		fmt.Println(a.Params()[0].Key, classify(s.Rand(2, 3, 32, 32)).Shape())
		return nil
	})
	fmt.Println(err)
	// Output:
	// conv1.weight [2 10]
	// <nil>
}
