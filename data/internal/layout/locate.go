// Package layout finds which files make up a data set, in a folder or an archive. It reads no image.
package layout

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/internal/registry"
)

// A Format is how the files of one way to store a data set are named.
type Format struct {
	Name    string
	Member  *regexp.Regexp // the names of files that make up a set together, in one folder; may be nil
	Single  *regexp.Regexp // the names of files that are a set each; may be nil
	Foreign bool           // whether another package registered it
	Loose   bool           // whether its members, like a single file, count only where there is no other set
}

// The formats that are found by their folders. Any folder of figures would pass for LoosePictures, so it is the last resort.
var (
	ClassFolders  = &Format{Name: "class-folders"} // Its files are named SPLIT/CLASS/..., where SPLIT is train or test.
	LabelTables   = &Format{Name: "label-table"}   // Its files are the tables, and its others all that lies below their folder.
	TinyImageNet  = &Format{Name: "tiny-imagenet"} // Its files are class folders under train/, images under val/, and last their table.
	LoosePictures = &Format{Name: "images"}
)

// Formats holds those that [Locate] finds.
var Formats = registry.Registry[*Format]{Kind: "data format"}

func (f *Format) isMember(name string) bool { return f.Member != nil && f.Member.MatchString(name) }

// claims reports whether a file of that name is a set of the format, or part of one.
func (f *Format) claims(name string) bool {
	return f.isMember(name) || f.Single != nil && f.Single.MatchString(name)
}

// FormatsHint lists the formats, for a message.
func FormatsHint() string {
	return "the formats are " + names.Join(slices.Sorted(slices.Values(Formats.Names()))) + ", in a folder or a .tar.gz"
}

// An Input is the files of one data set.
type Input struct {
	Format  *Format
	Path    string // of their folder
	Files   []File // named from that folder, in order
	Unsplit bool   // Nothing says which split the images are.
	Others  []File // that lie among them, and are read only if a table lists them
	LeftOut int    // pictures beside the set that are no part of it
}

// choice is what a user would type to mean this input and no other.
func (in *Input) choice(all []*Input) string {
	holds := func(other *Input) bool {
		relative, err := filepath.Rel(in.Path, other.Path)
		return other != in && err == nil && filepath.IsLocal(relative)
	}
	if in.Format != ClassFolders && in.Format != TinyImageNet && slices.ContainsFunc(all, holds) {
		return in.Files[len(in.Files)-1].Path
	}
	return in.Path
}

// Matching returns the files whose names match a regular expression.
func (in *Input) Matching(pattern string) []File {
	matches := regexp.MustCompile(pattern).MatchString
	return lists.Where(in.Files, func(f File) bool { return matches(f.Name) })
}

// Inputs sorts files, which lie below root, into the data sets that several make
// up together and those that are one file each.
func Inputs(root string, files []File) (sets, singles []*Input) {
	slices.SortFunc(files, ByName)
	for _, format := range Formats.All() {
		folders := map[string]*Input{}
		for _, f := range files {
			dir, base := path.Split(f.Name)
			f.Name = base
			switch {
			case !format.Foreign && IsPictureName(base): // There may be millions.
			case format.isMember(base):
				if folders[dir] == nil {
					folders[dir] = &Input{Format: format, Path: filepath.Join(root, dir)}
					if format.Loose {
						singles = append(singles, folders[dir])
					} else {
						sets = append(sets, folders[dir])
					}
				}
				folders[dir].Files = append(folders[dir].Files, f)
			case format.claims(base):
				singles = append(singles, &Input{Format: format, Path: filepath.Join(root, dir), Files: []File{f}, Unsplit: true})
			}
		}
	}
	pictures, strayTables := pictureInputs(root, files)
	if len(singles) == 0 && !slices.ContainsFunc(files, isArchive) {
		singles = strayTables
	}
	return append(sets, pictures...), singles
}

// pictureInputs finds the sets of image files among sorted files, and the tables that may be none.
func pictureInputs(root string, files []File) (sets, strayTables []*Input) {
	outside := func(sets []*Input) []File {
		taken := map[string]bool{}
		for _, in := range sets {
			for _, f := range slices.Concat(in.Files, in.Others) {
				taken[f.Path] = in.Format == TinyImageNet || strings.HasPrefix(f.Name, "images/")
			}
		}
		return slices.DeleteFunc(files, func(f File) bool { return taken[f.Path] })
	}
	files = slices.Clone(files)
	sets = tinyInputs(root, files)
	files = outside(sets)
	tables, strayTables := tableInputs(root, files)
	sets = append(sets, tables...)
	for _, in := range folderInputs(root, outside(tables)) {
		if len(sets) == 0 && !in.hasTestFolder() { // The folders alone would put a table's test images among its training images.
			if sets = lists.Where(strayTables, (*Input).namesSplits); len(sets) > 0 {
				break
			}
		}
		if len(sets) == 0 || !in.Unsplit { // Beside a table, bare folders are splits or saved examples.
			sets = append(sets, in)
		}
	}
	return sets, strayTables
}

// Locate finds the one data set at a path.
func Locate(ctx context.Context, source string) (*Input, error) {
	var files []File
	info, err := os.Stat(source)
	switch {
	case fault.Dangling(source) != nil:
		return nil, fault.In(source, fault.Dangling(source))
	case errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(source, "/."):
		return nil, fault.Newf("%q is neither a data set's name nor a path; %s", source, names.Hint(source, datasets.Names()))
	case errors.Is(err, fs.ErrNotExist) && names.Near(filepath.Base(source), datasets.Names()) != "": // a study makes a path of a misspelt name
		return nil, fault.Newf("%w; check the path, or write %s alone for the data set of that name",
			fault.In(source, err), names.Near(filepath.Base(source), datasets.Names()))
	case err != nil:
		return nil, fault.In(source, err)
	case info.IsDir():
		files, err = ListFolder(ctx, source)
	case ArchiveName.MatchString(source):
		files, err = ListArchive(ctx, DiskFile("", source))
	case tableName.MatchString(source) && !slices.ContainsFunc(Formats.All(), func(f *Format) bool { return f.claims(filepath.Base(source)) }):
		return locateTable(ctx, source)
	default:
		return locateAround(ctx, source)
	}
	if err != nil {
		return nil, err
	}
	found, singles := Inputs(source, files)
	if len(found) == 0 { // so that results saved beside a set do not hide it
		found = singles
	}
	if err := danglingAmong(files, found); err != nil {
		return nil, err
	}
	if len(found) == 0 {
		loose := LooseInput(source, files)
		archives := lists.Where(files, isArchive)
		if info.IsDir() && len(archives) == 1 {
			return Locate(ctx, archives[0].Path)
		}
		if len(loose.Files) > 0 && !slices.ContainsFunc(loose.Files, func(f File) bool { return strings.Contains(f.Name, "/") }) {
			return loose, nil
		}
		return nil, fault.Newf("%s: no data set found; %s", source, FormatsHint())
	}
	if len(found) > 1 {
		const mostListed = 6
		choices := lists.Each(found[:min(len(found), mostListed)], func(in *Input) string { return in.choice(found) })
		if len(found) > mostListed {
			choices = append(choices, "…")
		}
		advice := "name one"
		if !info.IsDir() {
			advice = "unpack it and name one"
		}
		return nil, fault.Newf("%s holds %d data sets; %s: %s", source, len(found), advice, strings.Join(choices, ", "))
	}
	if info.IsDir() && found[0].Path != filepath.Clean(source) {
		progress.Printf(ctx, "reading the data set in %s", found[0].Path)
	}
	return found[0], nil
}

// danglingAmong refuses a link that leads nowhere if it may have been a split, a class or an image, or the whole set.
func danglingAmong(files []File, found []*Input) error {
	for _, f := range files {
		holds := func(in *Input) bool {
			below, err := filepath.Rel(in.Path, f.Path)
			first, _, _ := strings.Cut(below, "/")
			return in.Format == ClassFolders && err == nil && filepath.IsLocal(below) && (in.Unsplit || SplitName.MatchString(BaseName(in.Path)) || SplitOf(first) != "")
		}
		if f.dangling && (len(found) == 0 || slices.ContainsFunc(found, holds)) {
			return f.Parse(func([]byte) error { return nil })
		}
	}
	return nil
}

// locateTable finds the pictures that a table may list.
func locateTable(ctx context.Context, source string) (*Input, error) {
	files, err := ListFolder(ctx, filepath.Dir(source))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(files, ByName)
	return tableInput(filepath.Dir(source), files, DiskFile(filepath.Base(source), source)), nil
}

// ByName orders files by name.
func ByName(a, b File) int { return strings.Compare(a.Name, b.Name) }

// locateAround finds the data set that one file is, or is a part of.
func locateAround(ctx context.Context, source string) (*Input, error) {
	dir, base := filepath.Dir(source), filepath.Base(source)
	entries, _ := os.ReadDir(dir) // the file may be readable where its folder is not
	files := map[string]File{}
	for _, entry := range entries {
		if !entry.IsDir() {
			files[entry.Name()] = DiskFile(entry.Name(), filepath.Join(dir, entry.Name()))
		}
	}
	files[base] = DiskFile(base, source)
	for _, in := range slices.Concat(Inputs(dir, slices.Collect(maps.Values(files)))) {
		if in.Format.claims(base) && slices.ContainsFunc(in.Files, func(f File) bool { return f.Name == base }) {
			if len(in.Files) > 1 {
				progress.Printf(ctx, "%s is one of a data set's %d files; reading them all", source, len(in.Files))
			}
			return in, nil
		}
	}
	return nil, files[base].Parse(func([]byte) error { return errors.New("not named as a data set's file is; " + FormatsHint()) })
}

// LooseInput is the image files among some, with no labels.
func LooseInput(root string, files []File) *Input {
	files = slices.SortedFunc(slices.Values(files), ByName)
	return &Input{Format: LoosePictures, Path: root, Files: PicturesOf(files), Others: files}
}

// BaseName is the last element of a path, also of one such as ".".
func BaseName(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		path = full
	}
	return filepath.Base(path)
}
