package graph

import (
	"fmt"
	"math"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/registry"
	"github.com/advgap/advgap/torch"
)

// Activation is a function applied to each value, under PyTorch's name for it.
// A leaky one's slope below zero may follow a colon, as in "leaky_relu:0.2".
type Activation string

// ReLU is max(x, 0), which the forward pass can fuse into the operator before it.
const ReLU Activation = "relu"

// Traits are what analyses need to know of an activation.
type Traits struct {
	Slope       float64 // its Lipschitz constant
	Smooth      bool    // whether its derivative is continuous
	Homogeneous bool    // whether f(cx) = c·f(x) for every c > 0
	KeepsZero   bool    // whether f(0) = 0
}

// An activation is the definition of one.
type activation struct {
	name, alias string
	Traits
	leak float64 // its usual slope below zero, if it takes one
}

var activations = registry.Registry[activation]{Kind: "activation"}

func registerActivations(all ...activation) bool {
	for _, a := range all {
		if !(a.Slope > 0) {
			panic("the activation " + a.name + " needs its slope")
		}
		activations.Add(a.name, a)
		declare(Activation(a.name))
	}
	return true
}

// Activations lists the activations, each under its plain name.
func Activations() []string { return activations.Names() }

// ParseActivation returns the activation that a person's text stands for, in its canonical spelling.
func ParseActivation(text string) (Activation, error) {
	typed, argument, hasLeak := strings.Cut(text, ":")
	for _, a := range activations.All() {
		if a.alias != "" && names.Fold(typed) == a.alias {
			typed = a.name
		}
	}
	a, err := activations.Find(typed)
	if err != nil || !hasLeak {
		return Activation(a.name), err
	}
	leak, err := number.Parse(strings.TrimSpace(argument))
	switch {
	case a.leak == 0:
		return "", fault.Newf("%s takes no settings; leaky_relu does, its slope", a.name)
	case err != nil || math.IsInf(leak, 0):
		return "", fault.Newf("%q is no slope for %s; write it as in %[2]s:0.2", argument, a.name)
	case leak == a.leak:
		return Activation(a.name), nil
	}
	return Activation(a.name + ":" + number.Format(leak)), nil
}

// Kind implements [Op].
func (a Activation) Kind() string {
	name, _, _ := strings.Cut(string(a), ":")
	return name
}

// arguments are what PyTorch's function takes after its input.
func (a Activation) arguments() []any {
	if _, text, given := strings.Cut(string(a), ":"); given {
		leak, _ := number.Parse(text) // Output has checked it.
		return []any{leak}
	}
	return nil
}

// Traits describes a valid activation.
func (a Activation) Traits() Traits {
	definition, _ := activations.Find(a.Kind()) // Output has checked it.
	for _, leak := range a.arguments() {
		definition.Slope = max(definition.Slope, math.Abs(leak.(float64)))
	}
	return definition.Traits
}

// Output implements [Layer].
func (a Activation) Output(in []int) ([]int, error) {
	if a == ReLU { // Training lowers the network at every step, and most have no other.
		return in, nil
	}
	if parsed, err := ParseActivation(string(a)); err != nil || parsed != a {
		return nil, fmt.Errorf("unknown activation %q", string(a))
	}
	return in, nil
}

func (a Activation) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	return x.Session().Call(a.Kind(), append([]any{x}, a.arguments()...)...)[0]
}
