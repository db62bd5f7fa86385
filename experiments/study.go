// Package experiments says what a study file holds: its keys, axes and variants. It also has the presets.
package experiments

import (
	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/train"
)

// A Study trains substitutes for every combination of its lists, and shows
// their adversarial examples to its targets. docs/studies.md describes each key.
type Study struct {
	Name        string         `json:"name,omitempty"`
	Description string         `json:"description,omitempty"`
	Seeds       []int          `json:"seeds,omitempty" read:"natural"` // nil means 0 alone
	Data        []Dataset      `json:"data"`
	Images      ImageLimits    `json:"images,omitzero"`
	Precision   jobs.Precision `json:"precision,omitempty"` // of training; measurements are in fp32

	Substitutes []Network          `json:"substitutes"`
	Training    train.Settings     `json:"training,omitzero"`
	Attacks     []attacks.Settings `json:"attacks,omitempty"` // that train the substitutes; nil means clean training
	Beta        []jobs.Beta        `json:"beta,omitempty"`    // nil means inf alone
	ClipKernel  bool               `json:"clip_kernel,omitempty"`
	ChooseBeta  bool               `json:"choose_beta,omitempty"` // by the transfer rate on validation images
	EarlyStop   bool               `json:"early_stop,omitempty"`  // adds a snapshot of each unclipped run

	// Axes are further lists, by their keys. The first value of each is the unregularised baseline's.
	Axes Axes `json:"axes,omitempty" open:"study"`

	Variants []Variant `json:"variants,omitempty"` // each is run alone, and paired with the baseline

	Targets        []Network      `json:"targets,omitempty"`
	TargetTraining train.Settings `json:"target_training,omitzero"`
	EvalAttacks    []EvalAttack   `json:"eval_attacks,omitempty"`   // shown to the targets, besides a substitute's own
	AttackGenErr   bool           `json:"attack_gen_err,omitempty"` // Wang and Farnia's Definition 1
	Measures       bool           `json:"measures,omitempty"`       // each substitute's gradient norm, curvature and alignment with the targets
	Bounds         *StudyBounds   `json:"bounds,omitempty"`
	Certify        *StudyCertify  `json:"certify,omitempty"`

	Slurm Slurm `json:"slurm,omitzero"` // for the executor slurm
}

// A Dataset is a data set's name, or a path with a name for the report.
type Dataset struct {
	Name   string `json:"name,omitempty" read:"short"`
	Path   string `json:"path,omitempty"`
	Resize int    `json:"resize,omitempty" read:"positive"`
	data.Labels
	data.Resizing
	TrustLabels bool `json:"trust_labels,omitempty"` // even where a model shows the labels to be shifted or permuted
}

// ImageLimits says how many images a study uses. 0 takes all that a part has.
type ImageLimits struct {
	Train      int  `json:"train,omitempty" read:"positive"` // of each half
	Validation int  `json:"validation,omitempty" read:"positive"`
	Report     int  `json:"report,omitempty" read:"positive"`
	Whole      bool `json:"whole,omitempty"`      // substitutes train on the whole training set, not on half
	WholeTest  bool `json:"whole_test,omitempty"` // validation and reporting both draw on the whole test set
}

// A Network is a built-in network or an architecture file (Arch) to train, a model file to train
// further (Start), a model file to use as it is (Model), or a Python function that trains one (Train).
type Network struct {
	Name string `json:"name,omitempty"` // for the report
	models.Spec
	Start string `json:"start,omitempty"`
	Model string `json:"model,omitempty"` // {seed} in it stands for each seed
	Train string `json:"train,omitempty"` // FILE.py:NAME
	inputs.ModelOptions

	NewHead   bool   `json:"new_head,omitempty"`   // Start's last layer is replaced by one for the data's classes
	ExtraData string `json:"extra_data,omitempty"` // a data set that is mixed into each batch, at the recipe's ExtraShare

	// One value, or one a channel. Without them, the training set's own.
	models.Normalization

	// These replace the study's. In a file, training need only list what differs.
	Training *train.Settings    `json:"training,omitempty"`
	Attacks  []attacks.Settings `json:"attacks,omitempty"`
}

// An EvalAttack is an attack that may leave out its norm and ε, to take those of
// the attack that trained the substitute.
type EvalAttack attacks.Settings

// Validate reports what would be refused whichever attack trained the substitute.
func (e EvalAttack) Validate() error {
	_, err := e.Resolved(attacks.Settings{Eps: &attacks.Size{Value: 1}})
	return err
}

// Resolved returns the attack for a substitute that was trained with the given one.
func (e EvalAttack) Resolved(trainedWith attacks.Settings) (attacks.Settings, error) {
	own := attacks.Settings(e)
	inherited := own
	if own.Eps == nil && own.Norm == "" {
		inherited.Norm, inherited.Eps = trainedWith.Norm, trainedWith.Eps
	}
	resolved, err := jobs.ResolveAttack(inherited)
	if err != nil {
		if alone, err := jobs.ResolveAttack(own); err == nil { // It has no ε ball.
			return alone, nil
		}
	}
	return resolved, err
}

// MarshalJSON writes the attack's own form.
func (e EvalAttack) MarshalJSON() ([]byte, error) { return attacks.Settings(e).MarshalJSON() }

// UnmarshalJSON reads that form.
func (e *EvalAttack) UnmarshalJSON(text []byte) error {
	return (*attacks.Settings)(e).UnmarshalJSON(text)
}
