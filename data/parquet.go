package data

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"sync"

	"github.com/advgap/advgap/data/internal/hfparquet"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/spool"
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
	set, lists := &Set{}, [2]*pictureList{}
	for split, shards := range [][]file{train, test} {
		if err := checkShards(shards); err != nil {
			return nil, err
		}
		rows := &parquetRows{}
		lists[split] = &pictureList{file: rows.file}
		for i, f := range shards {
			first := i == 0 && (split == 0 || len(train) == 0)
			if err := f.scan(func(r *io.SectionReader) error { return rows.add(set, lists[split], f, r, first) }); err != nil {
				return nil, err
			}
		}
	}
	return set, in.streamPictures(ctx, set, lists[0], lists[1])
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

// parquetRows finds the images of a split. Rows cannot be read singly, so each
// group of them is copied to a temporary file when one is first wanted.
type parquetRows struct {
	starts []int // of the groups
	groups []func() ([]file, error)

	mu     sync.Mutex
	copies spool.File
}

// add appends a shard's rows to list.
func (p *parquetRows) add(set *Set, list *pictureList, shard file, r *io.SectionReader, first bool) error {
	table, err := hfparquet.Open(r)
	if err != nil {
		return err
	}
	if !first && !slices.Equal(set.Classes, table.Classes) {
		return errors.New("its classes differ from the other files'; keep each data set in a folder of its own")
	}
	set.Classes = table.Classes
	labels, err := toLabels(table.Labels, set.Classes)
	for group, start := range table.Starts {
		p.starts = append(p.starts, list.Len()+start)
		p.groups = append(p.groups, sync.OnceValues(func() (files []file, err error) {
			p.mu.Lock()
			defer p.mu.Unlock()
			err = table.Images(group, func(row int, content []byte) error {
				copied, err := p.copies.Add(bytes.NewReader(content))
				files = append(files, file{path: fmt.Sprintf("%s: row %d", shard.path, row), content: copied})
				return err
			})
			return files, shard.blame(err)
		}))
	}
	list.Labels = append(list.Labels, labels...)
	return err
}

func (p *parquetRows) file(position int) (file, error) {
	group := sort.SearchInts(p.starts, position+1) - 1
	files, err := p.groups[group]()
	if err != nil {
		return file{}, err
	}
	return files[position-p.starts[group]], nil
}
