package examples

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/examples/internal/pngdir"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/guard"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/internal/number"
)

// A Destination is where a user wants examples saved.
type Destination struct {
	// Path is an .npz file for the images, examples, predictions and margins, or a new folder for PNG files.
	Path string
	// Layout is that of a folder: "classes", or "transferattack". "" is the second where the images lie in one folder.
	Layout string
	// Overwrite lets Path replace a file that advgap did not save examples in. An input is never replaced.
	Overwrite bool
}

// IsArchive reports whether the destination is an .npz file.
func (to Destination) IsArchive() bool { return strings.EqualFold(filepath.Ext(to.Path), ".npz") }

const classLayout, flatLayout = "classes", "transferattack"

// layout is that of a saved folder. Images that lay in one folder stay in one.
func (to Destination) layout(images *data.Images) (string, error) {
	usual := classLayout
	if images.Names != nil && !strings.Contains(images.Names[0], "/") {
		usual = flatLayout
	}
	return names.Find("layout", cmp.Or(to.Layout, usual), []string{classLayout, flatLayout})
}

// Check finds, before the attack, what would keep the examples of some images from being saved.
func (to Destination) Check(images *data.Images, g guard.Guard) error {
	info, err := os.Stat(to.Path)
	ending := strings.TrimPrefix(filepath.Ext(to.Path), ".")
	switch _, unknown := to.layout(images); {
	case unknown != nil:
		return unknown
	case to.Layout != "" && to.IsArchive():
		return fault.Newf("`layout` is that of a folder of PNG files, and %s is an archive", to.Path)
	case to.Path == "":
		return nil
	}
	switch g.Overwrite = &to.Overwrite; {
	case to.IsArchive():
		return g.CheckOutput(to.Path, guard.Examples, guard.Images)
	case (err != nil || !info.IsDir()) && ending != "" && unicode.IsLetter(rune(ending[0])):
		return fault.Newf("%s: examples are saved to an .npz file, or as PNG files in a folder; end a folder's name with /", to.Path)
	}
	return cmp.Or(g.CheckOutsideData(to.Path), pngdir.Check(to.Path, images.Shape), atomicfile.Check(filepath.Join(to.Path, "0")))
}

// SaveArchive writes a set with what some models predicted: for each, on the clean images and on the examples.
// The attacked model comes first, and the targets follow.
func (to Destination) SaveArchive(ctx context.Context, set Set, outcomes [][2]*eval.Outcome) error {
	var arrays []npz.Array
	for i, model := range outcomes {
		prefix := ""
		if i > 0 {
			prefix = fmt.Sprintf("target%d_", i-1)
		}
		for j, suffix := range []string{"", "_adv"} {
			out := model[j]
			margins := npz.Array{Name: prefix + "margin" + suffix, Shape: []int{len(out.Margins)}, Values: number.Convert[float32](out.Margins)}
			if arrays = append(arrays, intArray(prefix+"pred"+suffix, out.Predictions), margins); out.Targets != nil {
				arrays = append(arrays, intArray("y_target", out.Targets))
			}
		}
	}
	return Set{asFloats(set.Clean), asFloats(set.Attacked)}.write(ctx, to.Path, arrays...)
}

// SaveFolder writes the examples of [Set.Rounded] as PNG files. targetClasses are those of a targeted attack.
func (to Destination) SaveFolder(ctx context.Context, rounded Set, classes []string, targetClasses []int) error {
	if layout, _ := to.layout(rounded.Clean); layout == flatLayout { // It has been checked.
		return pngdir.WriteFlat(ctx, to.Path, rounded.Attacked, targetClasses)
	}
	return pngdir.Write(ctx, to.Path, rounded.Attacked, classes)
}

// Rounded returns the set with its examples rounded to 8 bits, within their budget unless that is nil.
func (s Set) Rounded(ctx context.Context, budget *attacks.Ball) (Set, error) {
	var levels Recording
	for batch, err := range pngdir.Round(s.Clean, s.Attacked, budget).Batches(imagesAtOnce) {
		if err = cmp.Or(ctx.Err(), err); err == nil {
			err = levels.Add(batch)
		}
		if err != nil {
			return s, err
		}
	}
	return Set{s.Clean, levels.Images(s.Attacked)}, nil
}
