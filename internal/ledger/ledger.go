// Package ledger lists the files of a folder's report, so that nobody else's are ever replaced or removed.
package ledger

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/guard"
)

// File is the list's name in its folder.
const File = ".report-files"

// Usual lists the files whose names are known before a study runs.
func Usual() []string {
	names := []string{"results.csv", "report.html"}
	const tables = "transfer chosen-beta early-stop published paired correlation targets error-all attack-gen-err standard-adversarial bounds transfer-bound intervals " +
		"certificates variants ranking measures"
	for table := range strings.FieldsSeq(tables) {
		names = append(names, "tables/"+table+".csv", "tables/"+table+".md", "tables/"+table+".tex")
	}
	return names
}

var (
	listable = regexp.MustCompile(`^((figures|tables)/[a-z0-9-]+\.[a-z]+|results\.csv|report\.html)$`)
	drawn    = regexp.MustCompile(`^figures/(variants|regularisers|perturbations|gap|training|phi|margins|bracket|rate|accuracy|examples)-[a-z0-9-]+\.(pdf|svg|png)$`)
)

// own lists the files of the last report.
func own(dir string) []string {
	list, err := os.ReadFile(filepath.Join(dir, File))
	if _, noPlan := os.Stat(filepath.Join(dir, "plan.json")); err != nil && noPlan == nil { // A copy of a run may lack its hidden files.
		figures, _ := fs.Glob(os.DirFS(dir), "figures/*")
		figures = slices.DeleteFunc(figures, func(name string) bool { return !drawn.MatchString(name) })
		return slices.DeleteFunc(append(Usual(), figures...), func(name string) bool { return strings.Contains(name, "/") && !inEveryFormat(dir, name) })
	}
	return slices.DeleteFunc(strings.Fields(string(list)), func(name string) bool { return !listable.MatchString(name) })
}

// inEveryFormat reports whether a table or a figure is there in three formats, as a report writes each.
func inEveryFormat(dir, name string) bool {
	formats, _ := fs.Glob(os.DirFS(dir), strings.TrimSuffix(name, filepath.Ext(name))+".*")
	return len(formats) >= 3
}

// Check refuses names that files of someone else's have in dir.
func Check(dir string, names []string) error {
	ours := own(dir)
	for _, name := range names {
		if err := (guard.Guard{}).Check(filepath.Join(dir, name), slices.Contains(ours, name)); err != nil {
			return err
		}
	}
	return nil
}

// Replace puts a report's files, by name, in place of the last one's.
func Replace(dir string, files map[string][]byte) error {
	earlier, names := own(dir), slices.Sorted(maps.Keys(files))
	list := func(names []string) error {
		return atomicfile.WriteBytes(filepath.Join(dir, File), []byte(strings.Join(names, "\n")+"\n"))
	}
	if err := Check(dir, names); err != nil {
		return err
	}
	if err := list(slices.Concat(earlier, names)); err != nil { // A kill must leave no file unlisted.
		return err
	}
	for _, name := range earlier {
		if _, kept := files[name]; !kept {
			if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	for _, name := range names {
		if err := atomicfile.WriteBytes(filepath.Join(dir, name), files[name]); err != nil {
			return err
		}
	}
	return list(names)
}
