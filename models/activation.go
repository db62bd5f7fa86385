package models

import (
	"fmt"
	"math"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

// Activation is a function applied to each value, under PyTorch's name for it.
// A leaky ReLU's slope may follow a colon, as in "leaky_relu:0.2".
type Activation string

// Three of the activations. The others are "silu", "gelu", "sigmoid" and "leaky_relu".
const (
	ReLU Activation = "relu"
	ELU  Activation = "elu"
	Tanh Activation = "tanh"
)

const leakyReLU, usualSlope = "leaky_relu", 0.01

var activations = []string{"relu", "elu", "tanh", "silu", "gelu", "sigmoid", leakyReLU}

// parts returns the function's name, and the arguments that PyTorch takes after its input.
func (a Activation) parts() (name string, args []any) {
	name, text, _ := strings.Cut(string(a), ":")
	if slope, err := number.Parse(text); err == nil {
		return name, []any{slope}
	}
	return name, nil
}

// resolve returns the activation in its canonical spelling.
func (a Activation) resolve() (Activation, error) {
	typed, text, hasSlope := strings.Cut(string(a), ":")
	if names.Fold(typed) == "swish" {
		typed = "silu"
	}
	name, err := names.Find("activation", typed, activations)
	if err != nil || !hasSlope {
		return Activation(name), err
	}
	slope, err := number.Parse(strings.TrimSpace(text))
	switch {
	case name != leakyReLU:
		return a, fault.Newf("the activation %s takes no number; only leaky_relu does, its slope", name)
	case err != nil || math.IsInf(slope, 0):
		return a, fault.Newf("%q is no slope for leaky_relu; write it as in leaky_relu:0.2", text)
	case slope == usualSlope:
		return leakyReLU, nil
	}
	return Activation(name + ":" + number.Format(slope)), nil
}

// Output implements [Layer].
func (a Activation) Output(in []int) ([]int, error) {
	if resolved, err := a.resolve(); err != nil || resolved != a {
		return nil, fmt.Errorf("unknown activation %q", string(a))
	}
	return in, nil
}

func (a Activation) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	name, args := a.parts()
	return x.Session().Call(name, append([]any{x}, args...)...)[0]
}
