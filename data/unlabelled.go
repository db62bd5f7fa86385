package data

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/advgap/advgap/data/internal/layout"
	"github.com/advgap/advgap/data/internal/picture"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/progress"
)

// ErrUnlabelled marks a folder of images that has no labels, which [Options.Unlabelled] lets in.
var ErrUnlabelled = errors.New("its images have no labels; put them in a folder for each class, or beside a labels.csv")

// readLoose reads a folder of pictures with no labels.
func readLoose(ctx context.Context, in *input) (*Set, error) {
	if !in.options.Unlabelled {
		return nil, fault.In(in.Path, ErrUnlabelled)
	}
	like := Images{Labels: make([]int, len(in.Files))}
	for _, f := range in.Files {
		like.Names = append(like.Names, f.Name)
	}
	set := &Set{Warnings: in.Skipped()}
	return set, in.streamPictures(ctx, set, nil, listPictures(in.Files, like))
}

// Examples are adversarial images that any program made.
type Examples struct {
	Attacked *Images // whose Names are their paths in a folder
	Clean    *Images // nil unless the file holds them too
	Labelled bool    // whether the file holds the labels; if not, they are all 0
}

// exampleNames are those of the arrays in a file of examples, the likeliest first.
var exampleNames = struct{ attacked, clean, labels []string }{
	attacked: strings.Fields("x_adv xadv adv adv_x adv_images images_adv adversarial examples"),
	clean:    strings.Fields("x clean x_clean images image"),
	labels:   strings.Fields("y labels label"),
}

// OpenExamples streams the examples in a folder, an .npz or an .npy file, as they are. Grey files get so many channels.
func OpenExamples(ctx context.Context, path string, channels int) (*Examples, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fault.In(path, err)
	} else if !info.IsDir() {
		return openArrayExamples(layout.DiskFile("", path))
	}
	files, err := layout.ListFolder(ctx, path)
	if err != nil {
		return nil, err
	}
	in := &input{Input: layout.LooseInput(path, files)}
	if in.options = (Options{Channels: channels, Unlabelled: true}); len(in.Files) == 0 {
		return nil, fault.Newf("%s holds no %s file", path, picture.Kinds)
	}
	set, err := readLoose(ctx, in)
	if err != nil {
		return nil, err
	}
	for _, warning := range set.Warnings {
		progress.Printf(ctx, "%s", warning)
	}
	return &Examples{Attacked: set.Test}, nil
}

func openArrayExamples(f layout.File) (_ *Examples, err error) {
	all := arrays{}
	if strings.HasSuffix(strings.ToLower(f.Path), ".npy") {
		err = all.addNPY("examples", f)
	} else {
		all, err = openNPZ(f)
	}
	if err != nil {
		return nil, err
	}
	first := func(names []string) string {
		i := slices.IndexFunc(names, func(name string) bool { return all[name].Stored != nil })
		return slices.Concat([]string{""}, names)[i+1]
	}
	pictures := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return len(all[name].Shape) < 3 })
	attacked, clean, labels := first(exampleNames.attacked), first(exampleNames.clean), first(exampleNames.labels)
	if len(pictures) == 1 {
		attacked, clean = pictures[0], ""
	} else if attacked == "" {
		return nil, f.Blame(fmt.Errorf("none of its arrays of images, %.40q, is known to hold the examples; save them as x_adv", pictures))
	}
	read := func(name string) (*Images, error) {
		if labels != "" {
			return labelledArray(all[name], all[labels])
		}
		im, err := arrayImages(all[name])
		if err == nil {
			im.Labels = make([]int, all[name].Shape[0])
		}
		return im, all[name].blame(err)
	}
	e := &Examples{Labelled: labels != ""}
	if e.Attacked, err = read(attacked); err == nil && clean != "" {
		e.Clean, err = read(clean)
	}
	return e, err
}
