package experiments

import (
	"cmp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/yamlx"
	"github.com/advgap/advgap/train"
)

// baselineName is what a report calls the substitute that a study's variants are paired with.
const baselineName = "baseline"

// A Variant is a substitute that a study pairs with its baseline: its name, and what sets it apart. A zero field changes
// nothing. An attack replaces that of training only, so the variant is measured as the baseline is.
type Variant struct {
	Network
	Beta       *jobs.Beta `json:"beta,omitempty"`
	ClipKernel *bool      `json:"clip_kernel,omitempty"`
	EarlyStop  bool       `json:"early_stop,omitempty"`

	// EvalAttack makes the examples that the targets are shown, in place of the baseline's attack.
	EvalAttack *EvalAttack `json:"eval_attack,omitempty"`

	// Reset lists keys of the baseline that go back to their defaults, such as "training.augment".
	// A file needs none: it says false, 0 or null.
	Reset []string `json:"reset,omitempty"`
}

// Variant returns the variant of that name, or the zero one if the study has none.
func (s *Study) Variant(name string) Variant {
	if i := slices.IndexFunc(s.Variants, func(c Variant) bool { return c.Name == name }); i >= 0 {
		return s.Variants[i]
	}
	return Variant{}
}

// Apply returns the baseline with the variant's changes.
func (c Variant) Apply(baseline Network) Network {
	switch {
	case c.External():
		baseline = Network{Attacks: baseline.Attacks}
	case c.Arch != "" || c.Start != "":
		baseline = Network{Training: baseline.Training, Attacks: baseline.Attacks, ExtraData: baseline.ExtraData}
	}
	keys := asKeys(baseline)
	for _, path := range c.Reset {
		within, key := locate(keys, path)
		delete(within, key)
	}
	overlay(keys, asKeys(c.Network))
	return canon.As[Network](keys)
}

func asKeys(n Network) map[string]any { return canon.As[map[string]any](n) }

// locate returns the mapping that holds a key such as "training.lr", and the key's last part. A recipe keeps its registered keys apart.
func locate(keys map[string]any, path string) (map[string]any, string) {
	key, inRecipe := strings.CutPrefix(path, "training.")
	if inRecipe {
		keys, _ = keys["training"].(map[string]any)
	}
	if options, _ := keys["options"].(map[string]any); options[key] != nil {
		return options, key
	}
	return keys, key
}

func overlay(keys, changed map[string]any) {
	for key, value := range changed {
		inner, nested := value.(map[string]any)
		if held, both := keys[key].(map[string]any); nested && both {
			overlay(held, inner)
		} else {
			keys[key] = value
		}
	}
}

// noteResets finds the keys that a file sets to what a struct cannot tell from nothing.
func (c *Variant) noteResets(typed *yaml.Node) {
	keys := asKeys(c.Network)
	for _, level := range []struct {
		prefix string
		node   *yaml.Node
	}{{"", typed}, {"training.", yamlx.Child(typed, "training")}} {
		for key := range yamlx.Pairs(level.node) {
			path := level.prefix + key.Value
			if within, last := locate(keys, path); within[last] == nil && isResettable(path) && !slices.Contains(c.Reset, path) {
				c.Reset = append(c.Reset, path)
			}
		}
	}
}

func isResettable(path string) bool {
	if key, inRecipe := strings.CutPrefix(path, "training."); inRecipe {
		return slices.Contains(yamlx.Keys[train.Settings](), key)
	}
	return slices.Contains(yamlx.Keys[Network](), path)
}

func (s *Study) checkVariants() error {
	if axes := s.axes(); len(axes) > 0 && len(s.Variants) > 0 {
		return fault.Newf("variants changes one thing at a time, and the list %s is crossed with all; give its values as variants", axes[0].Key)
	}
	for i, c := range s.Variants {
		unknown := slices.IndexFunc(c.Reset, func(path string) bool { return !isResettable(path) })
		changesTraining := c.Beta != nil || c.ClipKernel != nil || c.EarlyStop || c.Attacks != nil
		switch {
		case strings.TrimSpace(c.Name) == "":
			return fault.Newf("variants: item %d has no name; give each one, for the tables", i)
		case strings.EqualFold(c.Name, baselineName):
			return fault.Newf("variants: the baseline is the study as it stands, and needs no item; remove %q, or give it another name", c.Name)
		case len(c.Attacks) > 1:
			return fault.Newf("variants: %s lists %d attacks, but a variant is trained with one", c.Name, len(c.Attacks))
		case c.Train != "" && changesTraining:
			return fault.Newf("variants: %s does its own training, so it takes no beta, clip_kernel, early_stop or attacks",
				c.Name)
		case c.Model != "" && changesTraining:
			return fault.Newf("variants: %s is used as it is; write start in place of model to train it further", c.Name)
		case unknown >= 0:
			return fault.Newf("variants: %s resets %q, which is no key of a network or of its training", c.Name, c.Reset[unknown])
		case *cmp.Or(c.ClipKernel, new(false)) && (c.Beta == nil && slices.ContainsFunc(s.Beta, jobs.Beta.Unclipped) || c.Beta != nil && c.Beta.Unclipped()):
			return fault.Newf("variants: %s clips the kernel, and so needs a beta other than inf", c.Name)
		}
	}
	return distinct("variants", s.Variants, func(c Variant) any { return c.Name })
}

// StopsEarly reports whether any substitute is chosen by its validation accuracy.
func (s *Study) StopsEarly() bool {
	return s.EarlyStop || slices.ContainsFunc(s.Variants, func(c Variant) bool { return c.EarlyStop })
}

// Networks lists the substitutes, the targets, and what the variants say of theirs.
func (s *Study) Networks() []Network {
	all := slices.Concat(s.Substitutes, s.Targets)
	for _, c := range s.Variants {
		all = append(all, c.Network)
	}
	return all
}
