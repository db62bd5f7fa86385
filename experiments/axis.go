package experiments

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/registry"
	"github.com/advgap/advgap/internal/yamlx"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/train"
)

// An axis is a list in a study, each value of which changes how the substitutes are made. The first is the twin's.
type axis struct {
	option.Spec
	apply func(n *Network, value any)

	// Where a study lists its values, and where a variant holds one.
	values func(*Study) []any
	get    func(Variant) any // It returns nil if the study has no such axis.
	set    func(*Variant, any)
}

var registeredAxes = registry.Registry[axis]{Kind: "axis"}

// RegisterAxis adds a key to studies, whose list of values is crossed with the other lists. apply changes a
// substitute for one value: its Spec, its Normalization or its Training, whose defaults are filled in afterwards. The first value is the twin's.
// The options of [train.Options] are axes already. Call it as the program starts; it panics if the key is taken.
func RegisterAxis[T bool | int | float64 | string](key string, apply func(n *Network, value T)) {
	if slices.Contains(yamlx.Keys[Study](), key) {
		panic("advgap: a study has the key " + key + " already")
	}
	registeredAxes.Add(key, openAxis(option.Spec{Key: key, Default: *new(T)}, func(n *Network, value any) { apply(n, value.(T)) }))
}

// openAxis keeps its values in Study.Axes and Variant.Axes.
func openAxis(spec option.Spec, apply func(*Network, any)) axis {
	return axis{
		Spec: spec, apply: apply,
		values: func(s *Study) []any { return s.Axes[spec.Key] },
		get:    func(v Variant) any { return v.Axes.Map()[spec.Key] },
		set:    func(v *Variant, value any) { v.Axes = v.Axes.With(spec.Key, value) },
	}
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

// clone copies settings with all that they point to.
func clone[T any](settings T) (copied T) {
	_ = json.Unmarshal([]byte(canonical(settings)), &copied) // A plan is stored in this form.
	return copied
}

// fieldAxis keeps its values in fields of its own.
func fieldAxis[T any](key string, list func(*Study) []T, field func(*Variant) **T, apply func(*Network, T)) axis {
	return axis{
		Spec:  option.Spec{Key: key, Default: *new(T)},
		apply: func(n *Network, value any) { apply(n, value.(T)) },
		values: func(s *Study) (all []any) {
			for _, value := range list(s) {
				all = append(all, value)
			}
			return all
		},
		set: func(v *Variant, value any) { *field(v) = new(value.(T)) },
		get: func(v Variant) any {
			if value := *field(&v); value != nil {
				return *value
			}
			return nil
		},
	}
}

var fieldAxes = []axis{
	fieldAxis("weight_decay", func(s *Study) []float64 { return s.WeightDecay }, func(v *Variant) **float64 { return &v.WeightDecay },
		func(n *Network, decay float64) { n.Training.WeightDecay = decay; n.Training.Given("weight_decay") }),
	fieldAxis("dropout", func(s *Study) []float64 { return s.Dropout }, func(v *Variant) **float64 { return &v.Dropout },
		func(n *Network, p float64) { n.Dropout = &p }),
	fieldAxis("batch_norm", func(s *Study) []bool { return s.BatchNorm }, func(v *Variant) **bool { return &v.BatchNorm },
		func(n *Network, on bool) { n.BatchNorm = &on }),
}

// openAxes lists the registered axes, and then one for each option of a recipe.
func openAxes() []axis {
	all := registeredAxes.All()
	for _, spec := range train.Options() {
		all = append(all, openAxis(spec, func(n *Network, value any) { n.Training.Options = n.Training.Options.With(spec.Key, value) }))
	}
	return all
}

func init() {
	yamlx.Open("study", func() (keys []string) {
		for _, a := range openAxes() {
			keys = append(keys, a.Key)
		}
		return keys
	})
}

// axes lists those for which the study has values.
func (s *Study) axes() []axis {
	return slices.DeleteFunc(slices.Concat(fieldAxes, openAxes()), func(a axis) bool { return len(a.values(s)) == 0 })
}

// Axes holds the values of registered axes, by their keys.
type Axes map[string][]any

// UnmarshalYAML adds a mapping's lists, as they were typed.
func (all *Axes) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return fault.Newf("keys and lists are wanted here")
	}
	if *all == nil {
		*all = Axes{}
	}
	for key, list := range yamlx.Pairs(node) {
		var values []string
		if err := yamlx.Decode(list, &values); err != nil {
			return err
		}
		(*all)[key.Value] = nil
		for _, value := range values {
			(*all)[key.Value] = append((*all)[key.Value], value)
		}
	}
	return nil
}

// resolve gives each value its axis's type.
func (all Axes) resolve() (resolved Axes, err error) {
	known := openAxes()
	for _, key := range slices.Sorted(maps.Keys(all)) {
		i := slices.IndexFunc(known, func(a axis) bool { return a.Key == key })
		if i < 0 {
			return nil, fault.Newf("unknown axis %q; this program registers none of that name", key)
		}
		if resolved == nil {
			resolved = Axes{}
		}
		for _, typed := range all[key] {
			value, err := known[i].Read(typed)
			if err != nil {
				return nil, err
			}
			resolved[key] = append(resolved[key], value)
		}
	}
	return resolved, nil
}
