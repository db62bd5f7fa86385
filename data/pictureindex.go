package data

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/advgap/advgap/data/internal/layout"
)

// A pictureIndex finds files by how their paths end, less the extension.
type pictureIndex map[string][]*layout.File

func withoutEnding(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

func indexPictures(files []layout.File) pictureIndex {
	index, pictures := pictureIndex{}, layout.PicturesOf(files)
	for i, f := range pictures {
		for tail, more := withoutEnding(f.Name), true; more; _, tail, more = strings.Cut(tail, "/") {
			index[tail] = append(index[tail], &pictures[i])
		}
	}
	return index
}

// find returns the one file that a cell names. The cell may leave out its folder and its extension.
func (index pictureIndex) find(cell string, homes []string) (layout.File, error) {
	stem, ending := path.Clean(strings.ReplaceAll(cell, `\`, "/")), ""
	if layout.IsPictureName(stem) {
		stem, ending = withoutEnding(stem), path.Ext(stem)
	}
	named := func(stem string, whole bool) []*layout.File {
		return slices.DeleteFunc(slices.Clone(index[stem]), func(f *layout.File) bool {
			return whole && withoutEnding(f.Name) != stem || ending != "" && !strings.EqualFold(path.Ext(f.Name), ending)
		})
	}
	var found []*layout.File
	for _, home := range slices.Backward(homes) {
		if len(found) == 0 {
			found = named(path.Join(home, stem), true)
		}
	}
	if len(found) == 0 {
		found = named(stem, false)
	}
	switch other := path.Ext(stem); {
	case len(found) == 0 && ending == "" && other != "":
		return layout.File{}, fmt.Errorf("there is no image %q, or it is not read: files that end in %s are not; "+
			"convert it to PNG, or remove the line", cell, other)
	case len(found) == 0:
		return layout.File{}, fmt.Errorf("there is no image %q in the table's folder or below it; fix the name, or remove the line", cell)
	case len(found) == 1:
		return *found[0], nil
	}
	return layout.File{}, fmt.Errorf("%q may be %s or %s; give its whole path", cell, found[0].Name, found[1].Name)
}
