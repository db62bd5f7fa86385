package experiments

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/names"
)

// UseData points the study at other data. Each choice is NAME=PATH, for the
// study's data set of that name, or a name or path that replaces its only one.
func (s *Study) UseData(ctx context.Context, choices ...string) error {
	s.Data = slices.Clone(s.Data)
	var listed []string
	for _, set := range s.Data {
		listed = append(listed, set.Resolved().Name)
	}
	for _, choice := range choices {
		name, path, named := strings.Cut(choice, "=")
		if _, err := os.Stat(choice); named && err != nil {
			name, err := names.Find("data set", name, listed)
			if err != nil {
				return fault.In("`data` "+choice, err)
			}
			set := &s.Data[slices.Index(listed, name)]
			set.Name, set.Path = name, inputs.Absolute(inputs.ExpandHome(path))
			continue
		}
		if len(s.Data) != 1 || len(choices) != 1 {
			return fault.Newf("`data` %s: say which data set it replaces, as NAME=PATH; the study has %s", choice, strings.Join(listed, ", "))
		}
		set := &s.Data[0]
		if set.Name, set.Path = choice, ""; set.Resolved().Path != "" {
			// The report must name what the files are, not what they replace.
			opened, err := data.Open(ctx, choice, data.Options{Resize: set.Resize, Resizing: set.Resizing, Training: true, Stream: true})
			if err != nil {
				return err
			}
			set.Name, set.Path = opened.Name, inputs.Absolute(choice)
		}
	}
	return nil
}

// Source is the name or the path from which a resolved data set is read.
func (d Dataset) Source() string { return cmp.Or(d.Path, d.Name) }
