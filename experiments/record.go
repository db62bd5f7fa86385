package experiments

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/experiments/internal/imageset"
	"github.com/advgap/advgap/internal/progress"
)

// A trainingRecord names every image that a model's weights depend on, over all of its trainings.
type trainingRecord []seenImages

// seenImages are those of one training.
type seenImages struct {
	Preprocessing data.Preprocessing `json:"preprocessing,omitzero"` // that they got before they were hashed
	Trained       imageset.Set       `json:"trained_hashes"`
	Validated     imageset.Set       `json:"validated_hashes,omitempty"` // those that chose its epoch
}

func (s seenImages) trained(hash imageset.Hash) bool { return s.Trained.Has(hash) }
func (s seenImages) seen(hash imageset.Hash) bool {
	return s.Trained.Has(hash) || s.Validated.Has(hash)
}

// A modelList is the keys of some outside models, in a form that can be compared.
type modelList string

func listOf(keys []string) modelList { return modelList(strings.Join(keys, "\x00")) }

func (l modelList) keys() []string {
	return strings.FieldsFunc(string(l), func(r rune) bool { return r == 0 })
}

// recordOf joins the records of some outside models.
func (w *worker) recordOf(keys ...string) (all trainingRecord, _ error) {
	for _, key := range keys {
		made, err := w.provenance(modelRef{File: key})
		if err != nil {
			return nil, err
		}
		all = append(all, made.Seen...)
	}
	return all, nil
}

// lookUp reports, for the images at some positions of a source's split, whether any training in the record has each.
func (w *worker) lookUp(ctx context.Context, record trainingRecord, has func(seenImages, imageset.Hash) bool, src source, positions []int) ([]bool, error) {
	found, hashes := make([]bool, len(positions)), map[*data.Images][]imageset.Hash{}
	for _, training := range record {
		for _, split := range w.views(ctx, src, training.Preprocessing) {
			if hashes[split] == nil {
				var err error
				if hashes[split], err = imageset.Hashes(ctx, pick(split, positions)); err != nil {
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
func (w *worker) views(ctx context.Context, src source, trained data.Preprocessing) []*data.Images {
	d := w.datasets[src.dataRef]
	_, split := d.split(src.Part)
	if d.Preprocessing == trained {
		return []*data.Images{split}
	}
	src.Resize, src.Resizing, src.Preprocessing = 0, data.Resizing{}, trained
	other, err := w.dataset(progress.To(ctx, io.Discard), src.dataRef)
	if err != nil { // Then training cannot have read them so.
		return []*data.Images{split}
	}
	_, asTrained := other.split(src.Part)
	return []*data.Images{split, asTrained}
}

// seen reports, for each of a source's images, whether the record has it.
func (w *worker) seen(ctx context.Context, record trainingRecord, src source) ([]bool, error) {
	d, err := w.dataset(ctx, src.dataRef)
	if err != nil {
		return nil, err
	}
	_, positions, err := w.positions(ctx, d, src)
	if err != nil {
		return nil, err
	}
	return w.lookUp(ctx, record, seenImages.seen, src, positions)
}

// positions is [dataset.positions] with the source's Within and Without, which may leave no image.
func (w *worker) positions(ctx context.Context, d *dataset, src source) (*data.Images, []int, error) {
	if src.Within == "" && src.Without == "" {
		return d.positions(src)
	}
	record, err := w.recordOf(src.Without.keys()...)
	has, wanted := seenImages.seen, false
	if src.Within != "" {
		record, err = w.recordOf(src.Within)
		has, wanted = seenImages.trained, true
	}
	whole := src
	whole.Limit = 0
	split, all, unfit := d.positions(whole)
	if err := cmp.Or(err, unfit); err != nil {
		return nil, nil, err
	}
	if src.Limit > 0 {
		all = at(all, (&data.Images{Labels: at(split.Labels, all)}).SampleOrder())
	}
	bar := progress.Start(ctx, "looking for training images", int64(len(all)))
	defer bar.Finish()
	var kept []int
	for chunk := range slices.Chunk(all, 512) { // A limit may be reached long before the end.
		found, err := w.lookUp(ctx, record, has, src, chunk)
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
	return split, first(kept, src.Limit), nil
}
