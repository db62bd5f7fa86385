package train

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/option"
)

// Settings is a training recipe. A zero field takes the default in its comment;
// together those are Wang and Farnia's recipe. The objectives ibp and margin have their own.
type Settings struct {
	Epochs      int      `json:"epochs,omitempty" read:"positive"`      // 100
	BatchSize   int      `json:"batch_size,omitempty" read:"positive"`  // 128
	Optimizer   string   `json:"optimizer,omitempty"`                   // "adam", or "adamw", "sgd" or "muon"
	LR          float64  `json:"lr,omitempty" read:"positive"`          // 0.001 for Adam, 0.1 for SGD, 0.02 for Muon
	Momentum    *float64 `json:"momentum,omitempty" read:"natural"`     // 0.9; SGD only
	WeightDecay float64  `json:"weight_decay,omitempty" read:"natural"` // 0.01 for AdamW, and otherwise 0
	Schedule    string   `json:"schedule,omitempty"`                    // "constant", or "step" or "cosine"
	Milestones  []int    `json:"milestones,omitempty" read:"positive"`  // step: after half and three quarters of the epochs
	Decay       float64  `json:"decay,omitempty" read:"positive"`       // step: the rate is multiplied by 0.1 at each milestone
	Augment     bool     `json:"augment,omitempty"`                     // random crops and flips
	StopLoss    float64  `json:"stop_loss,omitempty" read:"natural"`    // end once an epoch's mean loss is below this
	LRWarmup    int      `json:"lr_warmup,omitempty" read:"natural"`    // epochs over which the rate rises from zero, step by step
	Freeze      []string `json:"freeze,omitempty"`                      // modules that are left as they are, or "all-but-head"
	ExtraShare  float64  `json:"extra_share,omitempty" read:"positive"` // of each batch that is Task.Extra's images; needed with those

	// Of adversarial training.
	Objective       string `json:"objective,omitempty"`                 // "plain", which resolves to ""; or "mixture", "trades", "ibp", "margin" or a registered one
	PredictedLabels bool   `json:"predicted_labels,omitempty"`          // attack the model's predictions, not the true labels
	EpsWarmup       int    `json:"eps_warmup,omitempty" read:"natural"` // epochs over which ε rises from zero

	// Zero marks the settings that are to be 0 although they have a default. A file or a flag needs no mark: it says 0.
	Zero Zeros `json:"zero,omitzero"`

	// Options holds the strength of each registered regulariser, and the objective's own settings.
	Options option.Values `json:"options,omitzero" open:"recipe"`
}

// Resolve checks the settings, and returns them with the defaults filled in.
func (c Settings) Resolve() (_ Settings, err error) {
	if c.Optimizer != "" {
		if c.Optimizer, err = names.Find("optimizer", c.Optimizer, slices.Sorted(maps.Keys(usualRates))); err != nil {
			return c, err
		}
	}
	if c.Schedule != "" {
		if c.Schedule, err = names.Find("schedule", c.Schedule, []string{"constant", "step", "cosine"}); err != nil {
			return c, err
		}
	}
	if own := c.certification(); own != nil {
		own.defaults(&c)
	}
	c.Optimizer, c.Schedule = cmp.Or(c.Optimizer, "adam"), cmp.Or(c.Schedule, "constant")
	c.Epochs, c.BatchSize = cmp.Or(c.Epochs, 100), cmp.Or(c.BatchSize, 128)
	if c.LR = cmp.Or(c.LR, usualRates[c.Optimizer]); c.Optimizer == "sgd" {
		c.Momentum = cmp.Or(c.Momentum, new(0.9))
	}
	if c.Schedule == "step" {
		if c.Decay = cmp.Or(c.Decay, 0.1); c.Milestones == nil {
			c.Milestones = []int{(c.Epochs + 1) / 2, (3*c.Epochs + 3) / 4}
		}
	}
	c.resolveDecay()
	err = cmp.Or(c.check(), c.resolveObjective())
	return c, err
}

func (c Settings) check() error {
	unusable := func(v float64) bool { return !(v >= 0) || math.IsInf(v, 0) }
	switch {
	case c.Epochs < 1 || c.BatchSize < 1 || slices.ContainsFunc(c.Milestones, func(e int) bool { return e < 1 }):
		return fault.Newf("epochs, the batch size and milestones must be above zero")
	case slices.ContainsFunc([]float64{c.LR, c.WeightDecay, c.Decay, c.StopLoss}, unusable):
		return fault.Newf("the learning rate, weight decay, decay and stop loss must be finite and not negative")
	case c.LRWarmup < 0 || c.LRWarmup > c.Epochs:
		return fault.Newf("a warm-up of %d epochs does not fit in a run of %d", c.LRWarmup, c.Epochs)
	case c.ExtraShare != 0 && !(c.ExtraShare > 0 && c.extraCount() > 0 && c.extraCount() < c.BatchSize):
		return fault.Newf("an extra share of %g leaves a batch of %d without one kind of image; give a share between 0 and 1, such as 0.7", c.ExtraShare, c.BatchSize)
	case c.Momentum != nil && c.Optimizer != "sgd":
		return fault.Newf("momentum is a setting of the optimizer sgd, not of %s", c.Optimizer)
	case c.Momentum != nil && !(*c.Momentum >= 0 && *c.Momentum < 1):
		return fault.Newf("momentum %g is not at least 0 and below 1", *c.Momentum)
	case c.Schedule != "step" && (c.Milestones != nil || c.Decay != 0):
		return fault.Newf("milestones and decay are settings of the schedule step, not of %s", c.Schedule)
	}
	return nil
}

// rate is the learning rate once the given number of epochs are done, as under
// PyTorch's MultiStepLR and CosineAnnealingLR stepped each epoch.
func (c Settings) rate(done int) float64 {
	if c.Schedule == "cosine" {
		return c.LR * (1 + math.Cos(math.Pi*float64(done)/float64(c.Epochs))) / 2
	}
	rate := c.LR
	for _, milestone := range c.Milestones {
		if done >= milestone {
			rate *= c.Decay
		}
	}
	return rate
}

// warmupFactor is what the rate is multiplied by in the step that brings the epochs done, whole or not, to the given number.
func (c Settings) warmupFactor(done float64) float64 {
	if done >= float64(c.LRWarmup) {
		return 1
	}
	return done / float64(c.LRWarmup)
}

// extraCount is the number of extra images in a whole batch.
func (c Settings) extraCount() int { return int(math.Round(c.ExtraShare * float64(c.BatchSize))) }

// flat is the option that a stored recipe has beside its object "options".
var flat = option.Flat{Object: "options", Keys: []string{tradesWeight.Key}, After: "objective"}

// MarshalJSON writes the form that job IDs hash.
func (c Settings) MarshalJSON() ([]byte, error) {
	type plain Settings
	return flat.Marshal(plain(c))
}

// UnmarshalJSON reads that form.
func (c *Settings) UnmarshalJSON(text []byte) error {
	type plain Settings
	return flat.Unmarshal(text, (*plain)(c))
}
