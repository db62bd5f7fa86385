package inputs

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/imageset"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/progress"
)

// A TrainingRecord names every image that a model's weights depend on, over all of its trainings.
type TrainingRecord []SeenImages

// SeenImages are those of one training.
type SeenImages struct {
	Preprocessing data.Preprocessing `json:"preprocessing,omitzero"` // that they got before they were hashed
	Trained       imageset.Set       `json:"trained_hashes"`
	Validated     imageset.Set       `json:"validated_hashes,omitempty"` // those that chose its epoch
}

func (s SeenImages) trained(hash imageset.Hash) bool { return s.Trained.Has(hash) }

func (s SeenImages) seen(hash imageset.Hash) bool {
	return s.Trained.Has(hash) || s.Validated.Has(hash)
}

// A modelList is the keys of some outside models, in a form that can be compared.
type modelList string

func listOf(keys []string) modelList { return modelList(strings.Join(keys, "\x00")) }

func (l modelList) keys() []string {
	return strings.FieldsFunc(string(l), func(r rune) bool { return r == 0 })
}

// recordOf joins the records of some outside models.
func (o *Opener) recordOf(keys ...string) (all TrainingRecord, _ error) {
	for _, key := range keys {
		made, err := o.Provenance(ModelRef{File: key})
		if err != nil {
			return nil, err
		}
		all = append(all, made.Seen...)
	}
	return all, nil
}

// lookUp reports, for the images at some positions of a source's split, whether any training in the record has each.
func (o *Opener) lookUp(ctx context.Context, record TrainingRecord, has func(SeenImages, imageset.Hash) bool, src Source, positions []int) ([]bool, error) {
	found, hashes := make([]bool, len(positions)), map[*data.Images][]imageset.Hash{}
	for _, training := range record {
		for _, split := range o.views(ctx, src, training.Preprocessing) {
			if hashes[split] == nil {
				var err error
				if hashes[split], err = imageset.Hashes(ctx, Pick(split, positions)); err != nil {
					return nil, err
				}
			}
			for i, hash := range hashes[split] {
				found[i] = found[i] || has(training, hash)
			}
		}
	}
	return found, nil
}

// views returns a source's split, which is open, and the same images as a training would have preprocessed them if that differs.
func (o *Opener) views(ctx context.Context, src Source, trained data.Preprocessing) []*data.Images {
	d := o.datasets[src.DataRef]
	split := d.Split(src.Part)
	if d.Preprocessing == trained {
		return []*data.Images{split}
	}
	src.Resize, src.Resizing, src.Preprocessing = 0, data.Resizing{}, trained
	other, err := o.Dataset(progress.To(ctx, io.Discard), src.DataRef)
	if err != nil { // Then training cannot have read them so.
		return []*data.Images{split}
	}
	return []*data.Images{split, other.Split(src.Part)}
}

// Seen reports, for each of a source's images, whether the record has it.
func (o *Opener) Seen(ctx context.Context, record TrainingRecord, src Source) ([]bool, error) {
	d, err := o.Dataset(ctx, src.DataRef)
	if err != nil {
		return nil, err
	}
	_, positions, err := o.positions(ctx, d, src)
	if err != nil {
		return nil, err
	}
	return o.SeenAt(ctx, record, src, positions)
}

// Repeated reports, for each of a source's images, whether it has a copy among them or on the other side of their Cut.
func (o *Opener) Repeated(ctx context.Context, src Source) ([]bool, error) {
	sides := []Source{src}
	if src.Cut > 0 {
		sides = append(sides, src)
		sides[0].Rest = !src.Rest
	}
	var hashes []imageset.Hash // of the last side, which is the source's own
	counts := map[imageset.Hash]int{}
	for _, side := range sides {
		_, images, err := o.Images(ctx, side)
		if err != nil {
			return nil, err
		}
		if hashes, err = imageset.Hashes(ctx, images); err != nil {
			return nil, err
		}
		for _, hash := range hashes {
			counts[hash]++
		}
	}
	return lists.Each(hashes, func(hash imageset.Hash) bool { return counts[hash] > 1 }), nil
}

// SeenAt is [Opener.Seen] for the images at some positions of the source's split, which is open.
func (o *Opener) SeenAt(ctx context.Context, record TrainingRecord, src Source, positions []int) ([]bool, error) {
	return o.lookUp(ctx, record, SeenImages.seen, src, positions)
}

// positions is [Dataset.Positions] with the source's Within and Without, which may leave no image.
func (o *Opener) positions(ctx context.Context, d *Dataset, src Source) (*data.Images, []int, error) {
	if src.Within == "" && src.Without == "" {
		return d.Positions(src)
	}
	record, err := o.recordOf(src.Without.keys()...)
	has, wanted := SeenImages.seen, false
	if src.Within != "" {
		record, err = o.recordOf(src.Within)
		has, wanted = SeenImages.trained, true
	}
	whole := src
	whole.Limit = 0
	split, all, unfit := d.Positions(whole)
	if err := cmp.Or(err, unfit); err != nil {
		return nil, nil, err
	}
	if src.Limit > 0 {
		all = number.At(all, (&data.Images{Labels: number.At(split.Labels, all)}).SampleOrder())
	}
	bar := progress.Start(ctx, "searching for training images", int64(len(all)))
	defer bar.Finish()
	var kept []int
	for chunk := range slices.Chunk(all, 512) { // A limit may be reached long before the end.
		found, err := o.lookUp(ctx, record, has, src, chunk)
		if err != nil {
			return nil, nil, err
		}
		for i, position := range chunk {
			if found[i] == wanted {
				kept = append(kept, position)
			}
		}
		if bar.Add(int64(len(chunk))); src.Limit > 0 && len(kept) >= src.Limit {
			break
		}
	}
	return split, number.First(kept, src.Limit), nil
}
