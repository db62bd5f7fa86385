package train

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// DataFree makes a run draw one network from a PAC-Bayes posterior Q whose prior P has seen no data.
//
// P is N(0, I) on the raw parameters: the trained weights, and a gain g for each input channel of a layer with a constraint.
// That layer's weight is the projection of V·diag(exp g), so a channel of no use costs few nats. Q draws the parameters in blocks,
// each from a diagonal Gaussian that was trained with the earlier blocks in place, and so has made up for their noise.
// By the chain rule, ln(Q(w)/P(w)) is the sum of the Gaussians' log ratios. Batch-norm statistics stay as they start, and dropout is off.
type DataFree struct {
	KLWeight float64 `json:"kl_weight"` // training lowers the objective's loss + KLWeight·KL(Q‖P)/n
}

const (
	drawingShare = 0.6 // of the epochs, the last ones, each end with the draw of a block
	firstStd     = 0.03
	logStdKey    = "log std"
)

// A drawing is such a posterior under way. Its vectors hold a value for each raw parameter.
type drawing struct {
	*trainer
	raw   []string          // the keys of the means, in the vectors' order
	gains map[string]string // the key of each gain, by that of a weight that it scales

	done, drawn *torch.Tensor // 1 where a parameter has been drawn, and its value there
	logRatio    *torch.Tensor // ln(Q/P) of those, in float64
}

// beginDrawing adds the gains and the standard deviations to what the run trains, if it is data-free.
func (t *trainer) beginDrawing() {
	if t.DataFree == nil {
		return
	}
	s, g, weights := t.session, t.Model.Architecture.Graph(), t.Model.Weights
	d := &drawing{trainer: t, gains: map[string]string{}, logRatio: s.Full(torch.Float64, 0)}
	for _, n := range g.Nodes {
		key := n.Name() + ".weight"
		if n.Constraint() == "" || t.frozen[key] {
			continue
		}
		space := n.Inputs[0]
		for space.Op.Kind() == "cpl" { // Its channels are those of its input, and share their gains.
			space = space.Inputs[0]
		}
		shape := []int{weights[key].Shape()[1], 1, 1}[:len(space.Shape)]
		d.gains[key] = fmt.Sprint("gains ", slices.Index(g.Nodes, space), shape)
		if gain := d.gains[key]; weights[gain] == nil {
			weights[gain], t.keys = s.Full(torch.Float32, 0, shape...), append(t.keys, gain)
		}
	}
	d.raw = slices.Clone(t.keys)
	d.done, d.drawn = d.means(weights).ZerosLike(), d.means(weights).ZerosLike()
	weights[logStdKey], t.keys = d.done.Add(math.Log(firstStd)), append(t.keys, logStdKey)
	t.drawing, t.mode = d, graph.Evaluation
}

func (d *drawing) means(weights models.Weights) *torch.Tensor {
	return torch.Cat(0, lists.Each(pick(weights, d.raw), func(w *torch.Tensor) *torch.Tensor { return w.Flatten(0) })...)
}

// realize puts a vector of raw parameters in place of the weights.
func (d *drawing) realize(weights models.Weights, raw *torch.Tensor) {
	at := 0
	for _, key := range d.raw {
		size := weights[key].Numel()
		weights[key], at = raw.Slice(0, at, at+size).Reshape(weights[key].Shape()...), at+size
	}
	for _, key := range d.raw {
		if gain, scaled := d.gains[key]; scaled {
			weights[key] = weights[key].Mul(weights[gain].Exp())
		}
	}
}

// hook comes after every hook that may change the final weights, but before the constraints. d may be nil.
func (d *drawing) hook() Hook {
	if d == nil {
		return Hook{}
	}
	var kl *torch.Tensor // of the parameters that are still to be drawn, in the step under way
	start := clone(d.Model.Weights)
	return Hook{
		Name: "drawing", State: map[string]*torch.Tensor{"done": d.done, "drawn": d.drawn, "log ratio": d.logRatio},
		StepWeights: func(weights models.Weights) {
			mean, logStd := d.means(weights), weights[logStdKey]
			std := logStd.Exp()
			kl = mean.Square().Add(std.Square()).Sub(1).Div(2).Sub(logStd).Mul(d.done.Neg().Add(1)).Sum()
			d.realize(weights, torch.Where(d.done.Gt(0), d.drawn, mean.Add(std.Mul(d.session.Randn(mean.Len())))))
		},
		Penalty: func(b Batch, _ *torch.Tensor) *torch.Tensor {
			return kl.Add(d.logRatio.To(torch.Float32)).Mul(b.warmed * d.DataFree.KLWeight / float64(d.Images.Len()))
		},
		AfterEpoch: d.drawBlock,
		FinalWeights: func(weights models.Weights) {
			raw := torch.Where(d.done.Gt(0), d.drawn, d.means(weights))
			maps.Copy(weights, start) // Nothing but the draw may depend on the images.
			d.realize(weights, raw)
		},
	}
}

// drawBlock draws the parameters that are due, those of the largest standard deviation first. After the last epoch all are drawn.
func (d *drawing) drawBlock(_ context.Context, e *Epoch, _ func() *models.Model) error {
	s, left := d.session, min(1, (1-float64(e.Epoch)/float64(d.Epochs))/drawingShare)
	if d.endsAfter(*e) {
		left = 0
	}
	logStd, open := d.Model.Weights[logStdKey].To(torch.Float64), d.done.Eq(0)
	due := int(open.Sum().Item()) - int(left*float64(open.Len()))
	block := s.Call("topk", torch.Where(open, logStd, math.Inf(-1)), due)[1]
	logStd = logStd.IndexSelect(0, block)
	noise := s.Randn(due).To(torch.Float64)
	w := d.means(d.Model.Weights).IndexSelect(0, block).To(torch.Float64).Add(noise.Mul(logStd.Exp()))
	d.logRatio.CopyFrom(d.logRatio.Add(w.Square().Sub(noise.Square()).Div(2).Sub(logStd).Sum()))
	s.Call("index_copy_", d.drawn, 0, block, w.To(torch.Float32))
	d.finalIsCurrent = false // An earlier hook may have asked for the model.
	s.Call("index_fill_.int_Scalar", d.done, 0, block, 1)
	return nil
}

// finish gives a result its log ratio, and leaves its model only the network's own weights.
func (d *drawing) finish(r *Result) {
	if d == nil {
		return
	}
	r.LogRatio = new(d.logRatio.Item())
	for _, key := range append(slices.Collect(maps.Values(d.gains)), logStdKey) {
		delete(r.Final.Weights, key)
	}
}
