package layout

import (
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/datasets"
)

// SplitName matches the folder names that are exactly a split.
var SplitName = regexp.MustCompile(`(?i)^(train(ing)?|test(ing)?|val(id|idation)?)$`)

// folderInputs finds the sets of class folders among files, which lie below root.
func folderInputs(root string, files []File) []*Input {
	var pictures []string
	splits := map[string]map[string]bool{} // the split folders in each set's folder
	for _, f := range files {
		if !IsPictureName(f.Name) || !strings.Contains(f.Name, "/") {
			continue
		}
		pictures = append(pictures, f.Name)
		// A split holds folders, which tells it from CIFAR-100's class "train".
		parts := strings.Split(f.Name, "/")
		if i := slices.IndexFunc(parts[:len(parts)-2], SplitName.MatchString); i >= 0 && !isUnlabelled(parts[i:]) {
			dir := path.Join(parts[:i]...)
			if splits[dir] == nil {
				splits[dir] = map[string]bool{}
			}
			splits[dir][parts[i]] = true
		}
	}
	var all []*Input
	for _, dir := range slices.Sorted(maps.Keys(splits)) {
		in := &Input{Format: ClassFolders, Path: filepath.Join(root, dir)}
		folders := slices.Sorted(maps.Keys(splits[dir]))
		for split, prefixes := range map[string][]string{"train": {"train"}, "test": {"test", "val"}} {
			if folder := firstWith(folders, prefixes); folder != "" {
				in.AddSplit(files, path.Join(dir, folder), split)
			}
		}
		all = append(all, in.Sorted(len(pictures)))
	}
	if len(all) > 0 || len(pictures) == 0 {
		return all
	}
	dir := commonFolder(pictures[0], pictures[len(pictures)-1])
	if !slices.ContainsFunc(pictures, func(name string) bool { return path.Dir(name) != dir }) {
		dir = commonFolder(dir, dir) // its parent, since it is the one class that has images
	}
	in, split := &Input{Format: ClassFolders, Path: filepath.Join(root, dir)}, "test"
	if train, test, found := looseSplits(pictures, dir); found {
		in.AddSplit(files, train, "train")
		in.AddSplit(files, test, "test")
		return []*Input{in.Sorted(len(pictures))}
	}
	name := strings.ToLower(BaseName(in.Path))
	if in.Unsplit = !SplitName.MatchString(name); !in.Unsplit && strings.HasPrefix(name, "train") {
		split = "train"
	}
	in.AddSplit(files, dir, split)
	if in.Unsplit && in.splitWithinClasses() {
		return []*Input{in.Sorted(len(pictures))}
	}
	first, last := in.Files[0], in.Files[len(in.Files)-1]
	if _, class := PlaceOf(first); strings.HasPrefix(last.Name, split+"/"+class+"/") && !datasets.InImageNet(class) { // a folder of figures, say
		return nil
	}
	return []*Input{in.Sorted(len(pictures))}
}

// isUnlabelled reports whether a picture's path, from its split on, is as in Tiny-ImageNet's test split.
func isUnlabelled(parts []string) bool { return len(parts) == 3 && parts[1] == "images" }

// firstWith returns a name that has the earliest of the prefixes that any has.
func firstWith(names, prefixes []string) string {
	for _, prefix := range prefixes {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(strings.ToLower(name), prefix) }); i >= 0 {
			return names[i]
		}
	}
	return ""
}

func commonFolder(a, b string) string {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return a[:max(strings.LastIndex(a[:n], "/"), 0)]
}

// AddSplit takes the pictures in dir's class folders, and the class folders that are empty, from sorted files.
func (in *Input) AddSplit(files []File, dir, split string) {
	prefix := strings.TrimPrefix(dir+"/", "/")
	start, _ := slices.BinarySearchFunc(files, prefix, func(f File, name string) int { return strings.Compare(f.Name, name) })
	for i := start; i < len(files) && strings.HasPrefix(files[i].Name, prefix); i++ {
		f, name := files[i], files[i].Name[len(prefix):]
		_, rest, inClass := strings.Cut(name, "/")
		empty := rest == "" && (i+1 == len(files) || !strings.HasPrefix(files[i+1].Name, f.Name))
		f.Name = split + "/" + name
		if inClass && (empty || IsPicture(f)) {
			in.Files = append(in.Files, f)
		} else if inClass {
			in.Others = append(in.Others, f)
		}
	}
}

// Sorted puts the files in ImageFolder's order, and counts how many of all the pictures are left out.
func (in *Input) Sorted(pictures int) *Input {
	slices.SortFunc(in.Files, func(a, b File) int {
		splitA, classA := PlaceOf(a)
		splitB, classB := PlaceOf(b)
		return cmp.Or(splitA-splitB, strings.Compare(classA, classB),
			strings.Compare(path.Dir(a.Name), path.Dir(b.Name)), strings.Compare(a.Name, b.Name))
	})
	in.LeftOut = pictures
	for _, f := range in.Files {
		if IsPicture(f) {
			in.LeftOut--
		}
	}
	return in
}

func (in *Input) hasTestFolder() bool {
	return !in.Unsplit && slices.ContainsFunc(in.Files, func(f File) bool { return strings.HasPrefix(f.Name, "test/") })
}

// PlaceOf returns the split (0 for train, 1 for test) and the class of a file of [ClassFolders].
func PlaceOf(f File) (split int, class string) {
	folder, rest, _ := strings.Cut(f.Name, "/")
	class, _, _ = strings.Cut(rest, "/")
	return slices.Index([]string{"train", "test"}, folder), class
}
