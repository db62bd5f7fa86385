package option_test

import (
	"fmt"

	"github.com/advgap/advgap/option"
)

func Example() {
	specs := []option.Spec{{Key: "copies", Default: 5}, {Key: "radius", Default: 0.1}}
	values, _, err := option.Values{}.With("radius", "1/4").Resolve(specs...)
	fmt.Println(option.Get[int](values, "copies"), option.Get[float64](values, "radius"), err)
	// Output: 5 0.25 <nil>
}
