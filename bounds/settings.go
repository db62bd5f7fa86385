package bounds

import (
	"cmp"
	"math"

	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
)

// A Convention says which matrix stands for a convolution.
type Convention string

// The conventions. They agree on linear layers.
const (
	// Operator takes the unrolled matrix, at the layer's real input size.
	Operator Convention = "operator"
	// Kernel takes the weight reshaped to out × (in·k·k), as the papers' code
	// does. Its norm does not bound the layer's.
	Kernel Convention = "kernel"
)

// Settings are the theorems' free parameters. A zero field takes the default in its comment.
type Settings struct {
	Gamma      float64    `json:"gamma,omitempty" read:"positive"` // the margin γ; chosen from the training margins
	Delta      float64    `json:"delta,omitempty" read:"positive"` // the probability δ that a bound fails; 0.05
	Convention Convention `json:"convention,omitempty"`            // Operator
	Tau        float64    `json:"tau,omitempty" read:"positive"`   // Wang and Farnia's τ; 0.5

	// Timeout is the seconds of branch and bound for each image that is still open at the attack's budget; none.
	Timeout float64 `json:"timeout,omitempty" read:"positive"`
}

// Resolve checks the settings, and returns them with the defaults filled in.
func (c Settings) Resolve() (Settings, error) {
	convention, err := names.Find("convention", string(cmp.Or(c.Convention, Operator)), []string{string(Operator), string(Kernel)})
	c.Convention, c.Delta, c.Tau = Convention(convention), cmp.Or(c.Delta, 0.05), cmp.Or(c.Tau, 0.5)
	switch {
	case err != nil:
		return c, err
	case !(c.Gamma >= 0) || math.IsInf(c.Gamma, 0):
		return c, fault.Newf("gamma %g is not a finite margin above 0; leave it out to have it chosen", c.Gamma)
	case !(c.Delta > 0 && c.Delta < 1):
		return c, fault.Newf("delta %g is not between 0 and 1; it is the probability that a bound fails, such as 0.05", c.Delta)
	case !(c.Tau > 0 && c.Tau < 1):
		return c, fault.Newf("tau %g is not between 0 and 1", c.Tau)
	case c.Timeout != 0:
		return c, certify.CheckTimeout(c.Timeout)
	}
	return c, nil
}

// Validate reports what [Settings.Resolve] would refuse.
func (c Settings) Validate() error {
	_, err := c.Resolve()
	return err
}
