package checkpoint

import (
	"cmp"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// Access is how much of a model advgap can use. Each level includes those before it.
type Access int

// The levels of access.
const (
	Labels    Access = iota // its predicted classes
	Scores                  // its logits or probabilities
	Gradients               // their gradients by the input
	Graph                   // its layers and weights
)

func (a Access) String() string { return [...]string{"labels", "scores", "gradients", "layers"}[a] }

// Need returns an error unless the model gives the access that some work, such as "training", needs.
func (d Description) Need(access Access, work string) error {
	if d.Access >= access {
		return nil
	}
	return fault.Newf("%s needs the model's %v, but %s", work, access, d.limit)
}

// Opened is a model of any format, on a device.
type Opened struct {
	Description
	Input   data.Shape    // of the images that it takes
	Outputs int           // the number of its classes
	Random  bool          // whether it gives other outputs each time for the same image
	Network *models.Model // nil unless the access is Graph

	function attacks.Classifier   // in place of Network
	layers   func() *models.Model // returns, where a function has no gradient, an export of it; may be nil
}

// Opening returns a model that is in memory as if it had been opened.
func Opening(m *models.Model) Opened {
	a := m.Architecture
	return Opened{Description: Description{Architecture: a, Access: Graph}, Input: a.InputShape(), Outputs: a.Classes(), Random: a.IsRandom(), Network: m}
}

// Function returns the model as a function from images in [0,1], and the graph that it runs if it has one.
// Only a graph follows the precision.
func (o Opened) Function(precision torch.DType) (attacks.Classifier, *graph.Compiled) {
	if o.Network == nil {
		return o.function, nil
	}
	return o.Network.WithoutSoftmax().Open(precision)
}

// Normalized returns a model that has no normalisation of its own with the named one before it.
func (o Opened) Normalized(s *torch.Session, name string) (Opened, error) {
	c, err := models.FindConvention(name)
	o.Normalization = c.For(o.Input.Channels)
	if err := cmp.Or(err, o.Normalization.Check(o.Input.Channels)); err != nil {
		return o, err
	}
	if n, f := o.Normalization, o.function; o.Network != nil {
		o.Network = o.Network.With(nil)
		o.Network.Normalization = n
	} else if n.Mean != nil {
		perChannel := func(values []float64) *torch.Tensor { return torch.New(s, values, len(values), 1, 1).To(torch.Float32) }
		mean, std := perChannel(n.Mean), perChannel(n.Std)
		o.function, o.layers = func(x *torch.Tensor) *torch.Tensor { return f(x.Sub(mean).Div(std)) }, nil
	}
	return o, nil
}

// StraightThrough returns the model with gradients passed straight through its steps that have none, or nil if it shows no such step.
func (o Opened) StraightThrough() attacks.Classifier {
	network := o.Network
	if o.layers != nil {
		network = o.layers()
	}
	if network == nil {
		return nil
	} else if network = network.WithoutSoftmax().StraightThrough(); network == nil {
		return nil
	}
	return attacks.Logits(network.Freeze(torch.Float32))
}

// IsSmooth reports whether the model is known to be continuous, and its gradients to be the true ones.
func (o Opened) IsSmooth() bool {
	return o.Network != nil && o.Network.Architecture.Graph().CheckDescribed("") == nil
}
