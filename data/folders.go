package data

import (
	"cmp"
	"context"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/progress"
)

// classFolders is found by [folderInputs], since it spans many folders. Its
// files are named SPLIT/CLASS/..., where SPLIT is train or test.
var classFolders = register(format{name: "class-folders", read: readFolders})

var splitName = regexp.MustCompile(`(?i)^(train(ing)?|test(ing)?|val(id|idation)?)$`)

// folderInputs finds the sets of class folders among files, which lie below root.
func folderInputs(root string, files []file) []*input {
	var pictures []string
	splits := map[string]map[string]bool{} // the split folders in each set's folder
	for _, f := range files {
		if !isPictureName(f.name) || !strings.Contains(f.name, "/") {
			continue
		}
		pictures = append(pictures, f.name)
		// A split holds folders, which tells it from CIFAR-100's class "train".
		parts := strings.Split(f.name, "/")
		if i := slices.IndexFunc(parts[:len(parts)-2], splitName.MatchString); i >= 0 && !isUnlabelled(parts[i:]) {
			dir := path.Join(parts[:i]...)
			if splits[dir] == nil {
				splits[dir] = map[string]bool{}
			}
			splits[dir][parts[i]] = true
		}
	}
	var all []*input
	for _, dir := range slices.Sorted(maps.Keys(splits)) {
		in := &input{format: classFolders, path: filepath.Join(root, dir)}
		folders := slices.Sorted(maps.Keys(splits[dir]))
		for split, prefixes := range map[string][]string{"train": {"train"}, "test": {"test", "val"}} {
			if folder := firstWith(folders, prefixes); folder != "" {
				in.addSplit(files, path.Join(dir, folder), split)
			}
		}
		all = append(all, in.sorted(len(pictures)))
	}
	if len(all) > 0 || len(pictures) == 0 {
		return all
	}
	dir := commonFolder(pictures[0], pictures[len(pictures)-1])
	if !slices.ContainsFunc(pictures, func(name string) bool { return path.Dir(name) != dir }) {
		dir = commonFolder(dir, dir) // its parent, since it is the one class that has images
	}
	in, split := &input{format: classFolders, path: filepath.Join(root, dir)}, "test"
	if train, test, found := looseSplits(pictures, dir); found {
		in.addSplit(files, train, "train")
		in.addSplit(files, test, "test")
		return []*input{in.sorted(len(pictures))}
	}
	name := strings.ToLower(baseName(in.path))
	if in.unsplit = !splitName.MatchString(name); !in.unsplit && strings.HasPrefix(name, "train") {
		split = "train"
	}
	in.addSplit(files, dir, split)
	if in.unsplit && in.splitWithinClasses() {
		return []*input{in.sorted(len(pictures))}
	}
	first, last := in.files[0], in.files[len(in.files)-1]
	if _, class := placeOf(first); strings.HasPrefix(last.name, split+"/"+class+"/") && !datasets.InImageNet(class) { // a folder of figures, say
		return nil
	}
	return []*input{in.sorted(len(pictures))}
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

// addSplit takes the pictures in dir's class folders, and the class folders that are empty, from sorted files.
func (in *input) addSplit(files []file, dir, split string) {
	prefix := strings.TrimPrefix(dir+"/", "/")
	start, _ := slices.BinarySearchFunc(files, prefix, func(f file, name string) int { return strings.Compare(f.name, name) })
	for i := start; i < len(files) && strings.HasPrefix(files[i].name, prefix); i++ {
		f, name := files[i], files[i].name[len(prefix):]
		_, rest, inClass := strings.Cut(name, "/")
		empty := rest == "" && (i+1 == len(files) || !strings.HasPrefix(files[i+1].name, f.name))
		f.name = split + "/" + name
		if inClass && (empty || isPicture(f)) {
			in.files = append(in.files, f)
		} else if inClass {
			in.others = append(in.others, f)
		}
	}
}

// sorted puts the files in ImageFolder's order, and counts how many of all the pictures are left out.
func (in *input) sorted(pictures int) *input {
	slices.SortFunc(in.files, func(a, b file) int {
		splitA, classA := placeOf(a)
		splitB, classB := placeOf(b)
		return cmp.Or(splitA-splitB, strings.Compare(classA, classB),
			strings.Compare(path.Dir(a.name), path.Dir(b.name)), strings.Compare(a.name, b.name))
	})
	in.leftOut = pictures
	for _, f := range in.files {
		if isPicture(f) {
			in.leftOut--
		}
	}
	return in
}

func (in *input) hasTestFolder() bool {
	return !in.unsplit && slices.ContainsFunc(in.files, func(f file) bool { return strings.HasPrefix(f.name, "test/") })
}

func placeOf(f file) (split int, class string) {
	folder, rest, _ := strings.Cut(f.name, "/")
	class, _, _ = strings.Cut(rest, "/")
	return slices.Index([]string{"train", "test"}, folder), class
}

func readFolders(ctx context.Context, in *input) (*Set, error) {
	set, lists, err := listFolders(ctx, in)
	if err != nil {
		return nil, err
	}
	return set, in.streamPictures(ctx, set, lists[0], lists[1])
}

// listFolders returns a set with no images yet, and the files of its training and test splits.
func listFolders(ctx context.Context, in *input) (_ *Set, lists [2]*pictureList, _ error) {
	classes, err := folderClasses(ctx, in)
	if err != nil {
		return nil, lists, err
	}
	if in.leftOut > 0 {
		progress.Printf(ctx, "%s: leaving out %d images that are in no class folder of its training or test split", in.path, in.leftOut)
	}
	pictures := picturesOf(in.files)
	var files [2][]file
	var like [2]Images
	for _, f := range pictures {
		split, class := placeOf(f)
		label, ok := slices.BinarySearch(classes, class)
		if !ok {
			return nil, lists, fault.Newf("%s: the training images have no class %q; give both splits the same class folders", f.path, class)
		}
		_, name, _ := strings.Cut(f.name, "/")
		files[split], like[split].Labels, like[split].Names = append(files[split], f), append(like[split].Labels, label), append(like[split].Names, name)
	}
	set := &Set{Classes: classes, Warnings: append(sameSubfolders(in.path, pictures), in.skipped()...)}
	return set, [2]*pictureList{listPictures(files[0], like[0]), listPictures(files[1], like[1])}, nil
}

// folderClasses lists the folders of the training split, or else of the only one.
func folderClasses(ctx context.Context, in *input) ([]string, error) {
	var classes []string
	first, _ := placeOf(in.files[0])
	empty := 0
	for _, f := range in.files {
		if split, class := placeOf(f); split == first {
			if classes = append(classes, class); !isPicture(f) {
				empty++
			}
		}
	}
	classes = slices.Compact(classes)
	for _, f := range in.others {
		split, class := placeOf(f)
		if _, ok := slices.BinarySearch(classes, class); split == first && !ok { // counting it or not would shift the later labels
			return nil, fault.Newf("%s: the folder %q holds files but no images; empty it if it is a class, or else move it", in.path, class)
		}
	}
	if empty > 0 {
		progress.Printf(ctx, "%s: %d of the %d class folders are empty, and keep their labels", in.path, empty, len(classes))
	}
	if len(classes) < 2 && !datasets.InImageNet(classes...) || len(classes) > maxClasses {
		return nil, fault.Newf("%s has %d class folders; a data set needs from 2 to %d", in.path, len(classes), maxClasses)
	}
	misnumbered := ""
	for label, class := range classes {
		if number, err := strconv.Atoi(class); err != nil {
			return classes, nil
		} else if number != label {
			misnumbered = cmp.Or(misnumbered, class+" is label "+strconv.Itoa(label))
		}
	}
	if misnumbered != "" && slices.IsSortedFunc(classes, names.CompareNumerically) && in.options.Labels == (Labels{}) { // Another order has its own warning.
		progress.Printf(ctx, "%s: as in torchvision, labels follow the folders' alphabetical order, so folder %s", in.path, misnumbered)
	}
	return classes, nil
}
