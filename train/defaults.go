package train

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/models"
)

// Zeros marks the settings whose 0 is meant, and does not ask for their default.
type Zeros struct {
	WeightDecay bool `json:"weight_decay,omitempty"`
	EpsWarmup   bool `json:"eps_warmup,omitempty"`
}

// Given notes that a person has just set the field of this key, so that a 0 there stays 0.
func (c *Settings) Given(key string) {
	switch key {
	case "weight_decay":
		c.Zero.WeightDecay = c.WeightDecay == 0
	case "eps_warmup":
		c.Zero.EpsWarmup = c.EpsWarmup == 0
	}
}

// resolveDecay gives AdamW PyTorch's default. It keeps only the marks that can matter, so that equal recipes are written alike.
func (c *Settings) resolveDecay() {
	if c.Optimizer == "adamw" && c.WeightDecay == 0 && !c.Zero.WeightDecay {
		c.WeightDecay = 0.01
	}
	c.Zero.WeightDecay = c.Optimizer == "adamw" && c.WeightDecay == 0
	c.Zero.EpsWarmup = c.Zero.EpsWarmup && c.EpsWarmup == 0
}

// ResolveAhead is [Settings.Resolve] for a recipe that will go through [Settings.For]. It leaves unset what that decides.
func (c Settings) ResolveAhead(fineTunes bool) (Settings, error) {
	resolved, err := c.Resolve()
	if c.needsLongRamp() {
		resolved.BatchSize = c.BatchSize
	}
	if fineTunes {
		resolved.LR = c.LR
	}
	return resolved, err
}

// A Job is what some of a recipe's defaults depend on. Its functions are called only where one does.
type Job struct {
	Attack   attacks.Settings
	Beta     float64
	Relative bool // whether Beta is a percentage
	Network  func() (models.Architecture, error)
	Images   func() (int, error) // how many are trained on
}

// For returns the recipe as a job stores it: resolved, with the defaults under which that job learns. No weight decay
// is 0 there, and is not marked, so call Given("weight_decay") on a stored recipe before it is run or resolved again.
func (c Settings) For(job Job) (Settings, error) {
	r, err := c.Resolve()
	if err != nil {
		return r, err
	}
	if job.Relative { // With its batch norms frozen, a pretrained network is wrecked at the usual rates.
		r.LR = cmp.Or(c.LR, min(r.LR/100, 1e-4))
	}
	switch {
	case r.needsLongRamp() && c.BatchSize == 0 && r.EpsWarmup > 0:
		n, err := job.Images()
		if err != nil {
			return r, err
		}
		r.BatchSize = rampBatchSize(r.BatchSize, n*r.EpsWarmup)
	case !job.Relative && clips(job.Beta) && job.Beta < safeBeta && job.Attack.Eps != nil && r.EpsWarmup == 0 && !r.Zero.EpsWarmup:
		a, err := job.Network()
		if err != nil {
			return r, err
		}
		if losesSignal(a) {
			r.EpsWarmup = min(3, r.Epochs/2)
		}
	}
	r.Zero = Zeros{EpsWarmup: r.Zero.EpsWarmup && r.Certified()}
	return r, nil
}

// rampBatchSize halves the batch of a certified run whose ε would rise in too few steps, over so many images.
// Networks collapse, or nearly, on ramps of up to 250 steps, learn on those of 500, and learn more on those of 1,000.
func rampBatchSize(size, images int) int {
	const tooFew, enough, smallest = 500, 1000, 4
	if images/size >= tooFew {
		return size
	}
	for size > smallest && images/size < enough {
		size /= 2
	}
	return size
}

// safeBeta is the least β at which Inception was seen to learn under the whole ε from its first step.
const safeBeta = 1.3

// losesSignal reports whether tight clipping lets a network's biases swamp its signal: it has some, and is deep.
func losesSignal(a models.Architecture) bool {
	const deep = 10
	g, depth := a.Graph(), map[*graph.Node]int{}
	for _, n := range g.Nodes[1:] {
		depth[n] = math.MaxInt
		for _, in := range n.Inputs {
			depth[n] = min(depth[n], depth[in])
		}
		if _, weighted := n.Op.(graph.Affine); weighted {
			depth[n]++
		}
	}
	return depth[g.Output()] >= deep && slices.ContainsFunc(a.Params(), func(p graph.Param) bool { return strings.HasSuffix(p.Key, ".bias") })
}
