package data

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/data/internal/layout"
	"github.com/advgap/advgap/data/internal/table"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/internal/progress"
)

var _ = register(format{Format: &layout.Format{Name: "npz", Single: regexp.MustCompile(`(?i)\.npz$`)}, read: readNPZ, depends: npzDependencies})

var _ = register(format{
	Format: &layout.Format{Name: "npy", Member: regexp.MustCompile(`(?i)^(([xy]|images?|labels?|splits?)|[xy]_(train|test)|(train|test)_(images|labels))\.npy$`), Loose: true},
	read:   readNPY,
})

// arrayNames are those of images and their labels: of the two splits, and then of a set that names none.
var arrayNames = struct{ train, test, unsplit [][2]string }{
	train:   [][2]string{{"x_train", "y_train"}, {"train_images", "train_labels"}},
	test:    [][2]string{{"x_test", "y_test"}, {"test_images", "test_labels"}},
	unsplit: [][2]string{{"x_adv", "y"}, {"x", "y"}, {"image", "label"}, {"images", "labels"}},
}

// A storedArray is an array and the file that holds it.
type storedArray struct {
	*npz.Stored
	file layout.File
}

func (a storedArray) blame(err error) error {
	if err == nil {
		return nil
	}
	return a.file.Blame(fmt.Errorf("%s: %w", a.Name, err))
}

// arrays holds a set's arrays by their names in lower case, since X_train is as common as x_train.
type arrays map[string]storedArray

func openNPZ(f layout.File) (arrays, error) {
	all := arrays{}
	return all, f.Scan(func(r *io.SectionReader) error {
		stored, err := npz.Open(r)
		for _, name := range slices.Sorted(maps.Keys(stored)) {
			all[strings.ToLower(name)] = storedArray{stored[name], f}
		}
		return err
	})
}

func (all arrays) addNPY(name string, f layout.File) error {
	return f.Scan(func(r *io.SectionReader) error {
		stored, err := npz.OpenNPY(name, r)
		all[strings.ToLower(name)] = storedArray{stored, f}
		return err
	})
}

func readNPZ(ctx context.Context, in *input) (*Set, error) {
	all, err := openNPZ(in.Files[0])
	if err != nil {
		return nil, err
	}
	return all.read(ctx, in, in.Files[0].Path)
}

func npzDependencies(in *input) (dependencies, error) {
	all, err := openNPZ(in.Files[0])
	for name, array := range all {
		if table.MayHoldSplits(name) && len(array.Shape) == 1 {
			return dependencies{in.Files, "a column of splits\n"}, err
		}
	}
	return dependencies{files: in.Files}, err
}

func readNPY(ctx context.Context, in *input) (*Set, error) {
	all := arrays{}
	for _, f := range in.Files {
		if err := all.addNPY(withoutEnding(f.Name), f); err != nil {
			return nil, err
		}
	}
	return all.read(ctx, in, in.Path)
}

func (all arrays) read(ctx context.Context, in *input, source string) (set *Set, err error) {
	set = &Set{}
	if set.Train, err = all.split(arrayNames.train, source); err != nil {
		return nil, err
	}
	set.Test, err = all.split(arrayNames.test, source)
	if in.Unsplit = err == nil && set.Train == nil && set.Test == nil; in.Unsplit {
		if _, ok := all["x_adv"]; ok {
			progress.Printf(ctx, "%s: reading the adversarial images, x_adv; an attack on them adds to the one that made them", source)
			if in.options.Resize == 0 && in.options.Resizing == (Resizing{}) { // They were made after the model's preprocessing.
				in.options.Preprocessing = Preprocessing{}
			}
		}
		if set.Test, err = all.split(arrayNames.unsplit, source); set.Test != nil && err == nil {
			err = all.applySplits(ctx, in, set, source)
		}
	}
	im := cmp.Or(set.Train, set.Test)
	if err != nil {
		return nil, err
	} else if names := slices.Sorted(maps.Keys(all)); im == nil {
		return nil, fault.Newf("%s: it needs x_train and y_train, x_test and y_test, x and y, or image and label, and has %.40q", source, names[:min(len(names), 10)])
	}
	if !im.HasFloats() && brightest(im) == 1 {
		return nil, fault.Newf("%s: whole numbers run from 0 to 255, so these images of 0 and 1 would be nearly black; "+
			"save them as floats, in which 1 is white", source)
	}
	return set, nil
}

// applySplits divides a set's one split as an array with a split for each image says, if there is one.
func (all arrays) applySplits(ctx context.Context, in *input, set *Set, source string) error {
	var columns []table.Column
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if a := all[name]; table.MayHoldSplits(name) && slices.Equal(a.Shape, []int{set.Test.Len()}) {
			words, err := a.Words()
			if err == nil && words == nil {
				err = errors.New("it may hold each image's split, but as Python objects; convert it with astype(str)")
			}
			if err != nil {
				return a.blame(err)
			}
			columns = append(columns, table.Column{Name: a.Name, Cells: words})
		}
	}
	splits, err := table.Splits(columns, func(row int) string { return fmt.Sprint("image ", row) })
	if splits == nil {
		return fault.In(source, err)
	}
	var parts [2]*Images
	for i, positions := range chooseRows(ctx, source, splits, func(int) bool { return true }) {
		if positions != nil {
			parts[i] = set.Test.Select(positions)
		}
	}
	set.Train, set.Test, in.Unsplit = parts[0], parts[1], false
	return nil
}

// brightest is the greatest of the images' bytes, or any value above 1 that comes before it.
func brightest(im *Images) (value uint8) {
	for i := 0; i < im.Len() && value <= 1; i++ {
		if pixels, _, err := im.image(i, false); err == nil { // A fault shows if the image is used.
			value = max(value, slices.Max(pixels))
		}
	}
	return value
}

// split reads the first of some pairs that is there, or returns nil.
func (all arrays) split(pairs [][2]string, source string) (*Images, error) {
	var half error
	for _, pair := range pairs {
		x, hasX := all[pair[0]]
		y, hasY := all[pair[1]]
		if hasX && hasY {
			return labelledArray(x, y)
		} else if hasX != hasY && (half == nil || hasX) && pair[0] != "x_adv" {
			half = fault.Newf("%s: it has only one of %s and %s; save both", source, pair[0], pair[1])
		}
	}
	return nil, half
}

func labelledArray(x, y storedArray) (*Images, error) {
	im, err := arrayImages(x)
	if err != nil {
		return nil, x.blame(err)
	}
	if len(y.Shape) > 0 && y.Shape[0] != x.Shape[0] {
		return nil, y.file.Blame(fmt.Errorf("%s has %d labels for the %d images of %s", y.Name, y.Shape[0], x.Shape[0], x.Name))
	}
	labels, err := y.All()
	if err != nil {
		return nil, y.file.Blame(err)
	}
	if im.Labels, err = arrayLabels(labels); err == nil && im.Len() != x.Shape[0] {
		err = fmt.Errorf("the shape %v is not one label for each image", y.Shape)
	}
	return im, y.blame(err)
}
