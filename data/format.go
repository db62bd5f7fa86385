package data

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/advgap/advgap/data/internal/layout"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
)

// A Format is a way to store a data set in files. [Open] finds it in folders and archives, by the files' names.
type Format struct {
	Name    string
	Version int // part of the [Fingerprint] of such data; raise it when the same files give other images

	Members *regexp.Regexp // the names of files that make up a set together, in one folder; may be nil
	Single  *regexp.Regexp // the names of files that are a set each, and are read as its test split; may be nil

	// Read returns the splits in some files' contents, which it gets by name. Classes may be left nil.
	Read func(files map[string][]byte) (*Set, error)
}

// A format is a way to store a data set, with its reader.
type format struct {
	*layout.Format
	version int
	upright bool // whether its images are rotated as their EXIF tags say
	read    func(ctx context.Context, in *input) (*Set, error)

	// depends finds what a set is read from, where that is more than the input's files. It may be nil.
	depends func(in *input) (dependencies, error)
}

// An input is a data set's files, as they are being read.
type input struct {
	*layout.Input
	options Options // with its Preprocessing resolved

	preprocessed bool // whether the format has seen to that
	numbered     bool // whether the files name no classes
	origin       labelOrigin
}

func (in *input) format() format { return formats[in.Format] }

var formats = map[*layout.Format]format{}

func init() { formats[layout.LoosePictures] = format{read: readLoose} } // Unregistered, as no user names it.

func register(f format) *layout.Format {
	layout.Formats.Add(f.Name, f.Format)
	formats[f.Format] = f
	return f.Format
}

// RegisterFormat adds a data format. Call it as the program starts; it panics if the name is taken.
func RegisterFormat(f Format) {
	register(format{Format: &layout.Format{Name: f.Name, Member: f.Members, Single: f.Single, Foreign: true}, version: f.Version, read: func(_ context.Context, in *input) (*Set, error) {
		contents := map[string][]byte{}
		for _, file := range in.Files {
			if err := file.Parse(func(content []byte) error { contents[file.Name] = content; return nil }); err != nil {
				return nil, err
			}
		}
		set, err := f.Read(contents)
		if err == nil {
			err = set.check(in)
		}
		return set, fault.In(in.Files[0].Path, err)
	}})
}

// check finds the mistakes that a registered format could make.
func (s *Set) check(in *input) error {
	if s == nil || len(s.splits()) == 0 {
		return errors.New("its format read no images")
	}
	in.Unsplit = in.Unsplit && s.Train == nil
	for _, im := range s.splits() {
		if im.stream == nil && len(im.Pixels)+len(im.Floats) != im.Len()*im.Shape.Size() || im.Pixels != nil && im.Floats != nil {
			return fmt.Errorf("its format read %d values for %d images of %v", len(im.Pixels)+len(im.Floats), im.Len(), im.Shape)
		}
		if slices.ContainsFunc(im.Floats, func(v float32) bool { return !(v >= 0 && v <= 1) }) {
			return errors.New("its format read pixels outside [0,1]")
		}
		if _, err := toLabels(number.Convert[int64](im.Labels), s.Classes); err != nil {
			return err
		}
	}
	return nil
}
