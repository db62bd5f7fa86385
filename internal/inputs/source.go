package inputs

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
)

// A Part is one of a data set's splits, or a seeded share of one.
type Part string

// The parts.
const (
	TrainPart      Part = "train"
	TestPart       Part = "test"
	WholePart      Part = "whole"      // all of train, in an order whose first n keep the classes' proportions
	SubstitutePart Part = "substitute" // half of train
	TargetPart     Part = "target"     // the other half
	ValidationPart Part = "validation" // 30% of test
	ReportPart     Part = "report"     // the other 70%
	HoldoutPart    Part = "holdout"    // a tenth of train, to stop early outside a study
	FitPart        Part = "fit"        // the other nine tenths
)

var shares = map[Part]struct {
	of    Part
	cut   float64
	first bool
}{
	WholePart:      {TrainPart, 1, true},
	SubstitutePart: {TrainPart, 0.5, true}, TargetPart: {TrainPart, 0.5, false},
	ValidationPart: {TestPart, 0.3, true}, ReportPart: {TestPart, 0.3, false},
	HoldoutPart: {TrainPart, 0.1, true}, FitPart: {TrainPart, 0.1, false},
}

// Split returns the split that a part is, or is a share of.
func (p Part) Split() Part { return cmp.Or(shares[p].of, p) }

// A Source names some images of a data set, or the examples that a job made of them.
type Source struct {
	DataRef
	Pool     int    `json:"pool,omitempty"` // take only so many images of the split, before sharing it
	Part     Part   `json:"part"`
	Seed     int    `json:"seed,omitempty"`
	Limit    int    `json:"limit,omitempty"`
	Examples string `json:"examples,omitempty"` // the job that made them
	Clean    bool   `json:"clean,omitempty"`    // their clean images are meant

	// Shuffled takes the part and the limit from a random order that ignores the labels, as a bound needs. Cut then
	// keeps that share of the images, or with Rest the others.
	Shuffled bool    `json:"shuffled,omitempty"`
	Cut      float64 `json:"cut,omitempty"`
	Rest     bool    `json:"rest,omitempty"`

	SampledPool bool `json:"sampled_pool,omitempty"` // the pool is a sample of a split that is grouped by class, and not its first images

	// Before the limit, Within keeps the images that a model was trained on, and Without those that none of some models has seen.
	Within  string    `json:"within,omitempty"`
	Without modelList `json:"without,omitempty"`
	Seen    bool      `json:"seen,omitempty"` // a model was trained on all these test images, or on some that its record does not list
}

// ExamplesOf names the adversarial examples that a job made of the images.
func (src Source) ExamplesOf(job string) Source {
	src.Examples = job
	return src
}

// Split returns the images of a part's split, or nil if the data lacks it.
func (d *Dataset) Split(p Part) *data.Images {
	return map[Part]*data.Images{TrainPart: d.Train, TestPart: d.Test}[p.Split()]
}

// Positions returns the split that a source draws on, and its images' places there. It ignores Within and Without.
func (d *Dataset) Positions(src Source) (split *data.Images, positions []int, err error) {
	of, split := src.Part.Split(), d.Split(src.Part)
	if split == nil {
		return nil, nil, fault.Newf("%s has no %s split; advgap data describe shows those that it has", d.Path, of)
	}
	share, shared := shares[src.Part]
	positions = number.First(number.Spread(split.Len(), split.Len()), src.Pool)
	if src.SampledPool || !shared && !src.Shuffled && src.Pool == 0 && 0 < src.Limit && src.Limit < split.Len() {
		positions = number.First(split.SampleOrder(), src.Pool)
	}
	pooled := len(positions)
	if src.Shuffled {
		if positions = number.At(positions, rand.New(rand.NewPCG(uint64(src.Seed), 1)).Perm(pooled)); shared {
			positions = cut(positions, share.cut, !share.first)
		}
	} else if shared {
		own, rest := (&data.Images{Labels: number.At(split.Labels, positions)}).Split(share.cut, src.Seed)
		if !share.first {
			own = rest
		}
		positions = number.At(positions, own)
	}
	if len(positions) == 0 {
		return nil, nil, fault.Newf("%s: %d %s images are too few to leave any for the %s part; use more images", d.Path, pooled, of, src.Part)
	}
	if positions = number.First(positions, src.Limit); src.Cut == 0 {
		return split, positions, nil
	}
	if own := cut(positions, src.Cut, src.Rest); len(own) > 0 && len(own) < len(positions) {
		return split, own, nil
	}
	return nil, nil, fault.Newf("%s: %d images are too few to share between the prior and the bound; use more images", d.Path, len(positions))
}

// Pick selects some images, with no copy of the first so many.
func Pick(split *data.Images, positions []int) *data.Images {
	if n := len(positions); n > 0 && positions[n-1] == n-1 && slices.IsSorted(positions) {
		return split.First(n)
	}
	return split.Select(positions)
}

// cut returns a first share of some positions, or the rest.
func cut(positions []int, share float64, rest bool) []int {
	n := int(math.Round(share * float64(len(positions))))
	if rest {
		return positions[n:]
	}
	return positions[:n]
}

// Images opens a source's clean images.
func (o *Opener) Images(ctx context.Context, src Source) (*Dataset, *data.Images, error) {
	d, err := o.Dataset(ctx, src.DataRef)
	if err != nil {
		return nil, nil, err
	}
	split, positions, err := o.positions(ctx, d, src)
	if err != nil {
		return nil, nil, err
	}
	return d, Pick(split, positions), nil
}

// Count returns the number of a source's training images. It does not download a data set whose size is published.
func (o *Opener) Count(ctx context.Context, src Source) (_ int, err error) {
	published, _ := datasets.LookUp(src.Data)
	d := &Dataset{Set: &data.Set{Train: &data.Images{Labels: make([]int, published.Train)}}, Path: src.Data}
	if published.Train == 0 {
		if d, err = o.Dataset(ctx, src.DataRef); err != nil {
			return 0, err
		}
	}
	_, positions, err := d.Positions(src)
	return len(positions), err
}

// sampleNote says that a source's limit takes a sample, where it does so in place of the first images.
func (d *Dataset) sampleNote(src Source) string {
	of, split := src.Part.Split(), d.Split(src.Part)
	if src.SampledPool || of == src.Part && !src.Shuffled && 0 < src.Limit && src.Limit < split.Len() && split.Grouped() {
		return fmt.Sprintf("the %s images of %s are grouped by class, so the limit takes a seeded sample of them", of, d.Path)
	}
	return ""
}
