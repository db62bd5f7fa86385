package reg_test

import (
	"fmt"
	"log"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
)

// A box filter stretches a flat image almost ninefold, three times what its
// reshaped kernel suggests.
func Example() {
	err := torch.Run(torch.CPU, func(s *torch.Session) error {
		weight := s.Full(torch.Float32, 1, 1, 1, 3, 3)
		conv := models.Operator{Layer: graph.Conv{Out: 1, Kernel: 3, Stride: 1, Padding: 1}, In: []int{1, 32, 32}}
		fmt.Printf("kernel %.2f, operator %.2f\n", reg.Norm(reg.Matrix{Columns: 9}, weight), reg.Norm(conv, weight))

		clipped := weight.Div(reg.NewClipper(conv, weight, 2).ConvergedDivisor(weight))
		fmt.Printf("clipped %.2f\n", reg.Norm(conv, clipped))
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// kernel 3.00, operator 8.95
	// clipped 2.00
}
