package data

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/advgap/advgap/data/internal/layout"
	"github.com/advgap/advgap/data/internal/table"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/progress"
)

// An entry is a table's row.
type entry struct {
	table.Row
	table layout.File
	image layout.File // once it is found
}

func (e entry) blame(err error) error { return e.table.Blame(fmt.Errorf("line %d: %w", e.Line, err)) }

func (e entry) isLabelled() bool { return e.Label != "" && e.Label != "-1" }

// relativeFile is the entry's file, named from the table's folder if the table gives its absolute path.
func (e entry) relativeFile() string {
	if !filepath.IsAbs(e.File) {
		return e.File
	}
	dir, _ := filepath.Abs(filepath.Dir(e.table.Path)) // If it fails, the image is not found.
	return strings.TrimPrefix(e.File, dir+"/")
}

// A listing is what the tables of one data set say.
type listing struct {
	tables  []layout.File
	splits  [2][]entry // for training and for testing
	rows    int        // in the tables, used or not
	classes []string   // nil if the labels are numbers
	first   int        // the number of the first class
	origin  labelOrigin
	unsplit bool
	meaning string // what the fingerprint must cover besides the files: a column of splits, or folders' names
}

func readTables(ctx context.Context, in *input) (*Set, error) {
	l, err := in.list(ctx)
	if err != nil {
		return nil, err
	}
	var splits [2]*pictureList
	for i, entries := range l.splits {
		if splits[i], err = l.pictures(entries); err != nil {
			return nil, err
		}
	}
	if l.first == 1 {
		progress.Printf(ctx, "%s has the columns of NIPS 2017, whose labels start at 1, so each is lowered by one", l.tables[0].Path)
		if in.options.LabelOffset == -1 { // It asks for the same.
			in.options.LabelOffset = 0
		}
	}
	if unlisted := len(layout.PicturesOf(in.Others)) - l.rows; unlisted > 0 {
		progress.Printf(ctx, "%s: leaving out %d images that no table lists", in.Path, unlisted)
	}
	set := &Set{Classes: l.classes}
	in.Unsplit, in.origin = l.unsplit, l.origin
	return set, in.streamPictures(ctx, set, splits[0], splits[1])
}

// tableDependencies leaves out the images that are not used, so that examples may be saved beside those that are.
func tableDependencies(in *input) (dependencies, error) {
	l, err := in.list(context.Background())
	if err != nil {
		return dependencies{}, err
	}
	images := lists.Each(slices.Concat(l.splits[:]...), func(e entry) layout.File { return e.image })
	slices.SortFunc(images, layout.ByName)
	images = slices.CompactFunc(images, func(a, b layout.File) bool { return a.Name == b.Name })
	return dependencies{append(images, l.tables...), l.meaning}, nil
}

// list reads an input's tables, and finds the images of its training and test splits.
func (in *input) list(ctx context.Context) (*listing, error) {
	l, index := &listing{}, indexPictures(in.Others)
	var entries []entry
	for _, f := range in.Files {
		if slices.ContainsFunc(entries, func(e entry) bool { return e.Split == "test" && e.isLabelled() }) && in.SplitOfTable(f) == "val" {
			break
		}
		more, err := l.add(ctx, in, f, index)
		if err != nil {
			return nil, err
		}
		entries = append(entries, more...)
	}
	splits := lists.Each(entries, func(e entry) string { return e.Split })
	l.rows, l.unsplit = len(entries), splits[0] == ""
	for i, positions := range chooseRows(ctx, in.Path, splits, func(row int) bool { return entries[row].isLabelled() }) {
		l.splits[i] = rows(entries, 1, positions)
		if err := findImages(l.splits[i], index); err != nil {
			return nil, err
		}
	}
	return l, checkRepeats(slices.Concat(l.splits[:]...))
}

// add reads one table. The first decides how the classes are named.
func (l *listing) add(ctx context.Context, in *input, f layout.File, index pictureIndex) ([]entry, error) {
	t, err := layout.ReadTable(f)
	if err != nil {
		return nil, err
	}
	entries, isFirst := entriesOf(f, t), l.tables == nil
	if l.tables = append(l.tables, f); isFirst {
		if l.classes, err = t.Classes(); err != nil {
			return nil, f.Blame(err)
		} else if l.classes == nil {
			l.first, l.origin = firstLabel(t)
		}
	}
	if t.Rows[0].Split != "" {
		l.meaning += "a column of splits\n"
	} else if layout.SplitOf(f.Name) == "" && in.SplitOfTable(f) == "train" {
		l.meaning += "in a training folder\n"
	}
	for i, e := range entries {
		if entries[i].Split, err = rowSplit(in.SplitOfTable(f), e.Split, len(in.Files) > 1); err != nil {
			return nil, e.blame(err)
		}
	}
	switch {
	case !t.HasFiles:
		err = in.matchInOrder(ctx, entries)
	case !t.HasLabels && (isFirst || l.origin == fromFolders):
		err = l.labelByFolder(ctx, in, entries, index)
	}
	return entries, err
}

func entriesOf(source layout.File, t *table.Table) []entry {
	return lists.Each(t.Rows, func(row table.Row) entry { return entry{Row: row, table: source} })
}

// firstLabel is the number that a table gives its first class, and how surely its columns tell that.
func firstLabel(t *table.Table) (int, labelOrigin) {
	switch {
	case slices.Contains(t.Header, "imageid") && slices.Contains(t.Header, "truelabel"): // NIPS 2017
		return 1, fromKnownTable
	case slices.Contains(t.Header, "targetedlabel"): // TransferAttack
		return 0, fromKnownTable
	case !t.HasFiles:
		return 0, fromList
	}
	return 0, fromTable
}

// findImages gives each entry its image, if it has none yet.
func findImages(entries []entry, index pictureIndex) (err error) {
	homes := map[string][]string{}
	for i, e := range entries {
		if e.image.Name != "" {
			continue
		}
		key := e.table.Name + "/" + e.Split
		if homes[key] == nil {
			homes[key] = layout.HomesOf(cmp.Or(layout.SplitOf(e.table.Name), e.Split))
		}
		if entries[i].image, err = index.find(e.relativeFile(), homes[key]); err != nil {
			return e.blame(err)
		}
	}
	return nil
}

// checkRepeats refuses an image that one table lists twice.
func checkRepeats(entries []entry) error {
	seen := map[[2]string]entry{}
	for _, e := range entries {
		key := [2]string{e.table.Name, e.image.Name}
		if other, repeated := seen[key]; repeated {
			return e.table.Blame(fmt.Errorf("lines %d and %d both list %s, with the labels %s and %s; keep one of them",
				other.Line, e.Line, e.image.Name, other.Label, e.Label))
		}
		seen[key] = e
	}
	return nil
}

// pictures reads the labels of some entries.
func (l *listing) pictures(entries []entry) (*pictureList, error) {
	var files []layout.File
	var like Images
	for _, e := range entries {
		label, badLabel := table.Label(e.Label, l.classes, l.first, maxClasses-1)
		target, badTarget := table.Label(cmp.Or(e.Target, e.Label), l.classes, l.first, maxClasses-1)
		if err := cmp.Or(badLabel, badTarget); err != nil {
			return nil, e.blame(err)
		}
		files, like.Labels = append(files, e.image), append(like.Labels, label-l.first)
		if like.Names = append(like.Names, strings.TrimPrefix(e.image.Name, "images/")); e.Target != "" {
			like.Targets = append(like.Targets, target-l.first)
		}
	}
	if len(like.Targets) != len(files) { // Only one of two tables may have them.
		like.Targets = nil
	}
	return listPictures(files, like), nil
}

var _ = register(format{Format: layout.LabelTables, read: readTables, depends: tableDependencies})
