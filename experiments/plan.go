package experiments

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/option"
)

// A Variant is one substitute's place in a study.
type Variant struct {
	Dataset     string           `json:"dataset"`
	Arch        string           `json:"arch"` // the network's name in the study
	Attack      attacks.Settings `json:"attack"`
	Beta        Beta             `json:"beta"`
	EarlyStop   bool             `json:"early_stop"`
	WeightDecay *float64         `json:"weight_decay,omitempty"` // these three are nil unless they are axes
	Dropout     *float64         `json:"dropout,omitempty"`
	BatchNorm   *bool            `json:"batch_norm,omitempty"`
	Axes        option.Values    `json:"axes,omitzero"`     // its value on each registered axis of the study
	Change      string           `json:"variant,omitempty"` // the name of the study's variant that it is, if any
	Seed        int              `json:"seed"`
}

// Regulariser describes how the substitute is regularised, such as "β=1" or "β=inf, early stop". A study's variant has its name.
func (v Variant) Regulariser() string {
	if v.Change != "" {
		return v.Change
	}
	parts := []string{"β=" + v.Beta.String()}
	if v.EarlyStop {
		parts = append(parts, "early stop")
	}
	for _, a := range fieldAxes {
		if value := a.get(v); value != nil {
			parts = append(parts, describeValue(a.Key, value))
		}
	}
	values := v.Axes.Map()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		parts = append(parts, describeValue(key, values[key]))
	}
	return strings.Join(parts, ", ")
}

func (v Variant) String() string {
	return fmt.Sprintf("%s %s (%v, %s, seed %d)", v.Dataset, v.Arch, v.Attack, v.Regulariser(), v.Seed)
}

// plan is a study's jobs, and which of them each reported number comes from.
type plan struct {
	Study       *Study           `json:"study"`
	Store       string           `json:"store"` // of the jobs; relative to the run folder unless it is shared
	Files       files            `json:"files"`
	Jobs        []*job           `json:"jobs"` // each after those that it needs
	Substitutes []substitutePlan `json:"substitutes"`
	Targets     []targetPlan     `json:"targets"`

	Comparison *comparisonPlan `json:"comparison,omitempty"` // in place of the substitutes and the targets
}

type substitutePlan struct {
	Variant
	Model     modelRef       `json:"model"`
	Twin      *int           `json:"twin,omitempty"`
	OnTrain   string         `json:"on_train"`
	OnReport  string         `json:"on_report"`
	Bound     string         `json:"bound,omitempty"`
	Measures  string         `json:"measures,omitempty"`
	Certify   *certifyPlan   `json:"certify,omitempty"`
	Transfers []transferPlan `json:"transfers,omitempty"`
}

type transferPlan struct {
	Attack     attacks.Settings `json:"attack"`
	Target     int              `json:"target"`
	Examples   string           `json:"examples"`
	Scored     string           `json:"scored"`
	Validation string           `json:"validation,omitempty"` // the target's score on attacked validation images

	// The two terms of Definition 1.
	SampleLoss     string `json:"sample_loss,omitempty"`
	PopulationLoss string `json:"population_loss,omitempty"`
}

type targetPlan struct {
	Dataset      string   `json:"dataset"`
	Name         string   `json:"name"`
	Seed         int      `json:"seed"`
	Model        modelRef `json:"model"`
	OnReport     string   `json:"on_report"`
	OnValidation string   `json:"on_validation,omitempty"`
}
