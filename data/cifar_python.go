package data

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/advgap/advgap/data/internal/layout"
	"github.com/advgap/advgap/internal/pickle"
)

var _ = register(format{
	Format: &layout.Format{Name: "cifar10-python", Member: regexp.MustCompile(`^(data_batch_\d|test_batch|batches\.meta)$`)},
	read:   cifar{"cifar10", pickledBatch("labels"), pickledClasses("label_names")}.read,
})

var _ = register(format{
	Format: &layout.Format{Name: "cifar100-python", Member: regexp.MustCompile(`^(train|test|meta)$`)},
	read:   cifar{"cifar100", pickledBatch("fine_labels"), pickledClasses("fine_label_names")}.read,
})

// pickledValues returns what a pickled dictionary has under keys, as text or as bytes.
func pickledValues(content []byte, keys ...string) ([]any, error) {
	value, _, err := pickle.Load(content, nil)
	if err != nil {
		return nil, fmt.Errorf("%w; download it again", err)
	}
	values := make([]any, len(keys))
	const maxEntries = 100
	if dict, ok := value.(*pickle.Object); ok && len(dict.Entries) <= maxEntries {
		for _, entry := range dict.Entries {
			key, _ := pickle.Bytes(entry.Key)
			if i := slices.Index(keys, string(key)); i >= 0 {
				values[i] = entry.Value
			}
		}
	}
	if i := slices.Index(values, nil); i >= 0 {
		return nil, fmt.Errorf("not one of CIFAR's pickles: it has no %q", keys[i])
	}
	return values, nil
}

func pickledBatch(labelKey string) func(layout.File, []string) (*Images, error) {
	return func(f layout.File, classes []string) (*Images, error) {
		im := &Images{Shape: cifarShape}
		return im, f.Parse(func(content []byte) error {
			values, err := pickledValues(content, "data", labelKey)
			if err != nil {
				return err
			}
			var labels []int64
			for _, item := range pickle.Items(values[1]) {
				if label, ok := item.(int); ok {
					labels = append(labels, int64(label))
				}
			}
			if labels == nil || len(labels) != len(pickle.Items(values[1])) {
				return fmt.Errorf("%s is not a list of Python integers; convert it with tolist", labelKey)
			}
			if im.Pixels = arrayBytes(values[0], len(labels), cifarShape.Size()); im.Pixels == nil {
				return fmt.Errorf("data is not a C-ordered uint8 array of %d×%d, a row for each label", len(labels), cifarShape.Size())
			}
			im.Labels, err = toLabels(labels, classes)
			return err
		})
	}
}

// arrayBytes returns the values of a pickled NumPy array, if it is uint8, row-major and of the given shape.
func arrayBytes(value any, rows, columns int) []uint8 {
	array, ok := value.(*pickle.Object)
	if !ok {
		return nil
	}
	var shape, dtype, raw any
	if state := pickle.Items(array.State); len(state) == 5 && state[3] == false { // version, shape, type, is Fortran, values
		shape, dtype, raw = state[1], state[2], state[4]
	} else if args := array.Args; len(args) == 4 && args[3] == "C" { // _frombuffer, at protocol 5
		raw, dtype, shape = args[0], args[1], args[2]
	}
	kind, _ := dtype.(*pickle.Object)
	values, _ := pickle.Bytes(raw)
	if kind == nil || len(kind.Args) == 0 || kind.Args[0] != "u1" ||
		!slices.Equal(pickle.Items(shape), []any{rows, columns}) || len(values) != rows*columns {
		return nil
	}
	return values
}

func pickledClasses(key string) func([]byte) ([]string, error) {
	return func(content []byte) (classes []string, err error) {
		values, err := pickledValues(content, key)
		if err != nil {
			return nil, err
		}
		const longest = 1000
		for _, item := range pickle.Items(values[0]) {
			name, ok := pickle.Bytes(item)
			if !ok || len(name) > longest || len(classes) == maxClasses {
				return nil, errors.New(key + " is not a list of names")
			}
			classes = append(classes, string(name))
		}
		return classes, nil
	}
}
