package data

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"

	"github.com/advgap/advgap/data/internal/layout"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/internal/sniff"
)

var cifarShape = Shape{3, 32, 32}

var _ = register(format{
	Format: &layout.Format{Name: "cifar10-binary", Member: regexp.MustCompile(`^(data_batch_\d\.bin|test_batch\.bin|batches\.meta\.txt)$`)},
	read:   cifar{"cifar10", binaryBatch(1), textClasses}.read,
})

var _ = register(format{
	Format: &layout.Format{Name: "cifar100-binary", Member: regexp.MustCompile(`^(train\.bin|test\.bin|fine_label_names\.txt)$`)},
	read:   cifar{"cifar100", binaryBatch(2), textClasses}.read,
})

// cifar reads one of CIFAR's layouts: batches of images, and perhaps a list of classes.
type cifar struct {
	name    string
	batch   func(f layout.File, classes []string) (*Images, error)
	classes func(content []byte) ([]string, error)
}

func (c cifar) read(ctx context.Context, in *input) (set *Set, err error) {
	official, _ := datasets.LookUp(c.name)
	set = &Set{Classes: slices.Clone(official.Classes)}
	for _, f := range in.Matching(`meta|names`) {
		if err := f.Parse(func(content []byte) error {
			set.Classes, err = c.classes(content)
			return err
		}); err != nil {
			return nil, err
		}
	}
	if slices.Equal(set.Classes, official.Classes) {
		set.Name = c.name
	}
	batches := in.Matching(`^(data_batch|train)`)
	if n := len(batches); n > 0 && n < 5 && c.name == "cifar10" {
		progress.Printf(ctx, "%s has %d of CIFAR-10's five training batches", in.Path, n)
	}
	if set.Train, err = c.split(batches, set.Classes); err != nil {
		return nil, err
	}
	set.Test, err = c.split(in.Matching(`^test`), set.Classes)
	return set, err
}

func (c cifar) split(batches []layout.File, classes []string) (*Images, error) {
	if len(batches) == 0 {
		return nil, nil
	}
	all, parts, starts := &Images{Shape: cifarShape}, make([]*Images, len(batches)), make([]int, len(batches))
	for i, f := range batches {
		var err error
		if parts[i], err = c.batch(f, classes); err != nil {
			return nil, err
		}
		starts[i], all.Labels = all.Len(), append(all.Labels, parts[i].Labels...)
	}
	return Stream(all, false, func(position int) ([]uint8, []float32, error) {
		i := sort.SearchInts(starts, position+1) - 1
		return parts[i].image(position-starts[i], false)
	}), nil
}

// binaryBatch reads records that begin with some bytes of labels, the finest last.
func binaryBatch(labelBytes int) func(layout.File, []string) (*Images, error) {
	size := int64(labelBytes + cifarShape.Size())
	return func(f layout.File, classes []string) (im *Images, err error) {
		err = f.Scan(func(r *io.SectionReader) (err error) {
			if r.Size() == 0 || r.Size()%size != 0 {
				return fmt.Errorf("cut short: %d bytes are not a whole number of %d-byte records; download it again", r.Size(), size)
			} else if r.Size()/size > maxImages {
				return fmt.Errorf("%d images are past the limit of %d", r.Size()/size, maxImages)
			}
			labels := make([]uint8, r.Size()/size)
			for i := range labels {
				if _, err := r.ReadAt(labels[i:i+1], int64(i)*size+int64(labelBytes-1)); err != nil {
					return err
				}
			}
			im = Stream(&Images{Shape: cifarShape}, false, func(i int) ([]uint8, []float32, error) {
				pixels := make([]uint8, cifarShape.Size())
				_, err := r.ReadAt(pixels, int64(i)*size+int64(labelBytes))
				return pixels, nil, f.Blame(err)
			})
			im.Labels, err = toLabels(labels, classes)
			return err
		})
		return im, err
	}
}

func textClasses(content []byte) ([]string, error) {
	if err := sniff.Check(content); err != nil {
		return nil, err
	}
	var classes []string
	for line := range strings.Lines(strings.TrimPrefix(string(content), "\ufeff")) {
		if line = strings.TrimSpace(line); line != "" {
			classes = append(classes, line)
		}
	}
	return classes, nil
}
