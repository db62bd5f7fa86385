// Package yamlx reads the YAML files that users write, strictly and with the
// line of each mistake. Keys are a struct's json tags, so that one declaration
// serves the files that people write and the ones that advgap stores.
package yamlx

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/advgap/advgap/internal/fault"
)

// Limits on one file. Values are counted with aliases expanded.
const (
	maxBytes  = 1 << 20
	maxValues = 200_000
	maxDepth  = 64
)

var tabIndent = regexp.MustCompile(`(?m)^ *\t\s*[^\s#]`)

// Parse reads one document, and returns it with every alias expanded.
func Parse(r io.Reader) (*yaml.Node, error) {
	text, err := io.ReadAll(io.LimitReader(r, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxBytes {
		return nil, fault.Newf("the file is over the limit of %d MiB", maxBytes>>20)
	}
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, fault.Newf("the file is empty")
	} else if tab := tabIndent.FindIndex(text); err != nil && tab != nil { // YAML's own message does not name it.
		return nil, fault.Newf("line %d: a tab indents this line; YAML needs spaces", 1+bytes.Count(text[:tab[0]], []byte("\n")))
	} else if err != nil {
		return nil, fault.Newf("%s", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if err := decoder.Decode(&second); err == nil && second.Content[0].Tag != "!!null" {
		return nil, Errorf(&second, "a second document begins here; a file holds one")
	} else if err != nil && !errors.Is(err, io.EOF) {
		return nil, fault.Newf("%s", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	keepUsedAnchors(&document)
	budget := maxValues
	return expand(document.Content[0], 0, &budget)
}

// keepUsedAnchors drops the anchors that no alias names.
func keepUsedAnchors(node *yaml.Node) {
	if node.Anchor = ""; node.Kind == yaml.AliasNode {
		node.Alias.Anchor = node.Value // which comes earlier in the file
	}
	for _, child := range node.Content {
		keepUsedAnchors(child)
	}
}

// expand copies node, replacing aliases and merge keys by what they stand for.
func expand(node *yaml.Node, depth int, budget *int) (*yaml.Node, error) {
	if *budget--; *budget < 0 || depth > maxDepth {
		return nil, Errorf(node, "the file expands past the limit of %d values or %d levels", maxValues, maxDepth)
	}
	if node.Kind == yaml.AliasNode {
		copied, err := expand(node.Alias, depth+1, budget)
		if err == nil {
			copied.Anchor = ""
		}
		return copied, err
	}
	copied := *node
	copied.Content = make([]*yaml.Node, len(node.Content))
	for i, child := range node.Content {
		var err error
		if copied.Content[i], err = expand(child, depth+1, budget); err != nil {
			return nil, err
		}
	}
	if copied.Kind == yaml.MappingNode {
		return &copied, merge(&copied)
	}
	return &copied, nil
}

// merge refuses repeated keys, and replaces "<<" by the pairs that the mapping lacks.
func merge(mapping *yaml.Node) error {
	var own, sources []*yaml.Node
	seen := map[string]*yaml.Node{}
	for key, value := range Pairs(mapping) {
		switch first := seen[key.Value]; {
		case key.Tag == "!!merge":
			sources = append(sources, Items(value)...)
		case first != nil:
			return Errorf(key, "the key %q is given twice, first on line %d", key.Value, first.Line)
		default:
			seen[key.Value], own = key, append(own, key, value)
		}
	}
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			return Errorf(source, "<< takes keys and values")
		}
		for key, value := range Pairs(source) {
			if seen[key.Value] == nil {
				seen[key.Value], own = key, append(own, key, value)
			}
		}
	}
	mapping.Content = own
	return nil
}

// Pairs yields a mapping's keys and values.
func Pairs(mapping *yaml.Node) func(yield func(key, value *yaml.Node) bool) {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; i+1 < len(mapping.Content) && yield(mapping.Content[i], mapping.Content[i+1]); {
			i += 2
		}
	}
}

// Child returns the value of a mapping's key, or an empty node.
func Child(mapping *yaml.Node, name string) *yaml.Node {
	for key, value := range Pairs(mapping) {
		if mapping.Kind == yaml.MappingNode && key.Value == name {
			return value
		}
	}
	return &yaml.Node{}
}

// Items returns a list's items. A single value counts as a list of one.
func Items(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

// Unmarshal is [Parse] and then [Decode].
func Unmarshal(r io.Reader, target any) error {
	node, err := Parse(r)
	if err != nil {
		return err
	}
	return Decode(node, target)
}

// Marshal writes value's JSON form as YAML that [Unmarshal] reads back.
func Marshal(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	restyle(document.Content[0], true)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = encoder.Encode(&document)
	return out.Bytes(), err
}

// restyle keeps on one line only the collections that hold nothing but scalars.
func restyle(node *yaml.Node, top bool) {
	node.Style = 0
	flat := node.Kind != yaml.ScalarNode && !top
	for _, child := range node.Content {
		restyle(child, false)
		flat = flat && child.Kind == yaml.ScalarNode
	}
	if flat {
		node.Style = yaml.FlowStyle
	}
}
