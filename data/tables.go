package data

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/data/internal/table"
	"github.com/advgap/advgap/internal/progress"
)

// labelTables is found by [tableInputs]. Its files are the pictures below the table's folder, and then the tables.
var labelTables = register(format{name: "label-table", read: readTables})

var (
	tableName = regexp.MustCompile(`(?i)\.(csv|tsv|txt)$`)
	// usualTable matches the names that make a file a table of labels, where it lies beside others or ends in .txt.
	usualTable = regexp.MustCompile(`(?i)^((labels?|images|annotations|metadata|dev_dataset)|(train|test|val)([_-](labels|annotations))?)\.`)
)

// tableInputs finds the tables of labels among sorted files, which lie below root. A table is sure if it has a usual
// name, and a folder beside it, called images or as its split, holds pictures itself. Any other may be a stray.
func tableInputs(root string, files []file) (sure, strays []*input) {
	tables := map[string][]file{}
	for _, f := range files {
		if dir, base := path.Split(f.name); isTableName(base) {
			tables[dir] = append(tables[dir], f)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(tables)) {
		pictures := picturesBelow(files, dir)
		if len(pictures) == 0 {
			continue
		}
		for _, group := range groupTables(tables[dir]) {
			in := tableInput(filepath.Join(root, dir), pictures, group...)
			homes := homesOf(group[0])[1:]
			atHome := func(f file) bool { return slices.Contains(homes, path.Dir(f.name)) }
			if usualTable.MatchString(path.Base(group[0].name)) && slices.ContainsFunc(pictures, atHome) {
				sure = append(sure, in)
			} else {
				strays = append(strays, in)
			}
		}
	}
	return sure, strays
}

func isTableName(base string) bool {
	return !isPictureName(base) && tableName.MatchString(base) && (usualTable.MatchString(base) || !strings.EqualFold(path.Ext(base), ".txt"))
}

// picturesBelow returns those of sorted files that lie below dir, which is "" or ends in a slash, named from there.
func picturesBelow(files []file, dir string) (pictures []file) {
	start, _ := slices.BinarySearchFunc(files, dir, func(f file, name string) int { return strings.Compare(f.name, name) })
	for _, f := range files[start:] {
		var below bool
		if f.name, below = strings.CutPrefix(f.name, dir); !below {
			break
		} else if isPicture(f) {
			pictures = append(pictures, f)
		}
	}
	return pictures
}

// groupTables sorts a folder's tables into sets. Those of a training and a test split make one together.
func groupTables(tables []file) (groups [][]file) {
	usual := slices.DeleteFunc(slices.Clone(tables), func(f file) bool { return !usualTable.MatchString(path.Base(f.name)) })
	if len(usual) > 0 {
		tables = usual
	}
	bySplit := map[string][]file{}
	for _, f := range tables {
		bySplit[splitOf(path.Base(f.name))] = append(bySplit[splitOf(path.Base(f.name))], f)
		groups = append(groups, []file{f})
	}
	tests := bySplit["test"]
	if tests == nil {
		tests = bySplit["val"]
	}
	if len(bySplit[""]) == 0 && len(bySplit["train"]) <= 1 && len(tests) <= 1 {
		return [][]file{slices.Concat(bySplit["train"], tests)}
	}
	return groups
}

func tableInput(dir string, pictures []file, tables ...file) *input {
	in := &input{format: labelTables, path: dir, files: slices.Clip(pictures)}
	for _, f := range tables {
		f.name = path.Base(f.name)
		in.files, in.unsplit = append(in.files, f), in.splitOfTable(f) == ""
	}
	return in
}

// splitOfTable is the split that a table's name says, or else its folder's; or "".
func (in *input) splitOfTable(f file) string {
	if folder := baseName(in.path); splitOf(f.name) == "" && splitName.MatchString(folder) {
		return splitOf(folder)
	}
	return splitOf(f.name)
}

// homesOf lists the folders in which a table's images are looked for first.
func homesOf(table file) []string {
	homes := []string{".", "images"}
	if split := splitOf(path.Base(table.name)); split != "" {
		homes = append(homes, split, split+"_images")
	}
	return homes
}

func readTables(ctx context.Context, in *input) (*Set, error) {
	first := slices.IndexFunc(in.files, func(f file) bool { return !isPicture(f) })
	set, index, lists := &Set{}, indexPictures(in.files[:first]), [2]*pictureList{}
	for i, f := range in.files[first:] {
		split := 1
		if in.splitOfTable(f) == "train" {
			split = 0
		}
		err := f.parse(func(content []byte) error {
			t, err := table.Read(content, isPictureName)
			if err == nil && i == 0 {
				set.Classes, err = t.Classes()
			}
			if err == nil {
				lists[split], err = in.listRows(ctx, set, f, t, index)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if listed := lists[0].count() + lists[1].count(); listed < first {
		progress.Printf(ctx, "%s: leaving out %d images that no table lists", in.path, first-listed)
	}
	return set, in.streamPictures(ctx, set, lists[0], lists[1])
}

// firstLabel is the number that a table gives its first class, and whether its columns are those of a layout that says so.
func firstLabel(t *table.Table) (first int, known bool) {
	if slices.Contains(t.Header, "imageid") && slices.Contains(t.Header, "truelabel") { // NIPS 2017
		return 1, true
	}
	return 0, slices.Contains(t.Header, "targetedlabel") // TransferAttack
}

// listRows finds the file and the labels of each row, among the set's classes if it has any.
func (in *input) listRows(ctx context.Context, set *Set, source file, t *table.Table, index pictureIndex) (*pictureList, error) {
	first, known := firstLabel(t)
	if set.Classes != nil {
		first, known = 0, true
	}
	var files []file
	var like Images
	seen, homes := map[string]table.Row{}, homesOf(source)
	for _, row := range t.Rows {
		f, err := index.find(row.File, homes)
		label, badLabel := table.Label(row.Label, set.Classes, first, maxClasses-1)
		target, badTarget := table.Label(cmp.Or(row.Target, row.Label), set.Classes, first, maxClasses-1)
		if err := cmp.Or(err, badLabel, badTarget); err != nil {
			return nil, fmt.Errorf("line %d: %w", row.Line, err)
		}
		if earlier, repeated := seen[f.name]; repeated {
			return nil, fmt.Errorf("lines %d and %d both list %s, with the labels %s and %s; keep one of them", earlier.Line, row.Line, f.name, earlier.Label, row.Label)
		}
		seen[f.name], files = row, append(files, f)
		like.Labels, like.Names = append(like.Labels, label-first), append(like.Names, strings.TrimPrefix(f.name, "images/"))
		if row.Target != "" {
			like.Targets = append(like.Targets, target-first)
		}
	}
	if first == 1 {
		progress.Printf(ctx, "%s has the columns of NIPS 2017, whose labels start at 1, so each is lowered by one", source.path)
		if in.options.LabelOffset == -1 { // It asks for the same.
			in.options.LabelOffset = 0
		}
	}
	in.typedLabels = !known
	return listPictures(files, like), nil
}

// A pictureIndex finds files by how their paths end, less the extension.
type pictureIndex map[string][]*file

func withoutEnding(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

func indexPictures(pictures []file) pictureIndex {
	index := pictureIndex{}
	for i, f := range pictures {
		for tail, more := withoutEnding(f.name), true; more; _, tail, more = strings.Cut(tail, "/") {
			index[tail] = append(index[tail], &pictures[i])
		}
	}
	return index
}

// find returns the one file that a cell names. The cell may leave out its folder and its extension.
func (index pictureIndex) find(cell string, homes []string) (file, error) {
	stem, ending := path.Clean(strings.ReplaceAll(cell, `\`, "/")), ""
	if isPictureName(stem) {
		stem, ending = withoutEnding(stem), path.Ext(stem)
	}
	named := func(stem string, whole bool) []*file {
		return slices.DeleteFunc(slices.Clone(index[stem]), func(f *file) bool {
			return whole && withoutEnding(f.name) != stem || ending != "" && !strings.EqualFold(path.Ext(f.name), ending)
		})
	}
	var found []*file
	for _, home := range slices.Backward(homes) {
		if len(found) == 0 {
			found = named(path.Join(home, stem), true)
		}
	}
	if len(found) == 0 {
		found = named(stem, false)
	}
	switch len(found) {
	case 0:
		return file{}, fmt.Errorf("there is no image %q in the table's folder or below it; mend the name, or remove the line", cell)
	case 1:
		return *found[0], nil
	}
	return file{}, fmt.Errorf("%q may be %s or %s; give its whole path", cell, found[0].name, found[1].name)
}
