package data

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/advgap/advgap/data/internal/layout"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/progress"
)

var _ = register(format{Format: layout.ClassFolders, read: readFolders})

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
	if in.LeftOut > 0 {
		progress.Printf(ctx, "%s: leaving out %d images that are in no class folder of its training or test split", in.Path, in.LeftOut)
	}
	pictures := layout.PicturesOf(in.Files)
	var files [2][]layout.File
	var like [2]Images
	for _, f := range pictures {
		split, class := layout.PlaceOf(f)
		label, ok := slices.BinarySearch(classes, class)
		if !ok {
			return nil, lists, fault.Newf("%s: the training images have no class %q; give both splits the same class folders", f.Path, class)
		}
		_, name, _ := strings.Cut(f.Name, "/")
		files[split], like[split].Labels, like[split].Names = append(files[split], f), append(like[split].Labels, label), append(like[split].Names, name)
	}
	set := &Set{Classes: classes, Warnings: append(sameSubfolders(in.Path, pictures), in.Skipped()...)}
	return set, [2]*pictureList{listPictures(files[0], like[0]), listPictures(files[1], like[1])}, nil
}

// folderClasses lists the folders of the training split, or else of the only one.
func folderClasses(ctx context.Context, in *input) ([]string, error) {
	var classes []string
	first, _ := layout.PlaceOf(in.Files[0])
	empty := 0
	for _, f := range in.Files {
		if split, class := layout.PlaceOf(f); split == first {
			if classes = append(classes, class); !layout.IsPicture(f) {
				empty++
			}
		}
	}
	classes = slices.Compact(classes)
	for _, f := range in.Others {
		split, class := layout.PlaceOf(f)
		if _, ok := slices.BinarySearch(classes, class); split == first && !ok { // counting it or not would shift the later labels
			return nil, fault.Newf("%s: the folder %q holds files but no images; empty it if it is a class, or else move it", in.Path, class)
		}
	}
	if empty > 0 {
		progress.Printf(ctx, "%s: %d of the %d class folders are empty, and keep their labels", in.Path, empty, len(classes))
	}
	if len(classes) < 2 && !datasets.InImageNet(classes...) || len(classes) > maxClasses {
		return nil, fault.Newf("%s has %d class folders; a data set needs from 2 to %d", in.Path, len(classes), maxClasses)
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
		progress.Printf(ctx, "%s: as in torchvision, labels follow the folders' alphabetical order, so folder %s", in.Path, misnumbered)
	}
	return classes, nil
}

// sameSubfolders warns where class folders hold the same subfolders, as they would if they were splits.
func sameSubfolders(root string, pictures []layout.File) []string {
	inside := map[string]map[string]bool{}
	for _, f := range pictures {
		if parts := strings.Split(f.Name, "/"); len(parts) > 3 {
			class := path.Join(parts[:2]...)
			if inside[class] == nil {
				inside[class] = map[string]bool{}
			}
			inside[class][parts[len(parts)-2]] = true
		}
	}
	first := map[string]string{} // the first class of a split with each list of subfolders
	for _, class := range slices.Sorted(maps.Keys(inside)) {
		subfolders := slices.Sorted(maps.Keys(inside[class]))
		key := fmt.Sprintf("%s %q", path.Dir(class), subfolders)
		if other := first[key]; other != "" && len(subfolders) > 1 {
			return []string{fmt.Sprintf("%s: the folders %q and %q are taken as classes, though both hold the same subfolders, such as %q and %q; "+
				"if those are the classes, arrange the images as train/CLASS and test/CLASS", root, path.Base(other), path.Base(class), subfolders[0], subfolders[1])}
		}
		first[key] = class
	}
	return nil
}
