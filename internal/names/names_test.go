package names_test

import (
	"testing"

	"github.com/advgap/advgap/internal/names"
)

func TestHint(t *testing.T) {
	known := []string{"data", "eps", "resnet20", "resnet50-xiao", "step", "step_size"}
	for typed, want := range map[string]string{
		"dta":            `did you mean "data"?`,
		"ResNet-50":      `did you mean "resnet50-xiao"?`,
		"epsilon":        `did you mean "eps"?`,
		"step_size_each": `did you mean "step_size"?`,
		"gamma":          "the choices are data, eps, resnet20, resnet50-xiao, step, step_size",
	} {
		if got := names.Hint(typed, known); got != want {
			t.Errorf("%s: got %s, want %s", typed, got, want)
		}
	}
}
