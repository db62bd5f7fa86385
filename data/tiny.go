package data

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// tinyImageNet is found by [tinyInputs]. Its files are those of class folders for
// training, then the validation images under val/, and last the table that labels those.
var tinyImageNet = register(format{name: "tiny-imagenet", read: readTiny})

const tinyTable = "val/val_annotations.txt"

// tinyInputs finds Tiny-ImageNet among sorted files, which lie below root. Its test images have no labels.
func tinyInputs(root string, files []file) (all []*input) {
	for _, f := range files {
		dir, found := strings.CutSuffix("/"+f.name, "/"+tinyTable)
		if !found {
			continue
		}
		dir = strings.TrimPrefix(dir, "/")
		in := &input{format: tinyImageNet, path: filepath.Join(root, dir)}
		in.addSplit(files, path.Join(dir, "train"), "train")
		validation := picturesOf(filesBelow(files, path.Join(dir, "val/images")+"/"))
		if len(in.files) == 0 || !slices.ContainsFunc(validation, func(f file) bool { return path.Dir(f.name) == "." }) {
			continue // Many move the validation images into class folders.
		}
		in.sorted(0).leftOut = 0
		for _, picture := range validation {
			picture.name = "val/" + picture.name
			in.files = append(in.files, picture)
		}
		f.name = tinyTable
		in.files, all = append(in.files, f), append(all, in)
	}
	return all
}

func readTiny(ctx context.Context, in *input) (*Set, error) {
	first, last := slices.IndexFunc(in.files, func(f file) bool { return strings.HasPrefix(f.name, "val/") }), len(in.files)-1
	train, source := *in, in.files[last]
	train.files = in.files[:first]
	set, lists, err := listFolders(ctx, &train)
	if err != nil {
		return nil, err
	}
	t, err := readTable(source)
	if err != nil {
		return nil, err
	}
	entries := entriesOf(source, t)
	if err := findImages(entries, indexPictures(filesBelow(in.files[first:last], "val/"))); err != nil {
		return nil, err
	}
	lists[1], err = (&listing{classes: set.Classes}).pictures(entries)
	if err := cmp.Or(err, checkRepeats(entries)); err != nil {
		return nil, err
	}
	return set, in.streamPictures(ctx, set, lists[0], lists[1])
}
