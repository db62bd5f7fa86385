package attacks

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/plugin"
	"github.com/advgap/advgap/internal/registry"
	"github.com/advgap/advgap/internal/yamlx"
	"github.com/advgap/advgap/option"
)

// A Definition is all that advgap needs to know of an attack. Its flags, its
// keys in a study and its help follow from it.
type Definition struct {
	Name    string
	Usage   string // a few words, for the help
	Version int    // part of the identity of each job that uses the attack; raise it when its results change

	Takes    []string      // the keys of [Settings] that it has a use for; "eps" brings "norm" with it
	Defaults Settings      // for those
	Options  []option.Spec // its own settings

	Check func(Settings) error // refuses resolved settings that are out of range; may be nil
	New   func(Setup) (Attack, error)

	// Gradients counts the most that resolved settings take for each image. If it is nil, results state none.
	// An attack that takes "gradients" needs it.
	Gradients func(Settings) int

	budget func(Settings) string  // describes what stands in for eps
	passes func(Settings) float64 // for [Settings.Passes], where its gradients are not all its work

	need    need
	suite   bool  // See [Settings.IsSuite].
	control bool  // See [Settings.IsControl].
	l1      bool  // whether it has a form in that norm
	rank    int   // of a built-in attack, in lists and in the name of a combination
	part    *part // in place of New, if it changes pgd's gradient
}

// A Setup is what an attack is made from.
type Setup struct {
	Settings Settings // resolved
	Units    Units
	Ball     Ball    // the budget in pixel units, if the attack takes eps
	Step     float64 // the step size in pixel units: as given, or else 1.5ε over the steps
}

var definitions = registry.Registry[Definition]{Kind: "attack"}

func init() {
	yamlx.Open("attack", func() []string { return option.Keys(Options()...) })
	definitions.Add(none, Definition{Name: none, rank: -100, Gradients: noGradients})
}

// Register adds an attack, which training, evaluation and studies then take by its name. Evaluation
// checks its examples against its budget. Call it as the program starts; it panics if the definition is faulty.
func Register(d Definition) {
	var shared []string
	for field := range reflect.TypeFor[Settings]().Fields() {
		shared = append(shared, keyOf(field))
	}
	for _, key := range d.Takes {
		if !slices.Contains(shared, key) {
			panic(fmt.Sprintf("advgap: the attack %s takes %q, which is no key of attacks.Settings; declare it under Options", d.Name, key))
		}
	}
	for _, spec := range d.Options {
		if slices.Contains(shared, spec.Key) || spec.Default == nil {
			panic(fmt.Sprintf("advgap: the option %q of the attack %s needs a default, and a key that attacks.Settings does not have", spec.Key, d.Name))
		}
		if slices.ContainsFunc(Options(), func(o option.Spec) bool {
			return o.Key == spec.Key && reflect.TypeOf(o.Default) != reflect.TypeOf(spec.Default)
		}) {
			panic(fmt.Sprintf("advgap: another attack has the option %q of %s, with another type; they would share one flag", spec.Key, d.Name))
		}
	}
	if d.New == nil && d.part == nil {
		panic("advgap: the attack " + d.Name + " needs a function New")
	}
	if d.Gradients == nil && d.part == nil && d.takes("gradients") {
		panic("advgap: the attack " + d.Name + " takes gradients, and so needs a function Gradients")
	}
	definitions.Add(d.Name, d)
}

// Definitions lists the attacks, the built-in ones first.
func Definitions() []Definition {
	return slices.SortedStableFunc(slices.Values(definitions.All()), func(a, b Definition) int { return a.rank - b.rank })
}

// Names lists the attacks' names.
func Names() []string { return namesOf(Definitions()) }

// Options lists the attacks' own settings, each key once.
func Options() (all []option.Spec) {
	for _, d := range Definitions() {
		for _, spec := range d.Options {
			if !slices.ContainsFunc(all, func(other option.Spec) bool { return other.Key == spec.Key }) {
				all = append(all, spec)
			}
		}
	}
	return all
}

func namesOf(all []Definition) (list []string) {
	for _, d := range all {
		list = append(list, d.Name)
	}
	return list
}

// lookUp returns the definitions that a name stands for, in their own order.
func lookUp(name string) (named []Definition, err error) {
	if plugin.Is(name) {
		return []Definition{pythonAttack(name)}, nil
	}
	for typed := range strings.SplitSeq(cmp.Or(name, none), "+") {
		d, err := definitions.Find(typed)
		if err != nil {
			return nil, explainUnknown(typed, err)
		}
		if slices.Contains(namesOf(named), d.Name) {
			return nil, fault.Newf("the attack %s names %s twice", name, d.Name)
		}
		named = append(named, d)
	}
	if len(named) > 1 {
		return combine(named)
	}
	return named, nil
}

// otherNames are what papers and other tools call attacks, where the nearest name alone would give another attack.
var otherNames = []struct{ pattern, advice string }{
	{`fgsm`, "FGSM is fgm with the norm linf"},
	{`bim|ifgsm`, "BIM is pgd with the norm linf"},
	{`(mi|ni|vmi|di|ti|si)(fgsm|m)`, "write mi, ni, vmi, di, ti or si, with the norm linf; they combine as in mi+di+ti"},
	{`ssa|s2ifgsm`, "the spectrum simulation attack is ssm"},
	{`pgd\d+`, "write pgd, and give the number as its steps"},
	{`cw|c&w`, "for Carlini and Wagner's loss within a budget, take pgd with the loss margin"},
	{`hopskipjump(attack)?`, "HopSkipJump is hsja"},
	{`.*\.py`, "name the function too, as FILE.py:NAME"},
	{`.*,.*`, "name one attack, or join transfer attacks as in mi+di+ti"},
}

func explainUnknown(typed string, err error) error {
	for _, other := range otherNames {
		if regexp.MustCompile("^(" + other.pattern + ")$").MatchString(names.Fold(typed)) {
			return fault.Newf("%w; %s", names.Unknown{Kind: "attack", Typed: typed}, other.advice)
		}
	}
	return err
}

// Takes reports whether the named attack has a use for a setting or an option, given by its
// key, such as "eps" or "step_size".
func (c Settings) Takes(key string) bool {
	named, _ := lookUp(c.Name) // An unknown attack takes nothing.
	return slices.ContainsFunc(named, func(d Definition) bool { return d.takes(key) })
}

func (d Definition) takes(key string) bool {
	return slices.Contains(d.Takes, key) || key == "norm" && slices.Contains(d.Takes, "eps") || key == "eot" && d.Name != none ||

		slices.ContainsFunc(d.Options, func(spec option.Spec) bool { return spec.Key == key })
}

// Versions lists the versions that the named attack declares, or is "" if there are none.
func (c Settings) Versions() (text string) {
	named, _ := lookUp(c.Name) // An unknown attack declares none.
	for _, d := range named {
		if d.Version != 0 {
			text += fmt.Sprintf("attack %s %d;", d.Name, d.Version)
		}
	}
	return text
}

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return key
}
