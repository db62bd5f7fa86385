// Package guard decides whether advgap may write a file. An input is never replaced, and a file
// that advgap did not write for the same purpose is replaced only if the user asks for that.
package guard

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/fault"
)

// A Guard checks the files that one command is about to write.
type Guard struct {
	Inputs    []string // every file that the command reads
	Data      []string // the paths of its data sets, of which folders must not gain files
	Overwrite *bool    // whether the user lets other files be replaced; nil if the command has no such setting
}

// Check refuses a path that cannot be written, or must not be. own says that the file
// there, if there is one, is advgap's own earlier output for the same purpose.
func (g Guard) Check(path string, own bool) error {
	if strings.HasSuffix(path, string(filepath.Separator)) {
		return fault.Newf("%s is a folder; name a file", path)
	}
	_, missing := os.Lstat(path)
	info, _ := os.Stat(path)
	isSame := func(input string) bool {
		if info == nil {
			return filepath.Clean(input) == filepath.Clean(path)
		}
		other, _ := os.Stat(input)
		return os.SameFile(info, other)
	}
	switch i := slices.IndexFunc(g.Inputs, isSame); {
	case i >= 0:
		return fault.Newf("writing %s would replace %s, which this command uses; choose another path", path, g.Inputs[i])
	case missing != nil || info != nil && info.IsDir():
	case info != nil && !info.Mode().IsRegular():
		return fault.Newf("%s is a pipe or a device; name a file", path)
	case own:
	case g.Overwrite == nil:
		return fault.Newf("%s was not written by advgap, and would be replaced; move it, or choose another folder", path)
	case !*g.Overwrite:
		return fault.Newf("%s exists, and is not as advgap wrote it for this purpose; choose another path, or give `overwrite` to replace it", path)
	}
	return nil
}

// CheckOutput is [Guard.Check] for a file that the user names. It also finds, before long work, why writing it would fail.
func (g Guard) CheckOutput(path string, purposes ...Purpose) error {
	if err := g.Check(path, slices.ContainsFunc(purposes, func(p Purpose) bool { return p.Wrote(path) })); err != nil {
		return err
	}
	if g.JoinsData(path) {
		return g.CheckOutsideData(path)
	}
	return atomicfile.Check(path)
}

// JoinsData reports whether a new file would change how a data set's folder is read: if it is a
// picture, or of a kind that the data is made of, or lies in a folder that would be taken for a class.
func (g Guard) JoinsData(path string) bool {
	root := g.dataFolder(path)
	if root == "" {
		return false
	}
	ending := func(path string) string { return strings.ToLower(filepath.Ext(path)) }
	endings := map[string]bool{}
	for _, input := range g.Inputs {
		if within, err := filepath.Rel(root, input); err == nil && filepath.IsLocal(within) {
			endings[ending(input)] = true
		}
	}
	absolute, _ := filepath.Abs(path)
	inSubfolder, listed := g.dataFolder(filepath.Dir(filepath.Dir(absolute))) != "", endings[".csv"] || endings[".tsv"] || endings[".txt"]
	return ending(path) == ".png" || endings[ending(path)] && ending(path) != ".safetensors" || inSubfolder && !listed && (endings[".png"] || endings[".jpg"] || endings[".jpeg"])
}

// CheckOutsideData refuses a path in a data set's folder, where the next command would read what is written as data.
func (g Guard) CheckOutsideData(path string) error {
	if folder := g.dataFolder(path); folder != "" {
		return fault.Newf("%s is inside %s, and would be read as part of that data; choose a path outside it", path, folder)
	}
	return nil
}

// dataFolder returns the data set whose folder holds path, or "".
func (g Guard) dataFolder(path string) string {
	for _, source := range g.Data {
		folder, err := os.Stat(source)
		if _, isName := datasets.Known(source); isName || err != nil || !folder.IsDir() {
			continue
		}
		for dir, _ := filepath.Abs(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if info, _ := os.Stat(dir); os.SameFile(info, folder) {
				return source
			}
		}
	}
	return ""
}
