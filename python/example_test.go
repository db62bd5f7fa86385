package python_test

import (
	"fmt"
	"io/fs"

	"github.com/advgap/advgap/python"
)

func Example() {
	fmt.Println(fs.Glob(python.Server, "advgap/_server/[_m]*.py"))
	// Output: [advgap/_server/__init__.py advgap/_server/main.py advgap/_server/model.py] <nil>
}
