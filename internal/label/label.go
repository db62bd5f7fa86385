// Package label names settings so that those which differ have different names.
package label

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/internal/canon"
)

// Attacks returns a function that names any of the given attacks. Where several
// have one short name, it adds the settings in which they differ.
func Attacks(all []attacks.Settings) func(attacks.Settings) string {
	namesakes := map[string]map[string]attacks.Settings{}
	for _, attack := range all {
		if namesakes[attack.String()] == nil {
			namesakes[attack.String()] = map[string]attacks.Settings{}
		}
		namesakes[attack.String()][fmt.Sprint(fields(attack))] = attack
	}
	return func(attack attacks.Settings) string {
		var own []string
		for _, other := range namesakes[attack.String()] {
			own = append(own, Differences(attack, other)...)
		}
		slices.Sort(own)
		return strings.Join(append([]string{attack.String()}, slices.Compact(own)...), " ")
	}
}

// Differences lists, as key=value, what own holds as JSON and other does not.
func Differences(own, other any) (settings []string) {
	a, b := fields(own), fields(other)
	for _, key := range slices.Sorted(maps.Keys(a)) {
		if a[key] != b[key] {
			settings = append(settings, key+"="+a[key])
		}
	}
	return settings
}

func fields(settings any) map[string]string {
	raw := canon.As[map[string]json.RawMessage](settings)
	_ = json.Unmarshal(raw["options"], &raw) // Each option counts as a setting.
	delete(raw, "options")
	values := map[string]string{}
	for key, value := range raw {
		values[key] = strings.Trim(string(value), `"`)
	}
	return values
}
