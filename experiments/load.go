package experiments

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/plugin"
	"github.com/advgap/advgap/internal/yamlx"
	"github.com/advgap/advgap/models"
)

// LoadStudy reads a preset or a YAML file, and applies assignments such as
// "training.epochs=2". Paths in a file are relative to it, and paths in an
// assignment to the working folder.
func LoadStudy(source string, assignments ...string) (*Study, error) {
	var text io.Reader
	if preset, err := Preset(source); err == nil {
		text = bytes.NewReader(preset)
	} else if info, err := os.Stat(source); err == nil && info.IsDir() {
		return nil, fault.Newf("%s is a folder, not a study; name its YAML file. To resume a run, give its first command again", source)
	} else if file, err := os.Open(inputs.ExpandHome(source)); err == nil {
		defer file.Close()
		text = file
	} else if errors.Is(err, fs.ErrNotExist) {
		if strings.ContainsAny(source, "/.") {
			return nil, fault.In(source, err)
		}
		return nil, fault.Newf("%s: no such file or preset; %s", source, names.Hint(source, Presets()))
	} else {
		return nil, fault.In(source, err)
	}
	study, err := readStudy(text, filepath.Dir(inputs.ExpandHome(source)), assignments)
	if err == nil {
		study.Name = cmp.Or(study.Name, inputs.Stem(source))
		keepOldDecay(study, source)
	}
	return study, fault.In(source, err)
}

// ResolvedFile is the name of the study in a run folder, with its defaults filled in.
const ResolvedFile = "study.resolved.yaml"

// ResolvedHeader is that file's first line.
const ResolvedHeader = "# The study as it was run, in format version 3.\n"

// keepOldDecay keeps the meaning of a resolved study from before AdamW had a default decay.
func keepOldDecay(study *Study, path string) {
	if filepath.Base(path) != ResolvedFile {
		return
	}
	if text, _ := os.ReadFile(inputs.ExpandHome(path)); !bytes.HasPrefix(text, []byte(ResolvedHeader)) { // It has just been read.
		for _, n := range slices.Concat(study.Substitutes, study.Targets) {
			if n.Training != nil {
				n.Training.Given("weight_decay")
			}
		}
	}
}

// ReadStudy is [LoadStudy] for text, whose paths are relative to the working folder.
func ReadStudy(text io.Reader, assignments ...string) (*Study, error) {
	return readStudy(text, ".", assignments)
}

func readStudy(text io.Reader, dir string, assignments []string) (*Study, error) {
	var typed strings.Builder
	document, err := yamlx.Parse(io.TeeReader(text, &typed))
	if err != nil {
		return nil, adviseQuotes(typed.String(), err)
	}
	if !yamlx.Child(document, "layers").IsZero() {
		return nil, fault.Newf("this is an architecture file, and is no study; list it under a study's substitutes, or give it to advgap train as its network")
	}
	var study Study
	for _, assignment := range assignments {
		if err := yamlx.Set(document, study, assignment); err != nil {
			_, value, _ := strings.Cut(assignment, "=")
			return nil, adviseQuotes(value, err)
		}
	}
	anchorPaths(document, dir)
	if err := cmp.Or(inherit(document, "substitutes", "training"), inherit(document, "targets", "target_training")); err != nil {
		return nil, err
	}
	if err := yamlx.Decode(document, &study); err != nil {
		return nil, err
	}
	for i := range study.Variants {
		study.Variants[i].noteResets(yamlx.Items(yamlx.Child(document, "variants"))[i])
	}
	_, err = study.Resolved()
	return &study, locateUnknown(document, err)
}

// locateUnknown gives an error about an unknown name the line of that name.
func locateUnknown(document *yaml.Node, err error) error {
	var unknown names.Unknown
	if !errors.As(err, &unknown) {
		return err
	}
	keys := []string{unknown.Kind}
	if unknown.Kind == "architecture" {
		keys = []string{"arch", "substitutes", "targets"}
	}
	if node := findValue(document, "", keys, unknown.Typed); node != nil {
		return yamlx.Errorf(node, "%w", err)
	}
	return err
}

// findValue returns the first place at which one of the keys has the given text, or nil. key is the node's own.
func findValue(node *yaml.Node, key string, keys []string, text string) *yaml.Node {
	if node.Kind == yaml.ScalarNode && node.Value == text && slices.Contains(keys, key) {
		return node
	}
	for i, inner := range node.Content {
		if node.Kind == yaml.MappingNode {
			key = node.Content[i-i%2].Value
		}
		if found := findValue(inner, key, keys, text); found != nil {
			return found
		}
	}
	return nil
}

// inherit completes the recipe of each network that has its own from the study's.
// What was assigned, and so has no line, wins over what the file says in either place.
func inherit(document *yaml.Node, list, recipe string) error {
	for key, value := range yamlx.Pairs(yamlx.Child(document, recipe)) {
		used := false
		for _, network := range yamlx.Items(yamlx.Child(document, list)) {
			switch own := yamlx.Child(network, "training"); {
			case yamlx.Child(own, key.Value).IsZero():
				own.Content, used = append(own.Content, key, value), true
			case yamlx.Child(own, key.Value).Line > 0 && value.Line == 0, yamlx.IsLeftOut(yamlx.Child(own, key.Value)):
				*yamlx.Child(own, key.Value), used = *value, true
			case yamlx.Child(own, key.Value).Line == 0 && value.Line > 0:
				used = true
			}
		}
		if !used {
			return yamlx.Errorf(key, "%s.%s has no effect, as each of the %s has its own; change %[3]s.training.%[2]s", recipe, key.Value, list)
		}
	}
	return nil
}

// anchorPaths makes the document's paths independent of where the file lies.
func anchorPaths(document *yaml.Node, dir string) {
	anchor := func(node *yaml.Node, isPath bool) {
		if node.Kind != yaml.ScalarNode || node.Tag == "!!null" || !isPath || inputs.OnHub(node.Value) {
			return
		}
		if node.Value = inputs.ExpandHome(node.Value); node.Line > 0 && !filepath.IsAbs(node.Value) {
			node.Value = filepath.Join(dir, node.Value)
		}
		node.Value, node.Style = inputs.Absolute(node.Value), yaml.DoubleQuotedStyle // the folder's name may hold a comma
	}
	anchorModel := func(node *yaml.Node, isPath bool) {
		node.Value = keepMarks(node.Value, func(path string) string {
			node.Value = path
			anchor(node, isPath)
			return node.Value
		})
	}
	items := func(within *yaml.Node, key string) []*yaml.Node {
		if list := yamlx.Child(within, key); !yamlx.LacksBrackets(list) { // which is refused as it was typed
			return yamlx.Items(list)
		}
		return nil
	}
	for _, set := range items(document, "data") {
		if path := yamlx.Child(set, "path"); !path.IsZero() && !yamlx.IsLeftOut(path) {
			anchor(path, true)
			continue
		}
		if set.Kind == yaml.MappingNode { // as --set data.resize=32 makes of a bare path
			set = yamlx.Child(set, "name")
		}
		_, known := datasets.Known(set.Value)
		anchor(set, !known)
	}
	attacks := slices.Concat(items(document, "attacks"), items(document, "eval_attacks"),
		items(yamlx.Child(document, "bounds"), "attack"))
	networks := slices.Concat(items(document, "substitutes"), items(document, "targets"), items(document, "variants"))
	for _, network := range networks {
		if models.IsArchitectureFile(network.Value) {
			anchor(network, true)
		} else {
			anchorModel(network, filepath.Ext(network.Value) != "")
		}
		anchor(yamlx.Child(network, "arch"), models.IsArchitectureFile(yamlx.Child(network, "arch").Value))
		anchorModel(yamlx.Child(network, "model"), true)
		anchor(yamlx.Child(network, "train"), isPython(yamlx.Child(network, "train")))
		anchor(yamlx.Child(network, "start"), true)
		_, known := datasets.Known(yamlx.Child(network, "extra_data").Value)
		anchor(yamlx.Child(network, "extra_data"), !known)
		attacks = append(attacks, items(network, "attacks")...)
	}
	for _, attack := range attacks {
		if attack.Kind == yaml.MappingNode {
			attack = yamlx.Child(attack, "name")
		}
		anchor(attack, isPython(attack))
	}
}

func isPython(node *yaml.Node) bool {
	_, _, ok := plugin.Split(node.Value)
	return ok
}
