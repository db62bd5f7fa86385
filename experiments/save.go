package experiments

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
	"github.com/advgap/advgap/experiments/internal/pngdir"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/guard"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/internal/number"
)

func isArchive(path string) bool { return strings.EqualFold(filepath.Ext(path), ".npz") }

const classLayout, flatLayout = "classes", "transferattack"

// layout is that of a saved folder. Images that lay in one folder stay in one.
func (v *evaluator) layout() (string, error) {
	usual := classLayout
	if v.images.Names != nil && !strings.Contains(v.images.Names[0], "/") {
		usual = flatLayout
	}
	return names.Find("layout", cmp.Or(v.Layout, usual), []string{classLayout, flatLayout})
}

// checkSave finds, before the attack, what would keep its examples from being saved.
func (v *evaluator) checkSave() error {
	info, err := os.Stat(v.Save)
	ending := strings.TrimPrefix(filepath.Ext(v.Save), ".")
	switch _, unknown := v.layout(); {
	case unknown != nil:
		return unknown
	case v.Layout != "" && isArchive(v.Save):
		return fault.Newf("`layout` is that of a folder of PNG files, and %s is an archive", v.Save)
	case v.Save == "":
		return nil
	}
	g := guardOf([]string{v.Data}, append(v.sources(), v.Targets...)...)
	switch g.Overwrite = &v.Overwrite; {
	case isArchive(v.Save):
		return g.CheckOutput(v.Save, guard.Examples, guard.Images)
	case (err != nil || !info.IsDir()) && ending != "" && unicode.IsLetter(rune(ending[0])):
		return fault.Newf("%s: examples are saved to an .npz file, or as PNG files in a folder; end a folder's name with /", v.Save)
	}
	return cmp.Or(g.CheckOutsideData(v.Save), pngdir.Check(v.Save, v.images.Shape), atomicfile.Check(filepath.Join(v.Save, "0")))
}

func (v *evaluator) saveArrays(ctx context.Context, examples *data.Images, own outcomes, targets []outcomes) error {
	arrays := own.arrays("")
	if own.attacked != nil && own.attacked.Targets != nil {
		arrays = append(arrays, intArray("y_target", own.attacked.Targets))
	}
	for i, target := range targets {
		arrays = append(arrays, target.arrays(fmt.Sprintf("target%d_", i))...)
	}
	return writeExamples(ctx, v.Save, asFloats(v.images), asFloats(examples), arrays...)
}

func (s outcomes) arrays(prefix string) (arrays []npz.Array) {
	for i, out := range []*eval.Outcome{s.clean, cmp.Or(s.attacked, s.clean)} {
		suffix := []string{"", "_adv"}[i]
		arrays = append(arrays, intArray(prefix+"pred"+suffix, out.Predictions),
			npz.Array{Name: prefix + "margin" + suffix, Shape: []int{len(out.Margins)}, Values: number.Convert[float32](out.Margins)})
	}
	return arrays
}

// savePNGs rounds the examples within their budget, if they have one, measures them again, and writes them.
func (v *evaluator) savePNGs(ctx context.Context, examples *data.Images, eps *float64, aims []int) (*Rounded, error) {
	var ball *attacks.Ball
	if eps != nil {
		ball = &attacks.Ball{Norm: v.Attack.Norm, Eps: *eps}
	}
	var levels recording
	for batch, err := range pngdir.Round(v.images, examples, ball).Batches(imagesAtOnce) {
		if err = cmp.Or(ctx.Err(), err); err == nil {
			err = levels.add(batch)
		}
		if err != nil {
			return nil, err
		}
	}
	rounded := levels.images(examples)
	own, err := v.show(ctx, v.sources(), rounded)
	if err != nil {
		return nil, err
	}
	targets, err := v.showTargets(ctx, rounded)
	if err != nil {
		return nil, err
	}
	out := &Rounded{own.attacked.Correct(), own.attacked.Accuracy(), scoreTargets(v.Targets, targets, v.members(), aims)}
	if layout, _ := v.layout(); layout == flatLayout {
		return out, pngdir.WriteFlat(ctx, v.Save, rounded, aims)
	}
	return out, pngdir.Write(ctx, v.Save, rounded, v.data.Classes)
}
