package layout

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	trainWord = regexp.MustCompile(`(?i:(^|[^a-z])train(ing)?(set|data|images)?($|[^a-z]))|Train|^train[A-Z]`)
	testWord  = regexp.MustCompile(`(?i:(^|[^a-z])test(ing)?(set|data|images)?($|[^a-z]))|Test|^test[A-Z]`)
	valWord   = regexp.MustCompile(`(?i:(^|[^a-z])e?val(id|idation)?(set|data|images)?($|[^a-z]))|Val|^val[A-Z]`)
)

// SplitOf returns the split that a name such as seg_train hints at: "train", "test", "val" or "".
func SplitOf(name string) string {
	for i, word := range []*regexp.Regexp{trainWord, testWord, valWord} {
		if word.MatchString(name) {
			return []string{"train", "test", "val"}[i]
		}
	}
	return ""
}

// byFolder groups names, which lie below dir, by the folder of dir that holds each.
func byFolder(names []string, dir string) map[string][]string {
	groups := map[string][]string{}
	for _, name := range names {
		if folder, _, inside := strings.Cut(strings.TrimPrefix(name[len(dir):], "/"), "/"); inside {
			groups[folder] = append(groups[folder], name)
		}
	}
	return groups
}

// looseSplits finds a training and a test split among the folders of dir, by a word in their
// names. A class may have such a name too, so the two must also hold the same class folders.
func looseSplits(pictures []string, dir string) (train, test string, found bool) {
	roots, classes := map[string][]string{}, map[string][]string{}
	for folder, names := range byFolder(pictures, dir) {
		root := commonFolder(names[0], names[len(names)-1]) // An archive may repeat the split's folder within itself.
		roots[SplitOf(folder)], classes[root] = append(roots[SplitOf(folder)], root), slices.Sorted(maps.Keys(byFolder(names, root)))
	}
	tests := roots["test"]
	if tests == nil || len(classes[tests[0]]) < 2 { // A competition's test images have no classes.
		tests = roots["val"]
	}
	if len(roots["train"]) != 1 || len(tests) != 1 {
		return "", "", false
	}
	train, test = roots["train"][0], tests[0]
	isTrained := func(class string) bool { return slices.Contains(classes[train], class) }
	return train, test, len(classes[test]) >= 2 && slices.ContainsFunc(classes[test], isTrained)
}

// splitWithinClasses gives bare class folders the splits that they hold, if all their images lie in CLASS/SPLIT.
func (in *Input) splitWithinClasses() bool {
	bySplit := map[string][]File{}
	for _, f := range in.Files {
		parts := strings.Split(f.Name, "/") // test, the class, and the rest
		switch {
		case !IsPicture(f):
			bySplit["empty"] = append(bySplit["empty"], f)
		case len(parts) > 3 && SplitName.MatchString(parts[2]):
			bySplit[SplitOf(parts[2])] = append(bySplit[SplitOf(parts[2])], f)
		default:
			return false
		}
	}
	if bySplit["test"] == nil {
		bySplit["test"] = bySplit["val"]
	}
	if bySplit["train"] == nil || bySplit["test"] == nil {
		return false
	}
	in.Files, in.Unsplit = bySplit["test"], false
	for _, f := range slices.Concat(bySplit["train"], bySplit["empty"]) {
		f.Name = "train" + strings.TrimPrefix(f.Name, "test")
		in.Files = append(in.Files, f)
	}
	return true
}
