// Package names matches the names that people type to the ones a program knows.
package names

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/advgap/advgap/internal/fault"
)

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

// Fold drops case and separators, so that CIFAR-10 equals cifar10.
func Fold(name string) string { return separators.Replace(strings.ToLower(name)) }

// Find returns the known name that typed stands for. Its error names the kind
// of thing that was wanted, and the choices.
func Find(kind, typed string, known []string) (string, error) {
	if i := slices.IndexFunc(known, func(name string) bool { return Fold(name) == Fold(typed) }); i >= 0 {
		return known[i], nil
	}
	return "", fault.Newf("%w; %s", Unknown{kind, typed}, Hint(typed, known))
}

// Unknown is what [Find] failed to find.
type Unknown struct{ Kind, Typed string }

func (u Unknown) Error() string { return fmt.Sprintf("unknown %s %q", u.Kind, u.Typed) }

// Hint suggests the known name nearest to typed, or lists them if none is near.
func Hint(typed string, known []string) string {
	const longest = 64 // the distance takes quadratic time
	typed = Fold(typed[:min(len(typed), longest)])
	distance := func(name string) int {
		if len(typed) >= 3 && strings.HasPrefix(Fold(name), typed) {
			return 1
		}
		return levenshtein.ComputeDistance(typed, Fold(name))
	}
	if len(known) > 0 {
		nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
		if distance(nearest) <= max(1, (len(typed)+1)/3) {
			return `did you mean "` + nearest + `"?`
		}
	}
	return "the choices are " + strings.Join(known, ", ")
}

// Join joins words as in "a, b and c".
func Join(words []string) string {
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " and " + words[last]
	}
	return strings.Join(words, "")
}
