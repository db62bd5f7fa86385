package checkpoint_test

import (
	"context"
	"fmt"

	"github.com/advgap/advgap/internal/importer"
	"github.com/advgap/advgap/torch"
)

func ExampleImport() {
	err := torch.Run(torch.CPU, func(s *torch.Session) error {
		options := importer.Options{Arch: "testdata/grey.yaml", Normalization: "mnist"}
		imported, err := importer.Import(context.Background(), s, "testdata/grey.pt", options)
		if err != nil {
			return err
		}
		classify := imported.Model.Freeze(torch.Float32)
		fmt.Println(imported.Model.Normalization.Mean, classify(s.Rand(2, 1, 28, 28)).Shape())
		return nil
	})
	fmt.Println(err)
	// Output:
	// [0.1307] [2 10]
	// <nil>
}
