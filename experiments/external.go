package experiments

import (
	"slices"
	"strconv"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/plugin"
	"github.com/advgap/advgap/internal/yamlx"
)

// In a model's path, seedMark stands for the seed, and escapedMark for the mark's own letters.
const seedMark, escapedMark = "{seed}", "{{seed}}"

// modelPath is the path of a finished model, which may stand under arch until the network is resolved, or "".
func (n Network) modelPath() string {
	if n.Model == "" && isModelFile(n.Arch) {
		return n.Arch
	}
	return n.Model
}

// External reports whether the network is a finished model, or Python trains it.
func (n Network) External() bool { return n.Train != "" || n.modelPath() != "" }

// PerSeed reports whether the network is external, and yet another one in each seed.
func (n Network) PerSeed() bool {
	return n.Train != "" || n.ForSeed(0).modelPath() != n.ForSeed(1).modelPath()
}

// OneFile reports whether the network is the same finished model in every seed.
func (n Network) OneFile() bool { return n.External() && !n.PerSeed() }

// ForSeed returns the network with the path of one seed's model.
func (n Network) ForSeed(seed int) Network {
	fill := strings.NewReplacer(escapedMark, seedMark, seedMark, strconv.Itoa(seed))
	if n.Model = fill.Replace(n.Model); isModelFile(n.Arch) {
		n.Arch = fill.Replace(n.Arch)
	}
	return n
}

// NetworksOfSeeds is [Study.Networks], for each seed in turn.
func (s *Study) NetworksOfSeeds() (all []Network) {
	for _, seed := range orOne(s.Seeds, 0) {
		for _, n := range s.Networks() {
			all = append(all, n.ForSeed(seed))
		}
	}
	return all
}

// keepMarks applies anchor to a model's path. A mark that anchor brings in is a folder's name, so it is escaped.
func keepMarks(path string, anchor func(string) string) string {
	const typed = "\x00"
	anchored := anchor(strings.ReplaceAll(path, seedMark, typed))
	return strings.NewReplacer(seedMark, escapedMark, typed, seedMark).Replace(anchored)
}

// adviseQuotes explains a syntax error that the seed's mark causes in some YAML.
func adviseQuotes(text string, err error) error {
	parses := func(text string) bool {
		_, err := yamlx.Parse(strings.NewReader(text))
		return err == nil
	}
	if err == nil || parses(text) || !parses(strings.ReplaceAll(text, seedMark, "seed")) {
		return err
	}
	return fault.Newf(`%w; YAML takes the braces of {seed} for its own, so quote the path, as in "run{seed}.pt2"`, err)
}

// checkTrain refuses the keys that a Python function settles for itself.
func (n Network) checkTrain(adjusted bool) error {
	switch _, _, named := plugin.Split(n.Train); {
	case !named:
		return fault.Newf("train: %s names no Python function; write FILE.py:NAME. A recipe goes under training",
			n.Train)
	case n.Training != nil || n.ExtraData != "" || n.NewHead:
		return fault.Newf("%s does its own training, so it takes no `training`, `extra_data` or `new_head`", n.Train)
	case adjusted || n.Mean != nil || n.Std != nil || n.ModelOptions != inputs.ModelOptions{}:
		return fault.Newf("%s builds its own network, so its layers, `output` and normalisation cannot be set", n.Train)
	}
	return nil
}

// checkPaired refuses a name by which the tables could not tell a paired substitute from a variant or the baseline.
func (s *Study) checkPaired() error {
	for _, n := range s.Substitutes[1:] {
		if n.PerSeed() && (strings.EqualFold(n.Name, baselineName) || s.Variant(n.Name).Name != "") {
			return fault.Newf("substitutes: %s is compared with the baseline, which is the first substitute, "+
				"so it needs a name other than baseline and those of the variants", n.Name)
		}
	}
	return nil
}

// VariantsOf lists the variants of a baseline. An external one has no recipe to change.
func (s *Study) VariantsOf(baseline Network) []Variant {
	return slices.DeleteFunc(slices.Clone(s.Variants), func(c Variant) bool {
		return baseline.OneFile() || baseline.PerSeed() && !c.External()
	})
}
