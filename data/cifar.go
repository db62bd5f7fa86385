package data

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/internal/sniff"
)

var cifarShape = Shape{3, 32, 32}

var _ = register(format{
	name:   "cifar10-binary",
	member: regexp.MustCompile(`^(data_batch_\d\.bin|test_batch\.bin|batches\.meta\.txt)$`),
	read:   cifar{"cifar10", binaryBatch(1), textClasses}.read,
})

var _ = register(format{
	name:   "cifar100-binary",
	member: regexp.MustCompile(`^(train\.bin|test\.bin|fine_label_names\.txt)$`),
	read:   cifar{"cifar100", binaryBatch(2), textClasses}.read,
})

// cifar reads one of CIFAR's layouts: batches of images, and perhaps a list of classes.
type cifar struct {
	name    string
	batch   func(content []byte) (pixels []uint8, labels []int64, err error)
	classes func(content []byte) ([]string, error)
}

func (c cifar) read(ctx context.Context, in *input) (set *Set, err error) {
	official, _ := datasets.LookUp(c.name)
	set = &Set{Classes: slices.Clone(official.Classes)}
	for _, f := range in.matching(`meta|names`) {
		if err := f.parse(func(content []byte) error {
			set.Classes, err = c.classes(content)
			return err
		}); err != nil {
			return nil, err
		}
	}
	if slices.Equal(set.Classes, official.Classes) {
		set.Name = c.name
	}
	batches := in.matching(`^(data_batch|train)`)
	if n := len(batches); n > 0 && n < 5 && c.name == "cifar10" {
		progress.Printf(ctx, "%s has %d of CIFAR-10's five training batches", in.path, n)
	}
	if set.Train, err = c.split(batches, set.Classes); err != nil {
		return nil, err
	}
	set.Test, err = c.split(in.matching(`^test`), set.Classes)
	return set, err
}

func (c cifar) split(batches []file, classes []string) (*Images, error) {
	if len(batches) == 0 {
		return nil, nil
	}
	pixels, labels := make([][]uint8, len(batches)), make([][]int, len(batches))
	for i, f := range batches {
		if err := f.parse(func(content []byte) (err error) {
			var stored []int64
			if pixels[i], stored, err = c.batch(content); err == nil {
				labels[i], err = toLabels(stored, classes)
			}
			return err
		}); err != nil {
			return nil, err
		}
	}
	return &Images{Shape: cifarShape, Pixels: slices.Concat(pixels...), Labels: slices.Concat(labels...)}, nil
}

// binaryBatch reads records that begin with some bytes of labels, the finest last.
func binaryBatch(labelBytes int) func([]byte) ([]uint8, []int64, error) {
	return func(content []byte) (pixels []uint8, labels []int64, err error) {
		size := labelBytes + cifarShape.Size()
		if len(content) == 0 || len(content)%size != 0 {
			return nil, nil, fmt.Errorf("cut short: %d bytes are not a whole number of %d-byte records; download it again", len(content), size)
		}
		pixels = make([]uint8, 0, len(content))
		for record := range slices.Chunk(content, size) {
			labels = append(labels, int64(record[labelBytes-1]))
			pixels = append(pixels, record[labelBytes:]...)
		}
		return pixels, labels, nil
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
