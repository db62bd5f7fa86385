package eval_test

import (
	"context"
	"fmt"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/torch"
)

// Both classifiers pick the brighter of two pixels, but the target leans towards the second.
func ExamplePass_Transfer() {
	images := &data.Images{
		Shape:  data.Shape{Channels: 1, Height: 1, Width: 2},
		Floats: []float32{0.9, 0.1, 0.6, 0.3, 0.5, 0.45, 0.2, 0.8},
		Labels: []int{0, 0, 0, 1},
	}
	substitute := func(x *torch.Tensor) *torch.Tensor { return x.Flatten(1) }
	target := func(x *torch.Tensor) *torch.Tensor {
		return x.Flatten(1).Add(torch.New(x.Session(), []float32{0, 0.2}))
	}
	err := torch.Run(torch.CPU, func(s *torch.Session) error {
		fgm, err := attacks.Settings{Name: "fgm", Norm: attacks.Linf, Eps: &attacks.Size{Value: 0.1}}.Build(attacks.Units{})
		if err != nil {
			return err
		}
		own, rates, err := eval.Pass{Model: substitute, Attack: fgm}.Transfer(context.Background(), s, images, target)
		if err == nil {
			fmt.Printf("%d of 4 stand, and the target is fooled on %d of %d\n", own.Correct(), rates[0].Count, rates[0].Of)
		}
		return err
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output: 3 of 4 stand, and the target is fooled on 1 of 3
}
