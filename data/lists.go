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

	"github.com/advgap/advgap/data/internal/layout"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/progress"
)

var digits = regexp.MustCompile(`\d+`)

// matchInOrder gives a list of labels alone, such as DiffAttack's, the images beside it in the order of their names.
func (in *input) matchInOrder(ctx context.Context, entries []entry) error {
	list, home := entries[0].table, "."
	var images []layout.File
	for _, dir := range layout.HomesOf(layout.SplitOf(list.Name)) {
		if here := slices.DeleteFunc(layout.PicturesOf(in.Others), func(f layout.File) bool { return path.Dir(f.Name) != dir }); len(here) > 0 {
			images, home = here, dir
		}
	}
	if home = filepath.Join(in.Path, home); len(images) != len(entries) {
		return list.Blame(fmt.Errorf("it lists %d labels and no files, and %s has %d images; "+
			"give one label for each, or add a column of files", len(entries), home, len(images)))
	}
	numerically := func(a, b layout.File) int { return names.CompareNumerically(a.Name, b.Name) }
	pattern := func(f layout.File) string { return digits.ReplaceAllString(withoutEnding(f.Name), "0") }
	severalPatterns := slices.ContainsFunc(images, func(f layout.File) bool { return pattern(f) != pattern(images[0]) })
	if severalPatterns && !slices.IsSortedFunc(images, numerically) {
		return list.Blame(fmt.Errorf("it lists no files, and the names in %s have one alphabetical order and another numeric one; "+
			"add a column of files", home))
	}
	slices.SortFunc(images, numerically)
	for i := range entries {
		entries[i].image = images[i]
	}
	progress.Printf(ctx, "%s lists no files, so its labels go to the images in the order of their names, from %s to %s",
		list.Path, images[0].Name, images[len(images)-1].Name)
	return nil
}

// labelByFolder labels a list of CLASS/file alone, such as RobustBench's. As in class
// folders, the classes are all the folders there, whether or not the list draws on them.
func (l *listing) labelByFolder(ctx context.Context, in *input, entries []entry, index pictureIndex) error {
	if err := findImages(entries, index); err != nil {
		return err
	}
	rootOf := func(e entry) string { return path.Dir(path.Dir(e.image.Name)) }
	splitAt := func(root string) string {
		if !layout.SplitName.MatchString(path.Base(root)) {
			return ""
		}
		return layout.SplitOf(path.Base(root))
	}
	root, noClass := rootOf(entries[0]), errors.New("it has no label, and its image lies in no class folder; add a column of labels")
	for i, e := range entries {
		here := rootOf(e)
		if path.Dir(e.image.Name) == "." || here != root && (splitAt(here) == "" || splitAt(root) == "") {
			return e.blame(noClass)
		}
		entries[i].Label, entries[i].Split = path.Base(path.Dir(e.image.Name)), cmp.Or(e.Split, splitAt(here))
		if entries[i].Split == "train" {
			root = here
		}
	}
	if !slices.ContainsFunc(entries, func(e entry) bool { return e.Label != "images" && !layout.SplitName.MatchString(e.Label) }) {
		return entries[0].blame(noClass)
	} else if l.origin == fromFolders {
		return nil
	}
	folders := &input{Input: &layout.Input{Path: filepath.Join(in.Path, root)}, options: in.options}
	folders.AddSplit(in.Others, path.Clean("/" + root)[1:], "test")
	folders.Sorted(0)
	classes, err := folderClasses(ctx, folders)
	l.classes, l.origin, l.meaning = classes, fromFolders, l.meaning+fmt.Sprintf("%q\n", classes)
	return err
}
