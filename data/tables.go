package data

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

// labelTables is found by [tableInputs]. Its files are the tables, and its others all that lies below their folder.
var labelTables = register(format{name: "label-table", read: readTables, depends: tableDependencies})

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
		below := filesBelow(files, dir)
		if !slices.ContainsFunc(below, isPicture) {
			continue
		}
		for _, group := range groupTables(tables[dir]) {
			in := tableInput(filepath.Join(root, dir), below, group...)
			homes := homesOf(splitOf(path.Base(group[0].name)))[1:]
			atHome := func(f file) bool { return isPicture(f) && slices.Contains(homes, path.Dir(f.name)) }
			if usualTable.MatchString(path.Base(group[0].name)) && slices.ContainsFunc(below, atHome) {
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

// filesBelow returns those of sorted files that lie below dir, which is "" or ends in a slash, named from there.
func filesBelow(files []file, dir string) (below []file) {
	start, _ := slices.BinarySearchFunc(files, dir, func(f file, name string) int { return strings.Compare(f.name, name) })
	for _, f := range files[start:] {
		var inside bool
		if f.name, inside = strings.CutPrefix(f.name, dir); !inside {
			break
		}
		below = append(below, f)
	}
	return below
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
	train, test, val := bySplit["train"], bySplit["test"], bySplit["val"]
	if test != nil && len(val) > 1 {
		val = nil
	}
	if len(bySplit[""]) == 0 && max(len(train), len(test), len(val)) == 1 {
		return [][]file{slices.Concat(train, test, val)}
	}
	return groups
}

func tableInput(dir string, below []file, tables ...file) *input {
	in := &input{format: labelTables, path: dir, others: below}
	for _, f := range tables {
		f.name = path.Base(f.name)
		in.files, in.unsplit = append(in.files, f), in.splitOfTable(f) == ""
	}
	return in
}

// namesSplits reports whether an input's tables put its images in splits, or try to.
func (in *input) namesSplits() bool {
	return !slices.ContainsFunc(in.files, func(f file) bool {
		t, err := readTable(f)
		return !errors.Is(err, table.ErrSplit) && (err != nil || len(in.files) == 1 && t.Rows[0].Split == "")
	})
}

func readTable(f file) (t *table.Table, err error) {
	err = f.parse(func(content []byte) (err error) {
		t, err = table.Read(content, isPictureName)
		return err
	})
	return t, err
}

// splitOfTable is the split that a table's name says, or else its folder's; or "".
func (in *input) splitOfTable(f file) string {
	if folder := baseName(in.path); splitOf(f.name) == "" && splitName.MatchString(folder) {
		return splitOf(folder)
	}
	return splitOf(f.name)
}

// homesOf lists the folders in which the images of a split, or of none, are looked for first.
func homesOf(split string) []string {
	homes := []string{".", "images"}
	if split != "" {
		homes = append(homes, split, split+"_images")
	}
	return homes
}
