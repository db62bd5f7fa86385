package inputs

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/guard"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/progress"
)

// A DataRef names a data set as it is read.
type DataRef struct {
	Data     string `json:"data"` // a name, or a key of the plan's files
	Resize   int    `json:"resize,omitempty"`
	Channels int    `json:"channels,omitempty"`
	Training bool   `json:"training,omitempty"`
	data.Labels
	data.Resizing
	Preprocessing data.Preprocessing `json:"preprocessing,omitzero"` // that the models bring
	LabelledBy    string             `json:"labelled_by,omitempty"`  // the model whose predictions stand for labels that the data lacks
	Labeller      ModelOptions       `json:"labeller,omitzero"`      // of that model
	TrustLabels   bool               `json:"trust_labels,omitempty"`
	OfExamples    bool               `json:"of_examples,omitempty"` // Data is a file or folder of adversarial examples
}

// A Dataset is an opened data set, whose images are read when they are needed.
type Dataset struct {
	*data.Set
	Examples      *data.Examples // if it is one of adversarial examples; its test split is then their clean images
	Path          string
	modelLabelled bool       // whether a model's predictions stand for its labels
	trusted       bool       // whether the user insists on its labels
	Stats         data.Stats // of the training split, once it is measured
	locate        func(key string) (string, error)
}

// Dataset opens a data set, unless it is open.
func (o *Opener) Dataset(ctx context.Context, ref DataRef) (*Dataset, error) {
	path, err := o.path(ref.Data, dataInput)
	if d := o.datasets[ref]; err != nil || d != nil {
		return d, err
	}
	d := &Dataset{Path: path, modelLabelled: ref.LabelledBy != "", trusted: ref.TrustLabels, locate: o.PluginPath}
	if ref.OfExamples {
		err = d.openExamples(ctx, ref.Channels)
	} else {
		d.Set, err = data.Open(ctx, path, data.Options{
			Resize: ref.Resize, Resizing: ref.Resizing, Preprocessing: ref.Preprocessing,
			Channels: ref.Channels, Training: ref.Training, Labels: ref.Labels, Stream: true, Unlabelled: d.modelLabelled,
		})
	}
	if err = cmp.Or(err, o.sameFiles(ref.Data)); err == nil && d.modelLabelled {
		err = o.label(ctx, d, ModelRef{File: ref.LabelledBy, ModelOptions: ref.Labeller})
	}
	if err != nil {
		return nil, err
	}
	o.datasets[ref] = d
	return d, nil
}

func (d *Dataset) openExamples(ctx context.Context, channels int) (err error) {
	if d.Examples, err = data.OpenExamples(ctx, d.Path, channels); err != nil {
		return err
	}
	if d.Set = (&data.Set{Test: cmp.Or(d.Examples.Clean, d.Examples.Attacked)}); d.Examples.Labelled {
		d.Classes = datasets.Numbered(slices.Max(d.Test.Labels) + 1)
	}
	return nil
}

// HoldsExamples reports whether data is known to be adversarial examples: an archive whose x_adv is not its x, or a folder that advgap saved them in.
func HoldsExamples(path string) bool {
	arrays, _ := npz.OpenFile(path)
	clean, attacked := arrays["x"], arrays["x_adv"]
	if attacked == nil {
		return guard.Examples.Wrote(path)
	} else if clean == nil || len(clean.Shape) == 0 || !slices.Equal(clean.Shape, attacked.Shape) {
		return true
	}
	return slices.ContainsFunc(number.Spread(clean.Shape[0], 256), func(i int) bool {
		before, _ := clean.Row(i) // Reading the data reports a failure.
		after, _ := attacked.Row(i)
		return !reflect.DeepEqual(before, after)
	})
}

// Shape is that of the images.
func (d *Dataset) Shape() data.Shape {
	if d.Train != nil {
		return d.Train.Shape
	}
	return d.Test.Shape
}

// Units returns what an attack's sizes are measured by, for a model that normalises by std.
func (d *Dataset) Units(std []float64) attacks.Units {
	units := attacks.Units{MeanNorm: d.Stats.MeanNorm, Std: std, Locate: d.locate}
	if d.Train != nil || !IsNumbered(d.Classes) { // or else a model may have many more
		units.Classes = len(d.Classes)
	}
	return units
}

// Measure finds the statistics of the whole training split, or of a sample of one as large as ImageNet's.
func (d *Dataset) Measure(ctx context.Context) (err error) {
	const mostValues, sampleValues = 4 << 30, 1 << 30
	images := d.Train
	if images == nil || d.Stats.Mean != nil {
		return nil
	}
	if size := images.Shape.Size(); images.Len()*size > mostValues {
		images = images.Select(number.Spread(images.Len(), sampleValues/size))
		progress.Printf(ctx, "%s: taking the means, the standard deviations and the mean norm from %d evenly spaced training images", d.Path, images.Len())
	}
	stats, err := images.Measure(ctx)
	if err == nil {
		d.Stats = stats
	}
	return err
}

// MeasureFor is [Dataset.Measure] if an attack has a size in percent.
func (d *Dataset) MeasureFor(ctx context.Context, attack attacks.Settings) error {
	if !strings.Contains(canon.JSON(attack), "%") {
		return nil
	}
	return d.Measure(ctx)
}

// TryAttack builds an attack to see that it can be, before there is a model.
func (d *Dataset) TryAttack(ctx context.Context, attack attacks.Settings) (attacks.Attack, error) {
	if err := d.MeasureFor(ctx, attack); err != nil {
		return nil, err
	}
	units := d.Units(nil)
	units.Generator = attacks.Generator{}
	return attack.Build(units)
}

// CheckTargets refuses an attack that aims at the images' target classes, if they have none or the model lacks one.
func (d *Dataset) CheckTargets(images *data.Images, attack attacks.Settings, classes int) error {
	switch {
	case attack.TargetClass != attacks.DataTarget || images == nil:
	case images.Targets == nil:
		return fault.Newf("%s gives no target classes, as a table's column targeted_label does; set `target_class` to a number, random or least-likely", d.Path)
	case slices.Max(images.Targets) >= classes:
		return fault.Newf("%s has the target %d, and the model %d classes", d.Path, slices.Max(images.Targets), classes)
	}
	return nil
}

// CheckSource refuses a source that has no images, and tells the user, once, how its images are chosen.
func (o *Opener) CheckSource(ctx context.Context, src Source) (notes, warnings []string, _ error) {
	d, err := o.Dataset(ctx, src.DataRef)
	if err != nil {
		return nil, nil, err
	}
	if !o.Quiet && d.Preprocessing != (data.Preprocessing{}) {
		notes = []string{fmt.Sprintf("%s: images are %v", d.Path, d.Preprocessing)}
	}
	if _, _, err := d.Positions(src); err != nil {
		return nil, nil, err
	}
	return lists.AddNew(notes, d.sampleNote(src), d.unsplitNote(src)), d.warnings(src), nil
}
