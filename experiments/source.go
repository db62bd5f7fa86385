package experiments

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/progress"
)

// A part is one of a data set's splits, or a seeded share of one.
type part string

const (
	trainPart      part = "train"
	testPart       part = "test"
	wholePart      part = "whole"      // all of train, in an order whose first n keep the classes' proportions
	substitutePart part = "substitute" // half of train
	targetPart     part = "target"     // the other half
	validationPart part = "validation" // 30% of test
	reportPart     part = "report"     // the other 70%
	holdoutPart    part = "holdout"    // a tenth of train, to stop early outside a study
	fitPart        part = "fit"        // the other nine tenths
)

var shares = map[part]struct {
	of    part
	cut   float64
	first bool
}{
	wholePart:      {trainPart, 1, true},
	substitutePart: {trainPart, 0.5, true}, targetPart: {trainPart, 0.5, false},
	validationPart: {testPart, 0.3, true}, reportPart: {testPart, 0.3, false},
	holdoutPart: {trainPart, 0.1, true}, fitPart: {trainPart, 0.1, false},
}

// A dataRef names a data set as it is read.
type dataRef struct {
	Data     string `json:"data"` // a name, or a key of the plan's files
	Resize   int    `json:"resize,omitempty"`
	Channels int    `json:"channels,omitempty"`
	Training bool   `json:"training,omitempty"`
	data.Labels
	data.Resizing
	Preprocessing data.Preprocessing `json:"preprocessing,omitzero"` // that the models bring
	LabelledBy    string             `json:"labelled_by,omitempty"`  // the model whose predictions stand for labels that the data lacks
	Labeller      Reading            `json:"labeller,omitzero"`      // of that model
	TrustLabels   bool               `json:"trust_labels,omitempty"`
}

func (ref dataRef) options() data.Options {
	return data.Options{
		Resize: ref.Resize, Resizing: ref.Resizing, Preprocessing: ref.Preprocessing,
		Channels: ref.Channels, Training: ref.Training, Labels: ref.Labels, Stream: true, Unlabelled: ref.LabelledBy != "",
	}
}

// A source names some images of a data set, or the examples that a job made of them.
type source struct {
	dataRef
	Pool     int    `json:"pool,omitempty"` // take only so many images of the split, before sharing it
	Part     part   `json:"part"`
	Seed     int    `json:"seed,omitempty"`
	Limit    int    `json:"limit,omitempty"`
	Examples string `json:"examples,omitempty"`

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

// attackedBy names the examples that an evaluation job made of the images.
func (src source) attackedBy(job string) source {
	src.Examples = job
	return src
}

// A dataset is an opened data set, whose images are read when they are needed.
type dataset struct {
	*data.Set
	path          string
	modelLabelled bool       // whether a model's predictions stand for its labels
	trusted       bool       // whether the user insists on its labels
	stats         data.Stats // of the training split, once it is measured
}

// measure finds the statistics of the whole training split, or of a sample of one as large as ImageNet's.
func (d *dataset) measure(ctx context.Context) (err error) {
	const mostValues, sampleValues = 4 << 30, 1 << 30
	images := d.Train
	if images == nil || d.stats.Mean != nil {
		return nil
	}
	if size := images.Shape.Size(); images.Len()*size > mostValues {
		images = images.Select(number.Spread(images.Len(), sampleValues/size))
		progress.Printf(ctx, "%s: taking the means, the deviations and the mean norm from %d evenly spaced training images", d.path, images.Len())
	}
	stats, err := images.Measure(ctx)
	if err == nil {
		d.stats = stats
	}
	return err
}

// measureFor measures the training split only if the attack has a size that is a percentage of its norm.
func (d *dataset) measureFor(ctx context.Context, attack attacks.Settings) error {
	if !strings.Contains(canonical(attack), "%") {
		return nil
	}
	return d.measure(ctx)
}

// tryAttack builds an attack to see that it can be, before there is a model.
func (d *dataset) tryAttack(ctx context.Context, attack attacks.Settings) (attacks.Attack, error) {
	if err := d.measureFor(ctx, attack); err != nil {
		return nil, err
	}
	units := d.units(nil)
	units.Generator = attacks.Generator{}
	return attack.Build(units)
}

// checkTargets refuses an attack that aims at the images' target classes, if they have none or the model lacks one.
func (d *dataset) checkTargets(images *data.Images, attack attacks.Settings, classes int) error {
	switch {
	case attack.TargetClass != attacks.DataTarget || images == nil:
	case images.Targets == nil:
		return fault.Newf("%s gives no target classes, as a table's column targeted_label does; set `target_class` to a number, random or least-likely", d.path)
	case slices.Max(images.Targets) >= classes:
		return fault.Newf("%s has the target %d, and the model %d classes", d.path, slices.Max(images.Targets), classes)
	}
	return nil
}

func (d *dataset) shape() data.Shape {
	if d.Train != nil {
		return d.Train.Shape
	}
	return d.Test.Shape
}

func (d *dataset) units(std []float64) attacks.Units {
	units := attacks.Units{MeanNorm: d.stats.MeanNorm, Std: std}
	if d.Train != nil || !isNumbered(d.Classes) { // or else a model may have many more
		units.Classes = len(d.Classes)
	}
	return units
}

func (w *worker) dataset(ctx context.Context, ref dataRef) (*dataset, error) {
	path, err := w.path(ref.Data, dataInput)
	if d := w.datasets[ref]; err != nil || d != nil {
		return d, err
	}
	set, err := data.Open(ctx, path, ref.options())
	if err := cmp.Or(err, w.sameFiles(ref.Data)); err != nil {
		return nil, err
	}
	d := &dataset{Set: set, path: path, modelLabelled: ref.LabelledBy != "", trusted: ref.TrustLabels}
	if ref.LabelledBy != "" {
		if err := w.label(ctx, d, modelRef{File: ref.LabelledBy, Reading: ref.Labeller}); err != nil {
			return nil, err
		}
	}
	w.datasets[ref] = d
	return d, nil
}

// split returns the split that a part is, or is a share of. Its images are nil if the data lacks it.
func (d *dataset) split(p part) (part, *data.Images) {
	of := cmp.Or(shares[p].of, p)
	return of, map[part]*data.Images{trainPart: d.Train, testPart: d.Test}[of]
}

// positions returns the split that a source draws on, and its images' places there. It leaves Within and Without to [worker.images].
func (d *dataset) positions(src source) (split *data.Images, positions []int, err error) {
	of, split := d.split(src.Part)
	if split == nil {
		return nil, nil, fault.Newf("%s has no %s split; advgap data describe shows those that it has", d.path, of)
	}
	share, shared := shares[src.Part]
	positions = first(number.Spread(split.Len(), split.Len()), src.Pool)
	if src.SampledPool || !shared && !src.Shuffled && src.Pool == 0 && 0 < src.Limit && src.Limit < split.Len() {
		positions = first(split.SampleOrder(), src.Pool)
	}
	pooled := len(positions)
	if src.Shuffled {
		if positions = at(positions, rand.New(rand.NewPCG(uint64(src.Seed), 1)).Perm(pooled)); shared {
			positions = cut(positions, share.cut, !share.first)
		}
	} else if shared {
		own, rest := (&data.Images{Labels: at(split.Labels, positions)}).Split(share.cut, src.Seed)
		if !share.first {
			own = rest
		}
		positions = at(positions, own)
	}
	if len(positions) == 0 {
		return nil, nil, fault.Newf("%s: %d %s images are too few to leave any for the %s part; use more images", d.path, pooled, of, src.Part)
	}
	if positions = first(positions, src.Limit); src.Cut == 0 {
		return split, positions, nil
	}
	if own := cut(positions, src.Cut, src.Rest); len(own) > 0 && len(own) < len(positions) {
		return split, own, nil
	}
	return nil, nil, fault.Newf("%s: %d images are too few to share between the prior and the bound; use more images", d.path, len(positions))
}

// first returns the first n positions, or all of them if n is 0.
func first(positions []int, n int) []int {
	return positions[:min(cmp.Or(n, len(positions)), len(positions))]
}

func at(values, places []int) (picked []int) {
	for _, i := range places {
		picked = append(picked, values[i])
	}
	return picked
}

// pick selects some images, with no copy of the first so many.
func pick(split *data.Images, positions []int) *data.Images {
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

func (w *worker) images(ctx context.Context, src source) (*dataset, *data.Images, error) {
	d, err := w.dataset(ctx, src.dataRef)
	if err != nil {
		return nil, nil, err
	}
	if src.Examples != "" {
		_, attacked, err := readExamples(filepath.Join(w.store.Dir(src.Examples), examplesFile))
		if err != nil {
			return nil, nil, err
		}
		return d, attacked, nil
	}
	split, positions, err := w.positions(ctx, d, src)
	if err != nil {
		return nil, nil, err
	}
	return d, pick(split, positions), nil
}

// sampleNote says that a source's limit takes a sample, where it does so in place of the first images.
func (d *dataset) sampleNote(src source) string {
	of, split := d.split(src.Part)
	if src.SampledPool || of == src.Part && !src.Shuffled && 0 < src.Limit && src.Limit < split.Len() && split.Grouped() {
		return fmt.Sprintf("the %s images of %s are grouped by class, so the limit takes a seeded sample of them", of, d.path)
	}
	return ""
}
