package experiments_test

import (
	"fmt"

	"github.com/advgap/advgap/experiments"
)

// A study is a preset or a YAML file, with any overrides that --set would take.
func ExampleLoadStudy() {
	study, err := experiments.LoadStudy("demo", "seeds=[3, 4]")
	fmt.Println(study.Name, study.Seeds, err)
	// Output: demo [3 4] <nil>
}
