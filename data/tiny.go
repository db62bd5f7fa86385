package data

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/advgap/advgap/data/internal/layout"
)

var _ = register(format{Format: layout.TinyImageNet, read: readTiny})

func readTiny(ctx context.Context, in *input) (*Set, error) {
	first, last := slices.IndexFunc(in.Files, func(f layout.File) bool { return strings.HasPrefix(f.Name, "val/") }), len(in.Files)-1
	train, source := *in, in.Files[last]
	train.Input = new(*in.Input)
	train.Files = in.Files[:first]
	set, lists, err := listFolders(ctx, &train)
	if err != nil {
		return nil, err
	}
	t, err := layout.ReadTable(source)
	if err != nil {
		return nil, err
	}
	entries := entriesOf(source, t)
	if err := findImages(entries, indexPictures(layout.FilesBelow(in.Files[first:last], "val/"))); err != nil {
		return nil, err
	}
	lists[1], err = (&listing{classes: set.Classes}).pictures(entries)
	if err := cmp.Or(err, checkRepeats(entries)); err != nil {
		return nil, err
	}
	return set, in.streamPictures(ctx, set, lists[0], lists[1])
}
