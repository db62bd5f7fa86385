package data

import (
	"bytes"
	"cmp"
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
	"github.com/advgap/advgap/data/internal/layout"
	"github.com/advgap/advgap/data/internal/picture"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/spool"
)

var _ = register(format{
	Format:  &layout.Format{Name: "parquet", Member: regexp.MustCompile(`^(train|test|val|valid|validation)(-.*)?\.parquet$`), Single: regexp.MustCompile(`(?i)\.parquet$`)},
	version: 1,
	upright: true, // as in Hugging Face's datasets
	read:    readParquet,
	// Its images may be of any kind.
	depends: func(in *input) (dependencies, error) { return dependencies{in.Files, picture.Decoders()}, nil },
})

func readParquet(ctx context.Context, in *input) (*Set, error) {
	all := &parquetRows{}
	shards := map[string][]layout.File{"": in.Files}
	if !in.Unsplit {
		shards = map[string][]layout.File{"train": in.Matching(`^train`), "test": in.Matching(`^test`), "val": in.Matching(`^val`)}
	}
	for _, split := range []string{"", "train", "test", "val"} {
		if split == "val" && all.hasLabelledTest() {
			break
		} else if err := checkShards(shards[split]); err != nil {
			return nil, err
		}
		for _, f := range shards[split] {
			severalSplits := len(shards[split]) < len(in.Files)
			if err := f.Scan(func(r *io.SectionReader) error { return all.add(f, r, split, severalSplits) }); err != nil {
				return nil, err
			}
		}
	}
	set := &Set{Classes: all.classes}
	if len(all.labels) > 0 && !slices.ContainsFunc(all.labels, func(label int) bool { return label != hfparquet.NoLabel }) {
		if !in.options.Unlabelled {
			return nil, fault.In(in.Files[0].Path, ErrUnlabelled)
		}
		set.Classes, in.Unsplit = nil, false
		return set, in.streamPictures(ctx, set, nil, &pictureList{Images{Labels: make([]int, len(all.labels))}, all.file})
	}
	in.Unsplit = slices.Contains(all.splits, "")
	var lists [2]*pictureList
	for i, positions := range chooseRows(ctx, in.Path, all.splits, all.isLabelled) {
		if bad := slices.IndexFunc(positions, func(row int) bool { return !all.isLabelled(row) }); bad >= 0 {
			f, err := all.file(positions[bad])
			return nil, cmp.Or(err, f.Blame(errors.New("it has no label, or the label -1, and other rows have theirs; label it, or remove it")))
		}
		lists[i] = &pictureList{Images{Labels: rows(all.labels, 1, positions)}, func(j int) (layout.File, error) { return all.file(positions[j]) }}
	}
	return set, in.streamPictures(ctx, set, lists[0], lists[1])
}

var shardName = regexp.MustCompile(`-\d+-of-(\d+)`)

func checkShards(shards []layout.File) error {
	for _, f := range shards {
		if match := shardName.FindStringSubmatch(f.Name); match != nil {
			if want, _ := strconv.Atoi(match[1]); want != len(shards) {
				return fault.Newf("%s is one of %d shards, but its split has %d files; keep exactly those shards", f.Path, want, len(shards))
			}
		}
	}
	return nil
}

// parquetRows holds the rows of a set's shards. Rows cannot be read singly, so the
// images of each group of them are copied to a temporary file when one is first wanted.
type parquetRows struct {
	classes []string
	labels  []int
	splits  []string

	starts []int // of the groups
	groups []func() ([]layout.File, error)

	mu     sync.Mutex
	copies spool.File
}

func (p *parquetRows) isLabelled(row int) bool { return p.labels[row] != hfparquet.NoLabel }

func (p *parquetRows) hasLabelledTest() bool {
	for row, split := range p.splits {
		if split == "test" && p.isLabelled(row) {
			return true
		}
	}
	return false
}

// add appends the rows of a shard, whose name gives a split or "".
func (p *parquetRows) add(shard layout.File, r *io.SectionReader, split string, severalSplits bool) error {
	t, err := hfparquet.Open(r)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(t.Labels, func(label int64) bool { return label != hfparquet.NoLabel }) {
		if slices.ContainsFunc(p.labels, func(label int) bool { return label != hfparquet.NoLabel }) && !slices.Equal(p.classes, t.Classes) {
			return errors.New("its classes differ from the other files'; keep each data set in a folder of its own")
		}
		p.classes = t.Classes
	}
	for group, start := range t.Starts {
		p.starts = append(p.starts, len(p.labels)+start)
		p.groups = append(p.groups, sync.OnceValues(func() (files []layout.File, err error) {
			p.mu.Lock()
			defer p.mu.Unlock()
			err = t.Images(group, func(row int, content []byte) error {
				copied, err := p.copies.Add(bytes.NewReader(content))
				files = append(files, layout.File{Path: fmt.Sprintf("%s: row %d", shard.Path, row), Content: copied})
				return err
			})
			return files, shard.Blame(err)
		}))
	}
	limit := int64(cmp.Or(len(t.Classes), maxClasses))
	for row, label := range t.Labels {
		if label < hfparquet.NoLabel || label >= limit {
			return fmt.Errorf("image %d has label %d, out of range; labels are whole numbers from 0 to %d", row, label, limit-1)
		}
		cell := ""
		if t.Splits != nil {
			cell = t.Splits[row]
		}
		own, err := rowSplit(split, cell, severalSplits)
		if err != nil {
			return fmt.Errorf("row %d: %w", row, err)
		}
		p.labels, p.splits = append(p.labels, int(label)), append(p.splits, own)
	}
	return nil
}

func (p *parquetRows) file(position int) (layout.File, error) {
	group := sort.SearchInts(p.starts, position+1) - 1
	files, err := p.groups[group]()
	if err != nil {
		return layout.File{}, err
	}
	return files[position-p.starts[group]], nil
}
