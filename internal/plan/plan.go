// Package plan turns a study or a single command into jobs, and says which of them each reported number comes from.
package plan

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/option"
)

// A Command is work that a user asks for.
type Command interface {
	// Plan returns the command's jobs. It adds their outside files to the opener's, and writes nothing.
	Plan(ctx context.Context, o *inputs.Opener) (*Plan, error)
}

// A Plan is a command's jobs, and which of them each reported number comes from.
type Plan struct {
	Study       *experiments.Study `json:"study"`
	Store       string             `json:"store"` // of the jobs; relative to the run folder unless it is shared
	Files       inputs.Files       `json:"files"`
	Jobs        []*jobs.Job        `json:"jobs"` // each after those that it needs
	Substitutes []Substitute       `json:"substitutes"`
	Targets     []Target           `json:"targets"`

	Comparison *Comparison `json:"comparison,omitempty"` // in place of the substitutes and the targets

	listed map[string]bool
	opener *inputs.Opener
}

func newPlan(name string, o *inputs.Opener) *Plan {
	return &Plan{Study: &experiments.Study{Name: name}, Files: o.Files, listed: map[string]bool{}, opener: o}
}

// add returns the ID of a job, which it lists unless it is listed already.
func (p *Plan) add(work jobs.Work, format string, args ...any) string {
	jobs.Pin(p.opener, work)
	j := jobs.New(fmt.Sprintf(format, args...), work)
	if !p.listed[j.ID] {
		p.listed[j.ID], p.Jobs = true, append(p.Jobs, j)
	}
	return j.ID
}

// A Condition is one substitute's place in a study.
type Condition struct {
	Dataset   string           `json:"dataset"`
	Arch      string           `json:"arch"` // the network's name in the study
	Attack    attacks.Settings `json:"attack"`
	Beta      jobs.Beta        `json:"beta"`
	EarlyStop bool             `json:"early_stop"`
	Axes      option.Values    `json:"axes,omitzero"`     // its value on each axis of the study
	Variant   string           `json:"variant,omitempty"` // the name of the study's variant that it is, if any
	Seed      int              `json:"seed"`
}

// Regulariser describes how the substitute is regularised, such as "β=1" or "β=inf, early stop". A study's variant has its name.
func (v Condition) Regulariser() string {
	if v.Variant != "" {
		return v.Variant
	}
	parts := []string{"β=" + v.Beta.String()}
	if v.EarlyStop {
		parts = append(parts, "early stop")
	}
	for _, key := range lists.AddNew(slices.Clone(experiments.FlatAxes.Keys), slices.Sorted(maps.Keys(v.Axes))...) {
		if value, varied := v.Axes[key]; varied {
			parts = append(parts, describeValue(key, value))
		}
	}
	return strings.Join(parts, ", ")
}

func describeValue(key string, value any) string {
	name := strings.ReplaceAll(key, "_", " ")
	switch value {
	case true:
		return name
	case false:
		return "no " + name
	}
	if number, ok := value.(float64); ok && number == math.Trunc(number) && math.Abs(number) < 1e15 {
		value = int(number)
	}
	return fmt.Sprint(name, " ", value)
}

func (v Condition) String() string {
	return fmt.Sprintf("%s %s (%v, %s, seed %d)", v.Dataset, v.Arch, v.Attack, v.Regulariser(), v.Seed)
}

// A Substitute names the jobs of one model that adversarial examples are made on.
type Substitute struct {
	Condition
	Model     inputs.ModelRef `json:"model"`
	Baseline  *int            `json:"twin,omitempty"` // its unregularised baseline's place in the plan
	OnTrain   string          `json:"on_train"`
	OnReport  string          `json:"on_report"`
	Bound     string          `json:"bound,omitempty"`
	Measures  string          `json:"measures,omitempty"`
	Certify   *Certificate    `json:"certify,omitempty"`
	Transfers []Transfer      `json:"transfers,omitempty"`
}

// UnmarshalJSON also reads format versions 1 and 2, which have the built-in axes outside "axes".
func (s *Substitute) UnmarshalJSON(text []byte) error {
	type plain Substitute
	return experiments.FlatAxes.Unmarshal(text, (*plain)(s))
}

// A Transfer names the jobs that show one attack's examples to one target.
type Transfer struct {
	Attack     attacks.Settings `json:"attack"`
	Target     int              `json:"target"`
	Examples   string           `json:"examples"`
	Scored     string           `json:"scored"`
	Validation string           `json:"validation,omitempty"` // the target's score on attacked validation images

	// The two terms of Definition 1.
	SampleLoss     string `json:"sample_loss,omitempty"`
	PopulationLoss string `json:"population_loss,omitempty"`
}

// A Target names the jobs of one model that examples are shown to.
type Target struct {
	Dataset      string          `json:"dataset"`
	Name         string          `json:"name"`
	Seed         int             `json:"seed"`
	Model        inputs.ModelRef `json:"model"`
	OnReport     string          `json:"on_report"`
	OnValidation string          `json:"on_validation,omitempty"`
}

// A Certificate names the jobs that certify a substitute, and those of its PAC-Bayes bound.
type Certificate struct {
	Test    string `json:"test"`
	Prior   string `json:"prior,omitempty"`
	OnDrawn string `json:"on_drawn,omitempty"`
	OnPrior string `json:"on_prior,omitempty"`
}
