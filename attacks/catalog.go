package attacks

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
)

// An entry is a built-in attack, or a transfer part.
type entry struct {
	name     string
	part     bool     // whether it combines with other parts
	keys     string   // of the settings that it takes
	defaults Settings // for those
}

const (
	ballKeys = "norm eps restarts "
	pgdKeys  = ballKeys + "steps step_size random_start loss target_class "
	pgdSteps = 15
)

var catalog = []entry{
	{name: none},
	{name: "fgm", keys: pgdKeys, defaults: Settings{Steps: 1}},
	{name: "pgd", keys: pgdKeys, defaults: Settings{Steps: pgdSteps}},
	{name: "apgd-ce", keys: ballKeys + "steps exhaustive", defaults: Settings{Steps: members[0].steps}},
	{name: "apgd-t", keys: ballKeys + "steps exhaustive", defaults: Settings{Steps: members[1].steps}},
	{name: "fab-t", keys: ballKeys + "steps exhaustive", defaults: Settings{Steps: members[2].steps}},
	{name: "square", keys: ballKeys + "steps exhaustive", defaults: Settings{Steps: members[3].steps}},
	{name: "auto", keys: ballKeys + "exhaustive"},
	{name: "mi", part: true, keys: pgdKeys + "momentum", defaults: Settings{Steps: pgdSteps, Momentum: 1}},
	{name: "ni", part: true, keys: pgdKeys + "momentum exhaustive", defaults: Settings{Steps: pgdSteps, Momentum: 1}},
	{name: "vmi", part: true, keys: pgdKeys + "momentum neighbors", defaults: Settings{Steps: pgdSteps, Momentum: 1, Neighbors: 20}},
	{name: "di", part: true, keys: pgdKeys + "diversity exhaustive", defaults: Settings{Steps: pgdSteps, Diversity: 0.5}},
	{name: "ti", part: true, keys: pgdKeys + "kernel", defaults: Settings{Steps: pgdSteps, Kernel: 5}},
	{name: "si", part: true, keys: pgdKeys + "scales exhaustive", defaults: Settings{Steps: pgdSteps, Scales: 5}},
	{name: "spatial", keys: "steps degrees shift", defaults: Settings{Steps: 31, Degrees: new(30.0), Shift: new(3.0)}},
	{name: "lambda", keys: "steps lambda", defaults: Settings{Steps: 20}},
}

// Names lists the built-in attacks.
func Names() []string { return namesOf(catalog) }

func namesOf(entries []entry) (list []string) {
	for _, e := range entries {
		list = append(list, e.name)
	}
	return list
}

// lookUp returns the entries that a name stands for, in the catalog's order.
func lookUp(name string) ([]entry, error) {
	var named []string
	for typed := range strings.SplitSeq(cmp.Or(name, none), "+") {
		found, err := names.Find("attack", typed, Names())
		if err != nil {
			return nil, explainUnknown(typed, err)
		}
		if slices.Contains(named, found) {
			return nil, fault.Newf("the attack %s names %s twice", name, found)
		}
		named = append(named, found)
	}
	hasMomentum := slices.Contains(named, "ni") || slices.Contains(named, "vmi")
	var entries []entry
	for _, e := range catalog {
		switch {
		case !slices.Contains(named, e.name), e.name == "mi" && hasMomentum:
		case !e.part && len(named) > 1:
			return nil, fault.Newf("%s does not combine with other attacks; only mi, ni, vmi, di, ti and si do, as in mi+di+ti", e.name)
		default:
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// otherNames are what papers and other tools call attacks, where the nearest name alone would give another attack.
var otherNames = []struct{ pattern, advice string }{
	{`fgsm`, "FGSM is fgm with the norm linf"},
	{`bim|ifgsm`, "BIM is pgd with the norm linf"},
	{`(mi|ni|vmi|di|ti|si)(fgsm|m)`, "write mi, ni, vmi, di, ti or si, with the norm linf; they combine as in mi+di+ti"},
	{`pgd\d+`, "write pgd, and give the number as its steps"},
	{`cw|c&w`, "for Carlini and Wagner's loss within a budget, take pgd with the loss margin"},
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

// Takes reports whether the named attack has a use for a setting, given by its
// key, such as "eps" or "step_size".
func (c Settings) Takes(key string) bool {
	entries, _ := lookUp(c.Name) // an unknown attack takes nothing
	return slices.ContainsFunc(entries, func(e entry) bool { return slices.Contains(strings.Fields(e.keys), key) })
}

// has reports whether resolved settings name a transfer part.
func (c Settings) has(part string) bool { return slices.Contains(strings.Split(c.Name, "+"), part) }
