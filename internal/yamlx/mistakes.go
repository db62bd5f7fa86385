package yamlx

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"reflect"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/advgap/advgap/internal/fault"
)

// A typo is a common mistake in typing, which YAML's own messages do not name.
type typo struct {
	pattern *regexp.Regexp
	cause   string
}

var (
	tabIndent    = typo{regexp.MustCompile(`(?m)^ *\t\s*[^\s#]`), "a tab indents this line; YAML needs spaces"}
	codeFence    = typo{regexp.MustCompile("(?m)^```"), "``` is Markdown's, not YAML's; delete this line"}
	noBreakSpace = typo{regexp.MustCompile(`(?m)^[ -]*(\w+:)?\x{a0}`), "this line has a no-break space, as in text copied from a web page; type a plain space"}
)

func (s typo) find(text []byte) error {
	if at := s.pattern.FindIndex(text); at != nil {
		return fault.Newf("line %d: %s", 1+bytes.Count(text[:at[0]], []byte("\n")), s.cause)
	}
	return nil
}

// explain words the parser's error.
func explain(text []byte, err error) error {
	if errors.Is(err, io.EOF) {
		return fault.Newf("the file is empty")
	}
	cause := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case strings.Contains(cause, "UTF-8"):
		cause += "; save the file as UTF-8"
	case strings.Contains(cause, "mapping values are not allowed"):
		cause += "; check the indentation, and quote text that holds a colon"
	}
	return cmp.Or(tabIndent.find(text), codeFence.find(text), fault.Newf("%s", cause))
}

const commaAdvice = "write decimals with a point (0.5), and thousands with no separator"

var (
	digits      = regexp.MustCompile(`^\d+(e-?\d+)?%?$`)
	leadingZero = regexp.MustCompile(`^0\d`)
	crampedPair = regexp.MustCompile(`^\w+[:=]\S`)
)

// checkKeyCommas refuses {lr: 0,001}, which YAML reads as lr: 0 and a key 001.
func checkKeyCommas(mapping *yaml.Node) error {
	for key, value := range Pairs(mapping) {
		if value.Tag == "!!null" && digits.MatchString(key.Value) {
			return Errorf(key, "%q stands alone after a comma: %s", key.Value, commaAdvice)
		}
	}
	return nil
}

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

// adviseOnSweep adds the next step where an item of the list called key has a list for a setting, as in eps: [1, 2].
func adviseOnSweep(err error, item reflect.Type, key string) error {
	if item.Kind() != reflect.Struct || !errors.Is(err, errNotSingle) {
		return err
	}
	advised := fault.Newf("%s; to try several, give %s an item for each", err.Error(), key) // unwrapped, so that no outer list adds to it
	return located{advised, advised}
}

// checkColon refuses epochs:3 and epochs=3, each of which YAML reads as one word.
func checkColon(node *yaml.Node) error {
	if crampedPair.MatchString(node.Value) {
		return Errorf(node, "%q is one word to YAML; write a colon and a space after the key", node.Value)
	}
	return nil
}
