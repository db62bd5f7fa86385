package experiments

import (
	"maps"
	"reflect"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/registry"
	"github.com/advgap/advgap/internal/yamlx"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/train"
)

// An axis is a list in a study, each value of which changes how the substitutes are made. The first is the baseline's.
type axis struct {
	option.Spec
	apply func(n *Network, value any)
}

func newAxis[T any](key, rule string, apply func(*Network, T)) axis {
	return axis{option.Spec{Key: key, Default: *new(T), Rule: rule}, func(n *Network, value any) { apply(n, value.(T)) }}
}

var builtInAxes = []axis{
	newAxis("weight_decay", "natural", func(n *Network, decay float64) { n.Training.WeightDecay = decay; n.Training.Given("weight_decay") }),
	newAxis("dropout", "natural", func(n *Network, p float64) { n.Dropout = &p }),
	newAxis("batch_norm", "", func(n *Network, on bool) { n.BatchNorm = &on }),
}

// FlatAxes are the keys of the axes that JSON has beside the object "axes", and not in it.
var FlatAxes = option.Flat{Object: "axes", Keys: lists.Each(builtInAxes, axisKey)}

func axisKey(a axis) string { return a.Key }

var registeredAxes = registry.Registry[axis]{Kind: "axis"}

// RegisterAxis adds a key to studies, whose list of values is crossed with the other lists. apply changes a
// substitute for one value: its Spec, its Normalization or its Training, whose defaults are filled in afterwards. The first value is the baseline's.
// The options of [train.Options] are axes already. Call it as the program starts; it panics if the key is taken.
func RegisterAxis[T bool | int | float64 | string](key string, apply func(n *Network, value T)) {
	if slices.Contains(yamlx.Keys[Study](), key) {
		panic("advgap: a study has the key " + key + " already")
	}
	registeredAxes.Add(key, newAxis(key, "", apply))
}

// allAxes lists the axes in the order in which they are crossed: the built-in ones, the registered ones, and a recipe's options.
func allAxes() []axis {
	all := slices.Concat(builtInAxes, registeredAxes.All())
	for _, spec := range train.Options() {
		all = append(all, axis{spec, func(n *Network, value any) { n.Training.Options = n.Training.Options.With(spec.Key, value) }})
	}
	return all
}

func findAxis(key string) (axis, error) {
	all := allAxes()
	if i := slices.IndexFunc(all, func(a axis) bool { return a.Key == key }); i >= 0 {
		return all[i], nil
	}
	return axis{}, fault.Newf("unknown axis %q; this program registers none of that name", key)
}

func init() {
	yamlx.Open("study", func() []string { return lists.Each(allAxes(), axisKey) })
}

// axes lists those for which the study has values.
func (s *Study) axes() []axis {
	return slices.DeleteFunc(allAxes(), func(a axis) bool { return len(s.Axes[a.Key]) == 0 })
}

// Grid returns every combination of the values of the study's axes. With no axes, that is one empty combination.
func (s *Study) Grid() []option.Values {
	grid := []option.Values{nil}
	for _, a := range s.axes() {
		var crossed []option.Values
		for _, point := range grid {
			for _, value := range s.Axes[a.Key] {
				crossed = append(crossed, point.With(a.Key, value))
			}
		}
		grid = crossed
	}
	return grid
}

// Vary returns a resolved substitute under one attack, at one point of the [Study.Grid], and as the named variant.
func (s *Study) Vary(substitute Network, attack attacks.Settings, point option.Values, variant string) (Network, error) {
	n := canon.As[Network](substitute) // An axis may write into its lists.
	n.Attacks = []attacks.Settings{attack}
	for _, a := range s.axes() {
		a.apply(&n, point[a.Key])
		if builtIn := n.Start == "" && !models.IsArchitectureFile(substitute.Arch); !builtIn && !canon.Equal(n.Spec, substitute.Spec) {
			return n, fault.Newf("%s can be an axis only of a built-in network", a.Key)
		}
	}
	return s.Variant(variant).Apply(n).Resolved(train.Settings{})
}

// Axes holds the values of a study's axes, by their keys.
type Axes map[string][]any

// UnmarshalYAML adds a mapping's lists.
func (all *Axes) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return fault.Newf("keys and lists are wanted here")
	}
	if *all == nil {
		*all = Axes{}
	}
	for key, list := range yamlx.Pairs(node) {
		a, err := findAxis(key.Value)
		if err != nil {
			return err
		}
		values := reflect.New(reflect.SliceOf(reflect.TypeOf(a.Default)))
		if err := yamlx.DecodeKey(list, values.Interface(), a.Key, a.Rule); err != nil {
			return err
		}
		(*all)[a.Key] = nil
		for _, value := range values.Elem().Seq2() {
			(*all)[a.Key] = append((*all)[a.Key], value.Interface())
		}
	}
	return nil
}

// resolve gives each value its axis's type.
func (all Axes) resolve() (resolved Axes, err error) {
	for _, key := range slices.Sorted(maps.Keys(all)) {
		a, err := findAxis(key)
		if err != nil {
			return nil, err
		}
		if resolved == nil {
			resolved = Axes{}
		}
		for _, typed := range all[key] {
			value, err := a.Read(typed)
			if err != nil {
				return nil, err
			}
			resolved[key] = append(resolved[key], value)
		}
	}
	return resolved, nil
}

// MarshalJSON writes the built-in axes as keys of the study.
func (s Study) MarshalJSON() ([]byte, error) {
	type plain Study
	return FlatAxes.Marshal(plain(s))
}

// UnmarshalJSON reads what [Study.MarshalJSON] writes.
func (s *Study) UnmarshalJSON(text []byte) error {
	type plain Study
	return FlatAxes.Unmarshal(text, (*plain)(s))
}
