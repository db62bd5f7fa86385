// Package names matches the names that people type to the ones a program knows.
package names

import (
	"cmp"
	"fmt"
	"regexp"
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

// Near returns the known name that typed is most likely a typo for, or "".
func Near(typed string, known []string) string {
	const longest = 64 // the distance takes quadratic time
	typed = Fold(typed[:min(len(typed), longest)])
	nearest, least := "", float64(max(1, (len(typed)+1)/3))+0.5
	for _, name := range known {
		distance := float64(levenshtein.ComputeDistance(typed, Fold(name)))
		if len(typed) >= 3 && strings.HasPrefix(Fold(name), typed) || strings.HasPrefix(Fold(name), typed+".") {
			distance = min(distance, 0.5) // resnet50 is nearer to resnet50-xiao than to resnet20
		}
		if distance < least {
			nearest, least = name, distance
		}
	}
	return nearest
}

// Hint suggests the known name that is near typed, or that it begins with, and otherwise lists them.
func Hint(typed string, known []string) string {
	begun := ""
	for _, name := range known {
		if len(name) >= max(3, len(begun)) && strings.HasPrefix(Fold(typed), Fold(name)) {
			begun = name
		}
	}
	if name := cmp.Or(Near(typed, known), begun); name != "" {
		return fmt.Sprintf("did you mean %q?", name)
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

var digits = regexp.MustCompile(`\d+`)

// CompareNumerically orders names as people do, with fc2 before fc10.
func CompareNumerically(a, b string) int {
	padded := func(name string) string {
		return digits.ReplaceAllStringFunc(name, func(n string) string { return fmt.Sprintf("%020s", n) })
	}
	return cmp.Or(strings.Compare(padded(a), padded(b)), strings.Compare(a, b))
}
