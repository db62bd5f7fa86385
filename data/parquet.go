package data

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/advgap/advgap/data/internal/hfparquet"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/progress"
)

var _ = register(format{
	name:   "parquet",
	member: regexp.MustCompile(`^(train|test|val|valid|validation)(-.*)?\.parquet$`),
	single: regexp.MustCompile(`(?i)\.parquet$`),
	read:   readParquet,
})

func readParquet(ctx context.Context, in *input) (*Set, error) {
	train, test := in.matching(`^train`), in.matching(`^test`)
	if len(test) == 0 {
		test = in.matching(`^val`)
	}
	if in.unsplit {
		train, test = nil, in.files
	}
	set, gathered := &Set{}, pictureSet{Options: in.options}
	for split, shards := range [][]file{train, test} {
		if err := checkShards(shards); err != nil {
			return nil, err
		}
		for _, f := range shards {
			if err := f.parse(func(content []byte) error { return addRows(ctx, set, &gathered, split, f.name, content) }); err != nil {
				return nil, err
			}
		}
	}
	set.Train, set.Test = gathered.finish(ctx)
	return set, nil
}

var shardName = regexp.MustCompile(`-\d+-of-(\d+)`)

func checkShards(shards []file) error {
	for _, f := range shards {
		if match := shardName.FindStringSubmatch(f.name); match != nil {
			if want, _ := strconv.Atoi(match[1]); want != len(shards) {
				return fault.Newf("%s is one of %d shards, but its split has %d files; keep exactly those shards", f.path, want, len(shards))
			}
		}
	}
	return nil
}

func addRows(ctx context.Context, set *Set, gathered *pictureSet, split int, name string, content []byte) error {
	table, err := hfparquet.Open(content)
	if err != nil {
		return err
	}
	if gathered.first != "" && !slices.Equal(set.Classes, table.Classes) {
		return errors.New("its classes differ from the other files'; keep each data set in a folder of its own")
	}
	set.Classes = table.Classes
	labels, err := toLabels(table.Labels, set.Classes)
	if err != nil {
		return err
	}
	bar := progress.Start(ctx, "reading "+name, int64(len(labels)))
	defer bar.Finish()
	return table.Images(func(row int, content []byte) error {
		if err := gathered.add(split, fmt.Sprintf("row %d of %s", row, name), content, labels[row], len(labels)-row); err != nil {
			return fmt.Errorf("row %d: %w", row, err)
		}
		bar.Add(1)
		return ctx.Err()
	})
}
