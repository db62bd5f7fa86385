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

// An activation is the definition of one.
type activation struct {
	name, alias                    string
	slope                          float64 // its largest in size, rounded up
	smooth, homogeneous, keepsZero bool    // as in [Traits]
	leak                           float64 // its usual slope below zero, if it takes one
}

var activations = registry.Registry[activation]{Kind: "activation"}

// Each is named as in libtorch and torch.nn.functional.
var _ = registerActivations(
	activation{name: "relu", slope: 1, homogeneous: true, keepsZero: true},
	activation{name: "elu", slope: 1, smooth: true, keepsZero: true},
	activation{name: "tanh", slope: 1, smooth: true, keepsZero: true},
	activation{name: "silu", alias: "swish", slope: 1.0998394, smooth: true, keepsZero: true},
	activation{name: "gelu", slope: 1.1289042, smooth: true, keepsZero: true},
	activation{name: "sigmoid", slope: 0.25, smooth: true},
	activation{name: "leaky_relu", slope: 1, homogeneous: true, keepsZero: true, leak: 0.01},
)

func registerActivations(all ...activation) bool {
	for _, a := range all {
		if !(a.slope > 0) {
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

// Leak is the slope below zero of a leaky activation, and 0 for any other.
func (a Activation) Leak() float64 {
	if given := a.arguments(); given != nil {
		return given[0].(float64)
	}
	d, _ := activations.Find(a.Kind()) // Output has checked it.
	return d.leak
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

func (a Activation) traits(_, _ []int) Traits {
	d, _ := activations.Find(a.Kind()) // Output has checked it.
	for _, leak := range a.arguments() {
		d.slope = max(d.slope, math.Abs(leak.(float64)))
	}
	return Traits{
		Role: Pointwise, Name: strings.NewReplacer("relu", "ReLU", "_", " ").Replace(d.name),
		LnLipschitz: math.Log(d.slope), Kinked: !d.smooth, Homogeneous: d.homogeneous, KeepsZero: d.keepsZero,
	}
}

func (a Activation) python(c call) string {
	return c.functional(a.Kind(), "%s", strings.Replace(string(a)[len(a.Kind()):], ":", ", ", 1))
}
