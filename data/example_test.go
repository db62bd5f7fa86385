package data_test

import (
	"context"
	"fmt"
	"log"

	"github.com/advgap/advgap/data"
)

func Example() {
	set, err := data.Open(context.Background(), "fashion-mnist-sample", data.Options{Resize: 32})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(set.Train.Len(), "images of", set.Train.Shape, "starting with:", set.Classes[set.Train.Labels[0]])

	substitutes, targets := set.Train.Split(0.5, 1)
	fmt.Println(len(substitutes), "for substitutes and", len(targets), "for targets")
	// Output:
	// 5000 images of 1×32×32 starting with: Ankle boot
	// 2500 for substitutes and 2500 for targets
}
