package inputs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
)

// Fits checks that a network takes the data's images and gives its classes.
func (d *Dataset) Fits(a models.Architecture) error {
	return cmp.Or(d.fitsShape(a.InputShape()), d.fitsClasses(a.Classes()))
}

func (d *Dataset) fitsShape(takes data.Shape) error {
	has := d.Shape()
	if takes == has {
		return nil
	}
	advice := "check that this is the model's data"
	if takes.Channels == has.Channels && takes.Height == takes.Width {
		advice = fmt.Sprintf("resize them to %d, with `resize` or a study's data.resize", takes.Height)
	}
	return fault.Newf("the model takes %v images, but those of %s are %v; %s", takes, d.Path, has, advice)
}

func (d *Dataset) fitsClasses(classes int) error {
	// A few saved test images need not reach the last class, and a training set may lack its last few.
	if n := len(d.Classes); n == classes || n < classes && IsNumbered(d.Classes) && (d.Train == nil || 2*n > classes) {
		return nil
	}
	advice := ""
	if offset := classes - len(d.Classes); offset == 1 || offset == -1 {
		advice = fmt.Sprintf(", or `label_offset` %d if only one of the two has a class 0 before the others", offset)
	}
	return fault.Newf("the model has %d classes, but %s has %d; give data with the model's classes, in its order (a class folder may be empty)%s",
		classes, d.Path, len(d.Classes), advice)
}

// hasFirstOf reports whether the data's classes are, by name, the first of a model's.
func (d *Dataset) hasFirstOf(classes []string) bool {
	return len(d.Classes) < len(classes) && slices.EqualFunc(d.Classes, classes[:len(d.Classes)], SameName)
}

// SameName reports whether two names of a class differ only in their case and punctuation.
func SameName(a, b string) bool { return names.Fold(a) == names.Fold(b) }

// IsNumbered reports whether classes have only their numbers for names.
func IsNumbered(classes []string) bool {
	for i, name := range classes {
		if number, err := strconv.Atoi(name); err != nil || number != i {
			return false
		}
	}
	return true
}

// compareClasses refuses the model's own classes in another order, and warns of other classes.
func (o *Opener) compareClasses(ctx context.Context, m Model, d *Dataset) error {
	if IsNumbered(m.Classes) || IsNumbered(d.Classes) {
		return nil
	}
	reason := ""
	for i, name := range m.Classes[:min(len(m.Classes), len(d.Classes))] {
		same := func(other string) bool { return SameName(other, name) }
		if same(d.Classes[i]) {
			continue
		}
		if place := slices.IndexFunc(d.Classes, same); place >= 0 {
			return fault.Newf("the model's class %d is %q, but in %s that is class %d; put the classes in the same order", i, name, d.Path, place)
		}
		reason = cmp.Or(reason, fmt.Sprintf("its class %d is %q, but that of %s is %q", i, name, d.Path, d.Classes[i]))
	}
	o.WarnOfInput(ctx, m.Path, reason)
	return nil
}

// CheckInput refuses data of another size, or of more classes, than an outside model's description allows.
func (o *Opener) CheckInput(ref ModelRef, d *Dataset) error {
	path := o.Files.Locate(ref.File)
	description, err := o.Describe(ref)
	if description.AnySize {
		description, err = checkpoint.Options{Output: ref.Output, Input: d.Shape()}.Describe(path)
	}
	switch a := description.Architecture; {
	case err != nil, description.Access < checkpoint.Graph:
		return err
	case len(d.Classes) > a.Classes():
		return fault.In(path, d.Fits(a))
	default:
		return fault.In(path, d.fitsShape(a.InputShape()))
	}
}
