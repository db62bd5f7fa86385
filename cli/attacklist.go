package cli

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/cli/internal/flags"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/yamlx"
)

// An attackList is the flags of a command that takes several attacks and budgets.
type attackList struct {
	names   []string
	budgets []attacks.Size
	shared  attacks.Settings
	usual   string // the attack that a budget alone asks for, if any
}

func (l *attackList) flags() []cli.Flag {
	usage := attackUsage() + "; give it again for a further attack"
	if l.usual != "" {
		usage += " (default: " + l.usual + ", if --eps is given)"
	}
	return attackFlagsWith(&l.shared, flags.List("attack", &l.names, usage), budgetsFlag(&l.budgets))
}

// each returns the attacks, with the first budget. A setting goes to those that have a use for it.
func (l *attackList) each() (all []attacks.Settings, err error) {
	takes := func(name, key string) bool { // Beside other attacks, fgm keeps its one whole step.
		return attacks.Settings{Name: name}.Takes(key) && (names.Fold(name) != "fgm" || key != "steps" && key != "step_size")
	}
	if l.shared.Eps = nil; l.budgets != nil {
		l.shared.Eps = &l.budgets[0]
	}
	if l.names == nil && l.budgets != nil && l.usual != "" {
		l.names = []string{l.usual}
	} else if l.names == nil {
		l.names = []string{"none"}
	}
	for _, name := range l.names {
		if name == "" {
			return nil, fault.Newf("--attack needs a value")
		}
		a := l.shared
		forOthers := func(key string) bool {
			return !takes(name, key) && slices.ContainsFunc(l.names, func(other string) bool { return takes(other, key) })
		}
		for field, value := range reflect.ValueOf(&a).Elem().Fields() {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); forOthers(key) {
				value.SetZero()
			}
		}
		for key := range a.Options {
			if forOthers(key) {
				a.Options = a.Options.With(key, nil)
			}
		}
		if a.Name = name; slices.ContainsFunc(all, sameAttack(a)) {
			continue
		}
		if all = append(all, a); a.Validate() != nil && len(l.names) > 1 { // The last must not fail after the first has run.
			return nil, a.Validate()
		}
	}
	return all, nil
}

// sameAttack returns a test for an attack under any spelling, as mi+di is di+mi.
func sameAttack(a attacks.Settings) func(attacks.Settings) bool {
	resolved, err := a.Resolve()
	return func(other attacks.Settings) bool {
		otherResolved, otherErr := other.Resolve()
		return a.Name == other.Name || cmp.Or(err, otherErr) == nil && reflect.DeepEqual(resolved, otherResolved)
	}
}

// crossed returns each attack at each budget.
func (l *attackList) crossed() (all []attacks.Settings, err error) {
	each, err := l.each()
	for _, a := range each {
		all = append(all, a)
		for i := 1; a.Eps != nil && i < len(l.budgets); i++ {
			if a.Eps = &l.budgets[i]; !slices.Contains(l.budgets[:i], l.budgets[i]) {
				all, err = append(all, a), cmp.Or(err, a.Validate())
			}
		}
	}
	return all, err
}

// warnOfLists warns of flags that may not mean what they seem to, for the given attacks.
func warnOfLists(c *cli.Context, all []attacks.Settings) {
	for _, flag := range []string{"save", "plot"} {
		if c.IsSet(flag) && len(all) > 1 {
			last := all[len(all)-1]
			name := last.Name
			if all[len(all)-2].Name == name { // Only the budget tells them apart.
				name = fmt.Sprint(name, " at --eps ", last.Eps)
			}
			warn(c, []string{fmt.Sprintf("--%s takes only the last attack, %s", flag, name)})
		}
	}
}

// decimalComma matches what is more likely one number than two, such as 0,5.
var decimalComma = regexp.MustCompile(`^\s*0,\d+%?\s*$|(^|[,\s])0\d`)

// budgetsFlag is --eps where it may be a list.
func budgetsFlag(budgets *[]attacks.Size) cli.Flag {
	return &cli.StringSliceFlag{Name: "eps", Usage: epsUsage + "; a list such as 0,2/255,4/255 gives a result for each", Action: func(_ *cli.Context, texts []string) error {
		for _, text := range texts {
			if strings.Contains(text, ",") && decimalComma.MatchString(text) {
				return fault.Newf("--eps: %q could be one number or a list; write 0.5 for a half, and 0.0,5 for a list", text)
			}
			var more []attacks.Size
			if err := yamlx.DecodeText(text, &more, ""); err != nil {
				return fault.In("--eps", err)
			}
			*budgets = append(*budgets, more...)
		}
		return nil
	}}
}
