package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/torchfile"
)

// wrappers are the names that PyTorch puts into the keys of a network that it wraps.
var wrappers = []string{"module", "_module", "_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module"}

// bare drops from a key the names of the wrappers that PyTorch and its users put around a network.
func bare(key string) string {
	parts := slices.DeleteFunc(strings.Split(key, "."), func(part string) bool { return slices.Contains(wrappers, part) })
	for len(parts) > 1 && parts[0] == "model" {
		parts = parts[1:]
	}
	return strings.Join(parts, ".")
}

// outsideAverage is the key of a network that has no prefix, though its running average may.
const outsideAverage = "."

// pick returns the state dict that key names, or the only one. What is left of key is a prefix within it.
func pick(dicts []torchfile.StateDict, key string) (dict torchfile.StateDict, prefix string, err error) {
	var keys []string
	for _, dict := range dicts {
		if keys = append(keys, cmp.Or(dict.Key, ".")); key == outsideAverage && dict.Key == "" {
			return dict, outsideAverage, nil
		} else if keys[len(keys)-1] == key {
			return dict, "", nil
		}
	}
	holders := dicts
	if key != "" {
		holders = slices.DeleteFunc(slices.Clone(dicts), func(dict torchfile.StateDict) bool { return prefixIn(dict, key) == "" })
	}
	switch {
	case len(holders) == 1:
		return holders[0], prefixIn(holders[0], key), nil
	case key == "":
		return dict, "", fmt.Errorf("it holds %d state dicts (%s); choose one with `key`", len(keys), strings.Join(keys, ", "))
	case len(holders) > 1:
		return dict, "", fmt.Errorf("%d of its state dicts have keys that begin with %q; name both, as in `key` %s.%[2]s", len(holders), key, holders[0].Key)
	case slices.Equal(keys, []string{"."}):
		return dict, "", fmt.Errorf("it is one bare state dict, and no key in it begins with %q; leave `key` out, or see its keys with advgap inspect", key)
	}
	return dict, "", fmt.Errorf("it has no state dict under %q; %s", key, names.Hint(key, keys))
}

// prefixIn returns key as a prefix of some of dict's keys, with its dot, or else "".
func prefixIn(dict torchfile.StateDict, key string) string {
	key = strings.TrimSuffix(key, ".") + "."
	for _, prefix := range []string{key, strings.TrimPrefix(key, dict.Key+".")} {
		if prefix != "." && slices.ContainsFunc(dict.Tensors, func(t torchfile.Tensor) bool { return strings.HasPrefix(t.Key, prefix) }) {
			return prefix
		}
	}
	for _, t := range dict.Tensors { // It may be the last part of one.
		if outer, _, found := strings.Cut(t.Key, "."+key); found && len(t.Shape) > 1 {
			return outer + "." + key
		}
	}
	return ""
}

var (
	bookkeeping = regexp.MustCompile(`(?i)(^|\.)((\w*(criterion|loss|metric)\w*|crit|b?ce|nll)\.|` +
		`(class_weights?|pos_weight|\w*decay|\w*step|n_averaged|num_updates|initted|epoch|best_\w+)$)`)
	score    = regexp.MustCompile(`(?i)(^|[._])(acc|accuracy|auroc|f1_?score|confmat)([._]|$)`)
	averaged = regexp.MustCompile(`(?i)(^|[._])(ema|swa|avg|averaged?)([._]|model|$)`)
)

// isBookkeeping reports whether a tensor is a counter or a part of a loss, which no logit depends on.
func isBookkeeping(t torchfile.Tensor) bool {
	isCounter := !t.IsFloat() && number.Product(t.Shape) == 1
	return isCounter || (!t.IsFloat() || len(t.Shape) == 0) && score.MatchString(t.Key) || len(t.Shape) < 2 && bookkeeping.MatchString(t.Key)
}

// commonPrefixes lists the prefixes that all the keys share, from "" to the longest that leaves each a layer's name.
func commonPrefixes(tensors []torchfile.Tensor) []string {
	prefixes := []string{""}
	for len(tensors) > 0 {
		known := prefixes[len(prefixes)-1]
		next, _, _ := strings.Cut(tensors[0].Key[len(known):], ".")
		if slices.ContainsFunc(tensors, func(t torchfile.Tensor) bool {
			rest, shares := strings.CutPrefix(t.Key, known+next+".")
			return !shares || !strings.Contains(rest, ".")
		}) {
			break
		}
		prefixes = append(prefixes, known+next+".")
	}
	return prefixes
}

// copies returns the prefixes of the whole networks, if the tensors are those of several alike.
func copies(tensors []torchfile.Tensor) (prefixes []string) {
	shared := slices.Max(commonPrefixes(tensors))
	groups := map[string]map[string]string{} // each one's shapes, by bare key
	for _, t := range tensors {
		first, rest, _ := strings.Cut(t.Key[len(shared):], ".")
		if !strings.Contains(rest, ".") { // This is a layer, not a network.
			return nil
		}
		prefix := shared + first + "."
		if groups[prefix] == nil {
			groups[prefix], prefixes = map[string]string{}, append(prefixes, prefix)
		}
		groups[prefix][bare(rest)] = fmt.Sprint(t.Shape)
	}
	if len(prefixes) < 2 || slices.ContainsFunc(prefixes, func(p string) bool { return !maps.Equal(groups[p], groups[prefixes[0]]) }) {
		return nil
	}
	return prefixes
}

// chooseCopy takes the running average, which is what such training evaluates, and otherwise leaves the choice to the user.
func chooseCopy(prefixes []string) (string, error) {
	if averages := slices.DeleteFunc(slices.Clone(prefixes), func(p string) bool { return !averaged.MatchString(p) }); len(averages) == 1 {
		return averages[0], nil
	}
	return "", errors.New("it holds several networks, under " + names.Join(prefixes) + "; choose one with `key`")
}

// likelyNetworks lists the shortest prefixes under which a large part of a state dict is a network by itself.
// It may be only a part of the user's, so such a prefix is offered, and never taken unasked.
func likelyNetworks(dict torchfile.StateDict, isNetwork func(prefix string) bool) (prefixes []string) {
	values, all := map[string]int{}, 0
	for _, t := range dict.Tensors {
		all += number.Product(t.Shape)
		parts := strings.SplitAfterN(t.Key, ".", 4)
		for depth := 1; depth < len(parts); depth++ {
			values[strings.Join(parts[:depth], "")] += number.Product(t.Shape)
		}
	}
	for _, prefix := range slices.Sorted(maps.Keys(values)) {
		within := slices.ContainsFunc(prefixes, func(outer string) bool { return strings.HasPrefix(prefix, outer+".") })
		if !within && values[prefix] < all && values[prefix] > all/5 && isNetwork(prefix) {
			prefixes = append(prefixes, strings.TrimSuffix(prefix, "."))
		}
	}
	if slices.ContainsFunc(prefixes, averaged.MatchString) && len(prefixes) == 1 && dict.Key == "" && isNetwork(outsideAverage) {
		prefixes = append(prefixes, outsideAverage)
	}
	return prefixes
}
