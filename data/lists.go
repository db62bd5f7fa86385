package data

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/progress"
)

var digits = regexp.MustCompile(`\d+`)

// matchInOrder gives a list of labels alone, such as DiffAttack's, the images beside it in the order of their names.
func (in *input) matchInOrder(ctx context.Context, entries []entry) error {
	list, home := entries[0].table, "."
	var images []file
	for _, dir := range homesOf(splitOf(list.name)) {
		if here := slices.DeleteFunc(picturesOf(in.others), func(f file) bool { return path.Dir(f.name) != dir }); len(here) > 0 {
			images, home = here, dir
		}
	}
	if home = filepath.Join(in.path, home); len(images) != len(entries) {
		return list.blame(fmt.Errorf("it lists %d labels and no files, and %s has %d images; "+
			"give one label for each, or add a column of files", len(entries), home, len(images)))
	}
	numerically := func(a, b file) int { return names.CompareNumerically(a.name, b.name) }
	pattern := func(f file) string { return digits.ReplaceAllString(withoutEnding(f.name), "0") }
	severalPatterns := slices.ContainsFunc(images, func(f file) bool { return pattern(f) != pattern(images[0]) })
	if severalPatterns && !slices.IsSortedFunc(images, numerically) {
		return list.blame(fmt.Errorf("it lists no files, and the names in %s have one alphabetical order and another numeric one; "+
			"add a column of files", home))
	}
	slices.SortFunc(images, numerically)
	for i := range entries {
		entries[i].image = images[i]
	}
	progress.Printf(ctx, "%s lists no files, so its labels go to the images in the order of their names, from %s to %s",
		list.path, images[0].name, images[len(images)-1].name)
	return nil
}

// labelByFolder labels a list of CLASS/file alone, such as RobustBench's. As in class
// folders, the classes are all the folders there, whether or not the list draws on them.
func (l *listing) labelByFolder(ctx context.Context, in *input, entries []entry, index pictureIndex) error {
	if err := findImages(entries, index); err != nil {
		return err
	}
	rootOf := func(e entry) string { return path.Dir(path.Dir(e.image.name)) }
	splitAt := func(root string) string {
		if !splitName.MatchString(path.Base(root)) {
			return ""
		}
		return splitOf(path.Base(root))
	}
	root, noClass := rootOf(entries[0]), errors.New("it has no label, and its image lies in no class folder; add a column of labels")
	for i, e := range entries {
		here := rootOf(e)
		if path.Dir(e.image.name) == "." || here != root && (splitAt(here) == "" || splitAt(root) == "") {
			return e.blame(noClass)
		}
		entries[i].Label, entries[i].Split = path.Base(path.Dir(e.image.name)), cmp.Or(e.Split, splitAt(here))
		if entries[i].Split == "train" {
			root = here
		}
	}
	if !slices.ContainsFunc(entries, func(e entry) bool { return e.Label != "images" && !splitName.MatchString(e.Label) }) {
		return entries[0].blame(noClass)
	} else if l.origin == fromFolders {
		return nil
	}
	folders := &input{path: filepath.Join(in.path, root), options: in.options}
	folders.addSplit(in.others, path.Clean("/" + root)[1:], "test")
	classes, err := folderClasses(ctx, folders.sorted(0))
	l.classes, l.origin, l.meaning = classes, fromFolders, l.meaning+fmt.Sprintf("%q\n", classes)
	return err
}
