package data

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/data/internal/idx"
	"github.com/advgap/advgap/data/internal/layout"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/fault"
)

var idxFiles = register(format{
	Format: &layout.Format{Name: "idx", Member: regexp.MustCompile(`^(train|t10k)-(images[-.]idx3|labels[-.]idx1)-ubyte(\.gz)?$`)},
	read:   readIDX,
})

func readIDX(_ context.Context, in *input) (set *Set, err error) {
	set = &Set{}
	// Several sets share these file names, so only the folder can tell them apart.
	folder := layout.ArchiveName.ReplaceAllString(layout.BaseName(in.Path), "")
	if folder == "raw" { // torchvision's MNIST/raw
		folder = layout.BaseName(filepath.Join(in.Path, ".."))
	}
	if e, _ := datasets.LookUp(folder); strings.Contains(e.Name, "mnist") {
		set.Name, set.Classes = e.Name, slices.Clone(e.Classes)
	}
	if set.Train, err = idxSplit(in, "train", set.Classes); err != nil {
		return nil, err
	}
	set.Test, err = idxSplit(in, "t10k", set.Classes)
	return set, err
}

func idxSplit(in *input, prefix string, classes []string) (*Images, error) {
	images, labels := in.Matching(prefix+"-images"), in.Matching(prefix+"-labels")
	switch {
	case len(images)+len(labels) == 0:
		return nil, nil
	case len(images) == 0:
		return nil, fault.Newf("%s has no images; put %s-images-idx3-ubyte.gz beside it", labels[0].Path, prefix)
	case len(labels) == 0:
		return nil, fault.Newf("%s has no labels; put %s-labels-idx1-ubyte.gz beside it", images[0].Path, prefix)
	}
	shape, pixels, err := idxArray(images[0], 3)
	if err != nil {
		return nil, err
	}
	_, stored, err := idxArray(labels[0], 1)
	if err != nil {
		return nil, err
	}
	if len(stored) != shape[0] {
		return nil, fault.Newf("%s has %d labels for the %d images of %s", labels[0].Path, len(stored), shape[0], images[0].Name)
	}
	im := &Images{Shape: Shape{1, shape[1], shape[2]}, Pixels: pixels}
	im.Labels, err = toLabels(stored, classes)
	return im, fault.In(labels[0].Path, err)
}

func idxArray(f layout.File, axes int) (shape []int, values []uint8, err error) {
	err = f.Parse(func(content []byte) error {
		stream, err := layout.Unzipped(bytes.NewReader(content))
		if err == nil {
			content, err = io.ReadAll(io.LimitReader(stream, layout.MaxBytes+1))
		}
		if err != nil {
			return layout.Damaged(err)
		}
		if len(content) > layout.MaxBytes {
			return layout.ErrTooLarge
		}
		if shape, values, err = idx.Read(content); err == nil && len(shape) != axes {
			return fmt.Errorf("the array has %d axes, not %d; are the images and labels swapped?", len(shape), axes)
		}
		return err
	})
	return shape, values, err
}
