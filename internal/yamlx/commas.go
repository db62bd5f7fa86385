package yamlx

import (
	"reflect"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

const commaAdvice = "write decimals with a point (0.5), and thousands with no separator"

var digits, leadingZero = regexp.MustCompile(`^\d+(e-?\d+)?%?$`), regexp.MustCompile(`^0\d`)

// LacksBrackets reports whether a list is written as a, b. [Decode] refuses that.
func LacksBrackets(list *yaml.Node) bool {
	return list.Kind == yaml.ScalarNode && list.Style == 0 && strings.Contains(list.Value, ",")
}

// checkListCommas refuses a list without its brackets, and a comma that seems to
// lie within a number: [0,0005], or among decimals [1, 1,3]. [1,3] is two values.
func checkListCommas(list *yaml.Node, decimals bool) error {
	if LacksBrackets(list) {
		advice := "quote it if it is one value"
		if decimals {
			advice = commaAdvice
		}
		return Errorf(list, "%q holds a comma: put a list in brackets, as in [%s]; %s", list.Value, strings.Trim(list.Value, "()"), advice)
	}
	var joined error
	spaced := false
	for i := 1; i < len(list.Content) && list.Kind == yaml.SequenceNode; i++ {
		before, item := list.Content[i-1], list.Content[i]
		if item.Line != before.Line || item.Column != before.Column+len(before.Value)+1 {
			spaced = true
		} else if digits.MatchString(before.Value) && digits.MatchString(item.Value) {
			joined = Errorf(item, "%s,%s may be one number or two: %s, or put a space after the comma", before.Value, item.Value, commaAdvice)
			if leadingZero.MatchString(item.Value) {
				return joined
			}
		}
	}
	if decimals && spaced {
		return joined
	}
	return nil
}

// checkKeyCommas refuses {lr: 0,001}, which YAML reads as lr: 0 and a key 001.
func checkKeyCommas(mapping *yaml.Node) error {
	for key, value := range Pairs(mapping) {
		if value.Tag == "!!null" && digits.MatchString(key.Value) {
			return Errorf(key, "%q stands alone after a comma: %s", key.Value, commaAdvice)
		}
	}
	return nil
}

// isDecimal reports whether a type is a float, or a struct that starts with one, as a number with a unit does.
func isDecimal(t reflect.Type) bool {
	return t.Kind() == reflect.Float64 || t.Kind() == reflect.Struct && t.NumField() > 0 && isDecimal(t.Field(0).Type)
}
