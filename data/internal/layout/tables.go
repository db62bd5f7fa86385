package layout

import (
	"errors"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/data/internal/table"
)

var (
	tableName = regexp.MustCompile(`(?i)\.(csv|tsv|txt)$`)
	// usualTable matches the names that make a file a table of labels, where it lies beside others or ends in .txt.
	usualTable = regexp.MustCompile(`(?i)^((labels?|images|annotations|metadata|dev_dataset)|(train|test|val)([_-](labels|annotations))?)\.`)
)

// tableInputs finds the tables of labels among sorted files, which lie below root. A table is sure if it has a usual
// name, and a folder beside it, called images or as its split, holds pictures itself. Any other may be a stray.
func tableInputs(root string, files []File) (sure, strays []*Input) {
	tables := map[string][]File{}
	for _, f := range files {
		if dir, base := path.Split(f.Name); isTableName(base) {
			tables[dir] = append(tables[dir], f)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(tables)) {
		below := FilesBelow(files, dir)
		if !slices.ContainsFunc(below, IsPicture) {
			continue
		}
		for _, group := range groupTables(tables[dir]) {
			in := tableInput(filepath.Join(root, dir), below, group...)
			homes := HomesOf(SplitOf(path.Base(group[0].Name)))[1:]
			atHome := func(f File) bool { return IsPicture(f) && slices.Contains(homes, path.Dir(f.Name)) }
			if usualTable.MatchString(path.Base(group[0].Name)) && slices.ContainsFunc(below, atHome) {
				sure = append(sure, in)
			} else {
				strays = append(strays, in)
			}
		}
	}
	return sure, strays
}

func isTableName(base string) bool {
	return !IsPictureName(base) && tableName.MatchString(base) && (usualTable.MatchString(base) || !strings.EqualFold(path.Ext(base), ".txt"))
}

// FilesBelow returns those of sorted files that lie below dir, which is "" or ends in a slash, named from there.
func FilesBelow(files []File, dir string) (below []File) {
	start, _ := slices.BinarySearchFunc(files, dir, func(f File, name string) int { return strings.Compare(f.Name, name) })
	for _, f := range files[start:] {
		var inside bool
		if f.Name, inside = strings.CutPrefix(f.Name, dir); !inside {
			break
		}
		below = append(below, f)
	}
	return below
}

// groupTables sorts a folder's tables into sets. Those of a training and a test split make one together.
func groupTables(tables []File) (groups [][]File) {
	usual := slices.DeleteFunc(slices.Clone(tables), func(f File) bool { return !usualTable.MatchString(path.Base(f.Name)) })
	if len(usual) > 0 {
		tables = usual
	}
	bySplit := map[string][]File{}
	for _, f := range tables {
		bySplit[SplitOf(path.Base(f.Name))] = append(bySplit[SplitOf(path.Base(f.Name))], f)
		groups = append(groups, []File{f})
	}
	train, test, val := bySplit["train"], bySplit["test"], bySplit["val"]
	if test != nil && len(val) > 1 {
		val = nil
	}
	if len(bySplit[""]) == 0 && max(len(train), len(test), len(val)) == 1 {
		return [][]File{slices.Concat(train, test, val)}
	}
	return groups
}

func tableInput(dir string, below []File, tables ...File) *Input {
	in := &Input{Format: LabelTables, Path: dir, Others: below}
	for _, f := range tables {
		f.Name = path.Base(f.Name)
		in.Files, in.Unsplit = append(in.Files, f), in.SplitOfTable(f) == ""
	}
	return in
}

// namesSplits reports whether an input's tables put its images in splits, or try to.
func (in *Input) namesSplits() bool {
	return !slices.ContainsFunc(in.Files, func(f File) bool {
		t, err := ReadTable(f)
		return !errors.Is(err, table.ErrSplit) && (err != nil || len(in.Files) == 1 && t.Rows[0].Split == "")
	})
}

// ReadTable parses a table of labels.
func ReadTable(f File) (t *table.Table, err error) {
	err = f.Parse(func(content []byte) (err error) {
		t, err = table.Read(content, IsPictureName)
		return err
	})
	return t, err
}

// SplitOfTable is the split that a table's name says, or else its folder's; or "".
func (in *Input) SplitOfTable(f File) string {
	if folder := BaseName(in.Path); SplitOf(f.Name) == "" && SplitName.MatchString(folder) {
		return SplitOf(folder)
	}
	return SplitOf(f.Name)
}

// HomesOf lists the folders in which the images of a split, or of none, are looked for first.
func HomesOf(split string) []string {
	homes := []string{".", "images"}
	if split != "" {
		homes = append(homes, split, split+"_images")
	}
	return homes
}

const tinyTable = "val/val_annotations.txt"

// tinyInputs finds Tiny-ImageNet among sorted files, which lie below root. Its test images have no labels.
func tinyInputs(root string, files []File) (all []*Input) {
	for _, f := range files {
		dir, found := strings.CutSuffix("/"+f.Name, "/"+tinyTable)
		if !found {
			continue
		}
		dir = strings.TrimPrefix(dir, "/")
		in := &Input{Format: TinyImageNet, Path: filepath.Join(root, dir)}
		in.AddSplit(files, path.Join(dir, "train"), "train")
		validation := PicturesOf(FilesBelow(files, path.Join(dir, "val/images")+"/"))
		if len(in.Files) == 0 || !slices.ContainsFunc(validation, func(f File) bool { return path.Dir(f.Name) == "." }) {
			continue // Many move the validation images into class folders.
		}
		in.Sorted(0).LeftOut = 0
		for _, picture := range validation {
			picture.Name = "val/" + picture.Name
			in.Files = append(in.Files, picture)
		}
		f.Name = tinyTable
		in.Files, all = append(in.Files, f), append(all, in)
	}
	return all
}
