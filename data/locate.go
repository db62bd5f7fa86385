package data

import (
	"cmp"
	"context"
	"embed"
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
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/progress"
)

// An input is the files of one data set.
type input struct {
	format  *format
	path    string  // of their folder
	files   []file  // named from that folder, in order
	unsplit bool    // nothing says which split the images are; a format reads them as Test
	others  []file  // that lie among them, and are read only if a table lists them
	leftOut int     // pictures beside the set that are no part of it
	options Options // with its Preprocessing resolved

	preprocessed bool // whether the format has seen to that
	numbered     bool // whether the files name no classes
	origin       labelOrigin
}

// choice is what a user would type to mean this input and no other.
func (in *input) choice(all []*input) string {
	holds := func(other *input) bool {
		relative, err := filepath.Rel(in.path, other.path)
		return other != in && err == nil && filepath.IsLocal(relative)
	}
	if in.format != classFolders && in.format != tinyImageNet && slices.ContainsFunc(all, holds) {
		return in.files[len(in.files)-1].path
	}
	return in.path
}

func (in *input) matching(pattern string) []file {
	matches := regexp.MustCompile(pattern).MatchString
	return slices.DeleteFunc(slices.Clone(in.files), func(f file) bool { return !matches(f.name) })
}

// inputs sorts files, which lie below root, into the data sets that several make
// up together and those that are one file each.
func inputs(root string, files []file) (sets, singles []*input) {
	slices.SortFunc(files, byName)
	for _, format := range formats.All() {
		folders := map[string]*input{}
		for _, f := range files {
			dir, base := path.Split(f.name)
			f.name = base
			switch {
			case !format.foreign && isPictureName(base): // There may be millions.
			case format.isMember(base):
				if folders[dir] == nil {
					folders[dir] = &input{format: format, path: filepath.Join(root, dir)}
					if format.loose {
						singles = append(singles, folders[dir])
					} else {
						sets = append(sets, folders[dir])
					}
				}
				folders[dir].files = append(folders[dir].files, f)
			case format.claims(base):
				singles = append(singles, &input{format: format, path: filepath.Join(root, dir), files: []file{f}, unsplit: true})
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
func pictureInputs(root string, files []file) (sets, strayTables []*input) {
	outside := func(sets []*input) []file {
		taken := map[string]bool{}
		for _, in := range sets {
			for _, f := range slices.Concat(in.files, in.others) {
				taken[f.path] = in.format == tinyImageNet || strings.HasPrefix(f.name, "images/")
			}
		}
		return slices.DeleteFunc(files, func(f file) bool { return taken[f.path] })
	}
	files = slices.Clone(files)
	sets = tinyInputs(root, files)
	files = outside(sets)
	tables, strayTables := tableInputs(root, files)
	sets = append(sets, tables...)
	for _, in := range folderInputs(root, outside(tables)) {
		if len(sets) == 0 && !in.hasTestFolder() { // The folders alone would put a table's test images among its training images.
			if sets = slices.DeleteFunc(slices.Clone(strayTables), func(t *input) bool { return !t.namesSplits() }); len(sets) > 0 {
				break
			}
		}
		if len(sets) == 0 || !in.unsplit { // Beside a table, bare folders are splits or saved examples.
			sets = append(sets, in)
		}
	}
	return sets, strayTables
}

// locate finds the one data set at a path.
func locate(ctx context.Context, source string) (*input, error) {
	var files []file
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
		files, err = listFolder(ctx, source)
	case archiveName.MatchString(source):
		files, err = listArchive(ctx, diskFile("", source))
	case tableName.MatchString(source) && !slices.ContainsFunc(formats.All(), func(f *format) bool { return f.claims(filepath.Base(source)) }):
		return locateTable(ctx, source)
	default:
		return locateAround(ctx, source)
	}
	if err != nil {
		return nil, err
	}
	found, singles := inputs(source, files)
	if len(found) == 0 { // so that results saved beside a set do not hide it
		found = singles
	}
	if err := danglingAmong(files, found); err != nil {
		return nil, err
	}
	if len(found) == 0 {
		loose := looseInput(source, files)
		archives := slices.DeleteFunc(files, func(f file) bool { return !isArchive(f) })
		if info.IsDir() && len(archives) == 1 {
			return locate(ctx, archives[0].path)
		}
		if len(loose.files) > 0 && !slices.ContainsFunc(loose.files, func(f file) bool { return strings.Contains(f.name, "/") }) {
			return loose, nil
		}
		return nil, fault.Newf("%s: no data set found; %s", source, formatsHint())
	}
	if len(found) > 1 {
		const mostListed = 6
		var choices []string
		for _, in := range found[:min(len(found), mostListed)] {
			choices = append(choices, in.choice(found))
		}
		if len(found) > mostListed {
			choices = append(choices, "…")
		}
		advice := "name one"
		if !info.IsDir() {
			advice = "unpack it and name one"
		}
		return nil, fault.Newf("%s holds %d data sets; %s: %s", source, len(found), advice, strings.Join(choices, ", "))
	}
	if info.IsDir() && found[0].path != filepath.Clean(source) {
		progress.Printf(ctx, "reading the data set in %s", found[0].path)
	}
	return found[0], nil
}

// danglingAmong refuses a link that leads nowhere if it may have been a split, a class or an image, or the whole set.
func danglingAmong(files []file, found []*input) error {
	for _, f := range files {
		holds := func(in *input) bool {
			below, err := filepath.Rel(in.path, f.path)
			first, _, _ := strings.Cut(below, "/")
			return in.format == classFolders && err == nil && filepath.IsLocal(below) && (in.unsplit || splitName.MatchString(baseName(in.path)) || splitOf(first) != "")
		}
		if f.dangling && (len(found) == 0 || slices.ContainsFunc(found, holds)) {
			return f.parse(func([]byte) error { return nil })
		}
	}
	return nil
}

// locateTable finds the pictures that a table may list.
func locateTable(ctx context.Context, source string) (*input, error) {
	files, err := listFolder(ctx, filepath.Dir(source))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(files, byName)
	return tableInput(filepath.Dir(source), files, diskFile(filepath.Base(source), source)), nil
}

func byName(a, b file) int { return strings.Compare(a.name, b.name) }

// locateAround finds the data set that one file is, or is a part of.
func locateAround(ctx context.Context, source string) (*input, error) {
	dir, base := filepath.Dir(source), filepath.Base(source)
	entries, _ := os.ReadDir(dir) // the file may be readable where its folder is not
	files := map[string]file{}
	for _, entry := range entries {
		if !entry.IsDir() {
			files[entry.Name()] = diskFile(entry.Name(), filepath.Join(dir, entry.Name()))
		}
	}
	files[base] = diskFile(base, source)
	for _, in := range slices.Concat(inputs(dir, slices.Collect(maps.Values(files)))) {
		if in.format.claims(base) && slices.ContainsFunc(in.files, func(f file) bool { return f.name == base }) {
			if len(in.files) > 1 {
				progress.Printf(ctx, "%s is one of a data set's %d files; reading them all", source, len(in.files))
			}
			return in, nil
		}
	}
	return nil, files[base].parse(func([]byte) error { return errors.New("not named as a data set's file is; " + formatsHint()) })
}

//go:embed sample/*.gz
var sample embed.FS

// locateNamed finds a named set's files, downloading them if need be.
func locateNamed(ctx context.Context, e datasets.Entry) (*input, error) {
	if e.Name != datasets.Sample {
		dir, err := datasets.Fetch(ctx, e.Name)
		if err != nil {
			return nil, err
		}
		var files []file // Whatever else lies in the cache is no part of the set.
		for _, path := range e.Present() {
			files = append(files, diskFile(filepath.Base(path), path))
		}
		if sets, _ := inputs(dir, files); len(sets) == 1 {
			return sets[0], nil
		}
		return locate(ctx, files[0].path)
	}
	paths, err := fs.Glob(sample, "sample/*")
	in := &input{format: idxFiles, path: datasets.Sample}
	for _, p := range paths {
		content, unreadable := sample.ReadFile(p)
		in.files, err = append(in.files, memoryFile(path.Base(p), p, content)), cmp.Or(err, unreadable)
	}
	return in, err
}
