package torch_test

import (
	"fmt"

	"github.com/advgap/advgap/torch"
)

func Example() {
	err := torch.Run(torch.CPU, func(s *torch.Session) error {
		x := torch.New(s, []float32{1, 2, 3}).Variable()
		gradient := torch.Grad(x.Square().Sum(), x)[0]
		fmt.Println(torch.Values[float32](gradient))
		return nil
	})
	fmt.Println(err)
	// Output:
	// [2 4 6]
	// <nil>
}
