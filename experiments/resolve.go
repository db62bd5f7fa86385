package experiments

import (
	"cmp"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/train"
)

// Resolved checks what can be checked without data, and returns the study with
// canonical names, its defaults filled in, and each network holding its own
// recipe and attacks.
func (s Study) Resolved() (_ *Study, err error) {
	s.Seeds, s.Beta = orOne(s.Seeds, 0), orOne(s.Beta, jobs.Beta{})
	if s.Precision, err = s.Precision.Resolve(); err != nil {
		return nil, err
	}
	s.Data = slices.Clone(s.Data)
	for i, set := range s.Data {
		s.Data[i] = set.Resolved()
	}
	if s.Axes, err = s.Axes.resolve(); err != nil {
		return nil, err
	}
	for _, a := range s.axes() {
		if err := distinct(a.Key, s.Axes[a.Key], func(v any) any { return v }); err != nil {
			return nil, err
		}
	}
	if err := cmp.Or(s.checkVariants(), s.checkUnused()); err != nil {
		return nil, err
	}
	typed := s.Substitutes
	if s.Substitutes, err = resolveNetworks("substitutes", typed, s.Training, s.Attacks); err != nil {
		return nil, err
	}
	for i, n := range s.Substitutes {
		// One default may follow from another, as milestones do from epochs, so they are filled in after the axes and variants have had their say.
		if n.Training != nil && (len(s.Variants) > 0 || slices.ContainsFunc(registeredAxes.Names(), func(key string) bool { return len(s.Axes[key]) > 0 })) {
			s.Substitutes[i].Training = new(*cmp.Or(typed[i].Training, &s.Training))
		}
		for _, c := range s.VariantsOf(n) {
			if _, err := c.Apply(s.Substitutes[i]).Resolved(train.Settings{}); err != nil {
				return nil, fault.In("variants: "+c.Name, err)
			}
		}
	}
	if s.Targets, err = resolveNetworks("targets", s.Targets, s.TargetTraining, nil); err != nil {
		return nil, err
	}
	s.Training, s.TargetTraining, s.Attacks = train.Settings{}, train.Settings{}, nil
	if s.Bounds, err = s.Bounds.resolve(); err != nil {
		return nil, fault.In("bounds", err)
	}
	if err := s.resolveCertify(); err != nil {
		return nil, fault.In("certify", err)
	}
	for _, target := range s.Targets {
		if len(target.Attacks) > 1 {
			return nil, fault.Newf("targets: %s lists %d attacks, but a target is trained with one", target.Name, len(target.Attacks))
		}
		if target.Train != "" && !target.Attacks[0].IsNone() {
			return nil, fault.Newf("targets: %s does its own training, so its attack has no effect; leave it out", target.Name)
		}
		if target.Model != "" && !target.Attacks[0].IsNone() {
			return nil, fault.Newf("targets: %s is used as it is, so its attack has no effect; write start in place of model to train it further", target.Name)
		}
	}
	return &s, cmp.Or(
		s.checkNames(),
		s.checkPaired(),
		distinct("seeds", s.Seeds, func(seed int) any { return seed }),
		distinct("data", s.Data, func(d Dataset) any { return d.Name }),
		distinct("beta", s.Beta, func(b jobs.Beta) any { return b.String() }))
}

// checkNames refuses a name that would break the lines of a listing or a log, or steer a terminal.
func (s *Study) checkNames() error {
	names := []string{s.Name}
	for _, set := range s.Data {
		names = append(names, set.Name)
	}
	for _, n := range s.Networks() {
		names = append(names, n.Name)
	}
	if i := slices.IndexFunc(names, func(name string) bool { return strings.ContainsFunc(name, unicode.IsControl) }); i >= 0 {
		return fault.Newf("the name %q holds a line break, a tab or another control character; give a name of one plain line", names[i])
	}
	return nil
}

// checkUnused refuses what is missing, and settings that would have no effect.
func (s *Study) checkUnused() error {
	trained := func(n Network) bool { return !n.External() }
	inPython := func(n Network) bool { return n.Train != "" }
	clips := slices.ContainsFunc(s.Beta, func(b jobs.Beta) bool { return !b.Unclipped() })
	variantClips := slices.ContainsFunc(s.Variants, func(c Variant) bool { return c.Beta != nil && !c.Beta.Unclipped() })
	variantsIdle := len(s.Substitutes) > 0 && len(s.VariantsOf(s.Substitutes[0])) < len(s.Variants)
	regularises := clips || s.EarlyStop || variantsIdle || len(s.axes()) > 0
	switch noTargets := len(s.Targets) == 0; {
	case len(s.Data) == 0:
		return fault.Newf("the study has no data; add a line such as data: cifar10")
	case len(s.Substitutes) == 0:
		return fault.Newf("the study has no substitutes; add a line such as substitutes: alexnet")
	case noTargets && (s.ChooseBeta || s.AttackGenErr || len(s.EvalAttacks) > 0 || !reflect.ValueOf(s.TargetTraining).IsZero()):
		return fault.Newf("choose_beta, attack_gen_err, eval_attacks and target_training need targets, and the study has none")
	case !slices.ContainsFunc(s.Targets, trained) && !reflect.ValueOf(s.TargetTraining).IsZero():
		return fault.Newf("every target is a finished model or has `train`, so target_training has no effect; " +
			"write start in place of model to train one further, or set target_training to null")
	case s.Images.Whole && (slices.ContainsFunc(s.Targets, trained) || slices.ContainsFunc(s.Targets, inPython)):
		return fault.Newf("images.whole leaves no half of the training set for the targets to train on")
	case s.AttackGenErr && (s.Images.Whole || !slices.ContainsFunc(s.Targets, trained)):
		return fault.Newf("attack_gen_err trains the targets anew on each half, so it needs halves, " +
			"and a target that is not a finished model and has no `train`")
	case s.Images.WholeTest && (s.ChooseBeta || s.StopsEarly()):
		return fault.Newf("images.whole_test keeps no validation images apart, so early_stop and choose_beta would choose on the reporting images")
	case (s.ChooseBeta || s.ClipKernel && !variantClips) && !clips:
		return fault.Newf("choose_beta and clip_kernel need a beta other than inf")
	case !slices.ContainsFunc(s.Substitutes, trained) && (regularises || !reflect.ValueOf(s.Training).IsZero()):
		return fault.Newf("every substitute is a finished model or has `train`, " +
			"so training and regularisers have no effect; write start in place of model to train one further")
	case len(s.Attacks) > 0 && !slices.ContainsFunc(s.Substitutes, func(n Network) bool { return n.Attacks == nil }):
		return fault.Newf("attacks has no effect, as each of the substitutes has its own; change substitutes.attacks")
	}
	return nil
}

// Resolved returns the data set with a name, and with an absolute path if it is not a named one.
func (d Dataset) Resolved() Dataset {
	if name, known := datasets.Known(d.Name); known {
		d.Name = name
	} else if d.Path == "" {
		d.Name, d.Path = "", d.Name
	}
	if d.Path != "" {
		d.Name, d.Path = cmp.Or(d.Name, inputs.Stem(d.Path)), inputs.Absolute(d.Path)
	}
	return d
}

func resolveNetworks(list string, networks []Network, recipe train.Settings, trainWith []attacks.Settings) ([]Network, error) {
	resolved := make([]Network, len(networks))
	for i, n := range networks {
		if n.Attacks == nil {
			n.Attacks = trainWith
		}
		var err error
		if resolved[i], err = n.Resolved(recipe); err != nil {
			return nil, fault.In(list, err)
		}
	}
	return resolved, distinct(list, resolved, func(n Network) any { return n.Name })
}

func isModelFile(arch string) bool {
	return filepath.IsAbs(arch) && !models.IsArchitectureFile(arch) || inputs.OnHub(arch)
}

// Resolved checks the network, and fills in its defaults. recipe is the one that it takes if it has none.
func (n Network) Resolved(recipe train.Settings) (_ Network, err error) {
	if isModelFile(n.Arch) && n.Model == "" {
		n.Arch, n.Model = "", n.Arch
	}
	n.Attacks = slices.Clone(orOne(n.Attacks, attacks.Settings{}))
	for i, attack := range n.Attacks {
		if n.Attacks[i], err = jobs.ResolveAttack(attack); err != nil {
			return n, err
		}
	}
	if err := distinct("attacks", n.Attacks, func(a attacks.Settings) any { return canon.JSON(a) }); err != nil {
		return n, err
	}
	adjusted := !reflect.DeepEqual(n.Spec, models.Spec{Arch: n.Arch})
	sources := slices.DeleteFunc([]string{n.Arch, n.Model, n.Start, n.Train}, func(key string) bool { return key == "" })
	switch file := cmp.Or(n.Model, n.Start); {
	case len(sources) != 1:
		return n, fault.Newf("a network needs exactly one of arch, model, start and train")
	case n.Train != "":
		n.Name = cmp.Or(n.Name, inputs.ModelName(n.Train))
		return n, n.checkTrain(adjusted)
	case file != "" && (adjusted || n.Mean != nil || n.Std != nil):
		return n, fault.Newf("%s fixes its own layers and normalisation, so those settings cannot be changed", file)
	case file == "" && n.ModelOptions != inputs.ModelOptions{}:
		return n, fault.Newf("`output` and `normalization` say how to read a model's file, and %s is built by advgap; leave them out", n.Arch)
	case n.NewHead && n.Start == "":
		return n, fault.Newf("`new_head` replaces the last layer of the model that training starts from; give `start`")
	case n.Model != "" && (n.Training != nil || n.ExtraData != ""):
		return n, fault.Newf("%s is used as it is; write start in place of model to train it further", file)
	case (n.Mean == nil) != (n.Std == nil):
		return n, fault.Newf("mean and std go together; give both or neither")
	case file != "":
		n.Name = cmp.Or(n.Name, inputs.ModelName(file))
	case models.IsArchitectureFile(n.Arch) && adjusted:
		return n, fault.Newf("%s is an architecture file, so settings such as width do not apply; edit it", n.Arch)
	case models.IsArchitectureFile(n.Arch):
		n.Name = cmp.Or(n.Name, inputs.Stem(n.Arch))
	default:
		if n.Spec, err = n.Resolve(); err != nil {
			return n, err
		}
		n.Name = cmp.Or(n.Name, n.Arch)
	}
	if n.Model == "" {
		recipe, err = cmp.Or(n.Training, &recipe).ResolveAhead(n.Start != "")
		if n.Training = &recipe; err == nil && (n.ExtraData == "") != (recipe.ExtraShare == 0) {
			err = fault.Newf("`extra_data` and `extra_share`, its share of each batch, go together; give both or neither")
		}
	}
	return n, err
}

func orOne[T any](list []T, one T) []T {
	if len(list) == 0 {
		return []T{one}
	}
	return list
}

func distinct[T any](list string, items []T, key func(T) any) error {
	seen := map[any]bool{}
	for _, item := range items {
		if seen[key(item)] {
			advice := "remove one"
			switch any(item).(type) {
			case Network, Variant:
				advice = "give each its own name"
			case jobs.Beta, float64:
				advice += ", and write decimals with a point (1.3)"
			}
			return fault.Newf("%s lists %s twice; %s", list, fmt.Sprint(key(item)), advice)
		}
		seen[key(item)] = true
	}
	return nil
}

// AllAttacks lists the attacks that a resolved study trains with or shows.
func (s *Study) AllAttacks() (all []attacks.Settings) {
	others := slices.Clone(s.EvalAttacks)
	for _, v := range s.Variants {
		if v.EvalAttack != nil {
			others = append(others, *v.EvalAttack)
		}
	}
	for _, n := range s.Substitutes {
		for _, own := range n.Attacks {
			all = append(all, own)
			for _, e := range others {
				if shown, err := e.Resolved(own); err == nil {
					all = append(all, shown)
				}
			}
		}
	}
	return all
}
