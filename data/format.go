package data

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/registry"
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

// A format is a registered way to store a data set.
type format struct {
	name    string
	version int
	member  *regexp.Regexp
	single  *regexp.Regexp
	foreign bool // whether another package registered it
	loose   bool // whether its members, like a single file, count only where there is no other set
	upright bool // whether its images are rotated as their EXIF tags say
	read    func(ctx context.Context, in *input) (*Set, error)
	// depends finds what a set is read from, where that is more than the input's files. It may be nil.
	depends func(in *input) (dependencies, error)
}

func (f *format) isMember(name string) bool { return f.member != nil && f.member.MatchString(name) }

// claims reports whether a file of that name is a set of the format, or part of one.
func (f *format) claims(name string) bool {
	return f.isMember(name) || f.single != nil && f.single.MatchString(name)
}

var formats = registry.Registry[*format]{Kind: "data format"}

func register(f format) *format {
	formats.Add(f.name, &f)
	return &f
}

// RegisterFormat adds a data format. Call it as the program starts; it panics if the name is taken.
func RegisterFormat(f Format) {
	register(format{name: f.Name, version: f.Version, member: f.Members, single: f.Single, foreign: true, read: func(_ context.Context, in *input) (*Set, error) {
		contents := map[string][]byte{}
		for _, file := range in.files {
			if err := file.parse(func(content []byte) error { contents[file.name] = content; return nil }); err != nil {
				return nil, err
			}
		}
		set, err := f.Read(contents)
		if err == nil {
			err = set.check(in)
		}
		return set, fault.In(in.files[0].path, err)
	}})
}

// check finds the mistakes that a registered format could make.
func (s *Set) check(in *input) error {
	if s == nil || len(s.splits()) == 0 {
		return errors.New("its format read no images")
	}
	in.unsplit = in.unsplit && s.Train == nil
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

func formatsHint() string {
	return "the formats are " + names.Join(slices.Sorted(slices.Values(formats.Names()))) + ", in a folder or a .tar.gz"
}
