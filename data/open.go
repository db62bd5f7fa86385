package data

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/advgap/advgap/data/internal/layout"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/progress"
)

// Options says how to read a data set.
type Options struct {
	// Resize brings every image to Resize×Resize, as torchvision's Resize does
	// with a PIL image. 0 keeps the size.
	Resize int
	Resizing
	// Preprocessing is what the model asks for. Resize replaces its sizes, and Resizing's fields its own.
	Preprocessing Preprocessing
	// Channels is the number that the model takes, or 0 if there is none yet.
	// Grey image files are given that many, whichever way they are stored.
	Channels int
	// Training asks for a training split. Where the files do not say which split
	// they are, a fifth of each class is then the test split; otherwise all are.
	Training bool
	Labels
	// Stream leaves the images in their files, to be decoded batch by batch, so that a set may be larger than memory.
	// Their Pixels and Floats may then be nil, and a damaged image shows only when it is read.
	Stream bool
	// Unlabelled lets in a folder of images with no labels, as a test split whose labels are all 0.
	Unlabelled bool
}

// Open reads a data set. source is the path of a folder, a .tar.gz or a file, or
// a name: cifar10, cifar100, svhn, mnist and fashion-mnist are downloaded if need
// be, and fashion-mnist-sample is built in.
func Open(ctx context.Context, source string, opts Options) (*Set, error) {
	in := &input{}
	var err error
	if opts.Preprocessing, err = opts.preprocessing(); err != nil {
		return nil, err
	}
	e, known := datasets.LookUp(source)
	if known {
		if _, err := os.Stat(source); err == nil {
			progress.Printf(ctx, "%s means the data set of that name; for the path here, write ./%[1]s", source)
		}
		in.Input, err = locateNamed(ctx, e)
	} else {
		in.Input, err = layout.Locate(ctx, source)
	}
	if err != nil {
		return nil, err
	}
	in.options = opts
	set, err := in.format().read(ctx, in)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	set.Name = cmp.Or(e.Name, set.Name, layout.BaseName(source))
	warnings, err := cacheWarnings(e)
	if set.Warnings = append(set.Warnings, warnings...); err != nil {
		return nil, err
	}
	if err := set.finish(in); err != nil {
		return nil, fault.In(source, err)
	}
	if warning := in.firstLabelWarning(set); warning != "" {
		set.Warnings = append(set.Warnings, source+": "+warning)
	}
	if err := in.options.renumber(set, source); err != nil {
		return nil, err
	}
	set.Unsplit = in.Unsplit
	if all := set.Test; in.Unsplit && opts.Training {
		test, train := all.HoldOut()
		if len(test) == 0 {
			return nil, fault.Newf("%s: %d images are too few to train and test on", source, all.Len())
		}
		set.Train, set.Test = all.Select(train), all.Select(test)
	}
	if !opts.Stream {
		err = set.load(ctx)
	}
	if err != nil {
		return nil, err
	}
	return set, nil
}

func (s *Set) load(ctx context.Context) (err error) {
	if s.Train, err = s.Train.Load(ctx); err == nil {
		s.Test, err = s.Test.Load(ctx)
	}
	return err
}

// finish preprocesses the splits that a format has read, and checks that they make a set.
func (s *Set) finish(in *input) (err error) {
	s.Preprocessing = in.options.Preprocessing
	for _, split := range []**Images{&s.Train, &s.Test} {
		switch im := *split; {
		case im == nil:
		case im.Len() == 0 || im.Shape.Size() == 0:
			return fmt.Errorf("a split is empty: it has %d images of %v", im.Len(), im.Shape)
		case !in.preprocessed:
			if *split, err = s.Preprocessing.apply(im); err != nil {
				return err
			}
		}
	}
	labels := s.labels()
	if labels == nil {
		return fmt.Errorf("neither training nor test images found; %s", layout.FormatsHint())
	}
	if s.Train != nil && s.Test != nil && s.Train.Shape != s.Test.Shape {
		advice := resizeAdvice
		if s.Train.Shape.Channels != s.Test.Shape.Channels {
			advice = "save both with the same channels"
		}
		return fmt.Errorf("the training images are %v and the test images %v; %s", s.Train.Shape, s.Test.Shape, advice)
	}
	if in.numbered = s.Classes == nil; !in.numbered {
		return nil
	}
	n := len(labels)
	slices.Sort(labels)
	used := slices.Compact(labels)
	last := used[len(used)-1]
	// Where labels repeat and yet most numbers are unused, the last is a stray and not a class.
	if s.Train != nil && last >= max(10, 2*len(used)) && n >= 2*len(used) {
		return fmt.Errorf("label %d is out of range: only %d different labels occur; number the classes from 0", last, len(used))
	}
	s.Classes = datasets.Numbered(last + 1)
	return nil
}

// toLabels checks that values are labels of the given classes, or of any number if those are unknown.
func toLabels[T uint8 | int64 | float32 | float64](values []T, classes []string) ([]int, error) {
	limit := cmp.Or(len(classes), maxClasses)
	labels := make([]int, len(values))
	for i, v := range values {
		labels[i] = int(v)
		if T(labels[i]) != v || labels[i] < 0 || labels[i] >= limit {
			return nil, fmt.Errorf("image %d has label %v, out of range; labels are whole numbers from 0 to %d", i, v, limit-1)
		}
	}
	return labels, nil
}

// The limits that docs/formats.md states.
const (
	maxImages  = 100_000_000 // of an array
	maxSide    = 1024        // of an image in a Set
	maxPixels  = 64_000_000  // of one before it is resized
	maxClasses = 100_000
)
