package certify

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
)

// A Method is a way to prove that an image is robust.
type Method string

// Smooth certifies the classifier that takes a network's most frequent class under Gaussian noise.
// The others certify the network itself.
const (
	IBP        Method = "ibp"
	CROWN      Method = "crown"
	AlphaCROWN Method = "alpha-crown"
	Complete   Method = "complete"
	Lipschitz  Method = "lipschitz"
	Smooth     Method = "smooth"
)

// Settings says what is to be proven, and how. A zero field takes the default in its comment.
type Settings struct {
	Method  Method        `json:"method,omitempty"` // CROWN
	Norm    attacks.Norm  `json:"norm,omitempty"`   // L2, or Linf
	Eps     *attacks.Size `json:"eps"`
	Sigma   float64       `json:"sigma,omitempty" read:"positive"`   // of Smooth's noise, in pixel units
	Samples int           `json:"samples,omitempty" read:"positive"` // of that noise for each image: 1000
	Delta   float64       `json:"delta,omitempty" read:"positive"`   // the probability that a bound on the error fails: 0.05
	Timeout float64       `json:"timeout,omitempty" read:"positive"` // Complete's seconds for each image: 60
	Radius  bool          `json:"radius,omitempty"`                  // Complete bisects for it, in place of Eps
}

// DefaultTimeout is the seconds that branch and bound has for an image or a property.
const DefaultTimeout = 60

// CheckTimeout refuses a number of seconds that is no time limit.
func CheckTimeout(seconds float64) error {
	if !(seconds > 0 && seconds <= 1e9) {
		return fault.Newf("`timeout` %g is not a number of seconds above 0 and up to 1e9", seconds)
	}
	return nil
}

// Resolve checks the settings, and returns them with the defaults filled in.
func (c Settings) Resolve() (Settings, error) {
	known := lists.Each(slices.Sorted(maps.Keys(methods)), func(m Method) string { return string(m) })
	method, err := names.Find("method", string(cmp.Or(c.Method, CROWN)), known)
	if err != nil {
		return c, err
	}
	c.Method, c.Norm, c.Delta = Method(method), cmp.Or(c.Norm, attacks.L2), cmp.Or(c.Delta, 0.05)
	if c.Method == Smooth {
		c.Samples = cmp.Or(c.Samples, 1000)
	}
	if c.Method == Complete {
		c.Timeout = cmp.Or(c.Timeout, DefaultTimeout)
	}
	if c.Radius {
		c.Eps = cmp.Or(c.Eps, &attacks.Size{})
	}
	switch {
	case c.Method != Complete && (c.Timeout != 0 || c.Radius):
		return c, fault.Newf("`timeout` and `radius` are settings of the method complete, not of %s", c.Method)
	case c.Method == Complete && CheckTimeout(c.Timeout) != nil:
		return c, CheckTimeout(c.Timeout)
	case c.Radius && c.Eps.Value != 0:
		return c, fault.Newf("`radius` searches over the budgets, so it takes no `eps`")
	case c.Eps == nil:
		return c, fault.Newf("a certificate needs a budget; set `eps`, as in 0.5 or 2/255")
	case !(c.Eps.Value >= 0) || math.IsInf(c.Eps.Value, 0):
		return c, fault.Newf("eps %v is negative or not finite", c.Eps)
	case c.Norm != attacks.L2 && c.Norm != attacks.Linf:
		return c, fault.Newf("certificates are in l2 or linf, not in %s; one in l2 also holds in l1, for the same eps", c.Norm)
	case !(c.Delta >= 1e-12 && c.Delta <= 0.5):
		return c, fault.Newf("delta %g is not between 1e-12 and 0.5; it is the probability that the bound fails, so 0.05 gives 95%%", c.Delta)
	case c.Method != Smooth && (c.Sigma != 0 || c.Samples != 0):
		return c, fault.Newf("sigma and samples are settings of the method smooth, not of %s", c.Method)
	case c.Method == Smooth && c.Norm != attacks.L2:
		return c, fault.Newf("smoothing certifies in l2; a radius of eps·√d there covers eps in linf, for images of d values")
	case c.Method == Smooth && (!(c.Sigma > 0) || math.IsInf(c.Sigma, 0) || c.Samples < 1):
		return c, fault.Newf("smoothing needs `sigma`, the noise's standard deviation in pixel units, such as 0.25; take that which the model was trained with")
	}
	return c, nil
}
