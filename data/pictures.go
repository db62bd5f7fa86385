package data

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/advgap/advgap/data/internal/layout"
	"github.com/advgap/advgap/data/internal/picture"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/progress"
)

// A pictureList is a split whose images are image files.
type pictureList struct {
	Images // with no shape and no pixels
	file   func(position int) (layout.File, error)
}

// listPictures returns a list of files that are known already.
func listPictures(files []layout.File, like Images) *pictureList {
	if len(files) == 0 {
		return nil
	}
	return &pictureList{like, func(i int) (layout.File, error) { return files[i], nil }}
}

func (list *pictureList) count() int {
	if list == nil {
		return 0
	}
	return list.Len()
}

// A pictureReader decodes files into images of one shape.
type pictureReader struct {
	preprocessing Preprocessing
	shape         Shape
	first         string // the file that set the size
	upright       bool   // whether images are rotated as their EXIF tags say
	noteDeepGrey  func()
}

// streamPictures gives a set the splits that the lists hold; either may be nil. It decodes none but the first image.
func (in *input) streamPictures(ctx context.Context, set *Set, train, test *pictureList) error {
	in.preprocessed = true
	r := pictureReader{preprocessing: in.options.Preprocessing, upright: in.format().upright, noteDeepGrey: sync.OnceFunc(func() {
		progress.Printf(ctx, "16-bit grey images are scaled from 0–65535 here; torchvision's ImageFolder would clip them at 255")
	})}
	lists := slices.DeleteFunc([]*pictureList{train, test}, func(list *pictureList) bool { return list.count() == 0 })
	if err := r.findShape(ctx, lists, in.options.Channels); err != nil {
		return err
	}
	for list, split := range map[*pictureList]**Images{train: &set.Train, test: &set.Test} {
		if slices.Contains(lists, list) {
			list.Shape = r.shape
			*split = Stream(&list.Images, false, func(i int) (pixels []uint8, _ []float32, err error) {
				f, err := list.file(i)
				if err == nil {
					err = f.Parse(func(content []byte) (err error) { pixels, err = r.decode(content); return err })
				}
				return pixels, nil, err
			}).withCache()
		}
	}
	return nil
}

// findShape takes the size from the first file's header. Unless the model
// says how many channels it takes, it reads headers until one is of colour.
func (r *pictureReader) findShape(ctx context.Context, lists []*pictureList, channels int) error {
	for _, list := range lists {
		for i := range list.Len() {
			f, err := list.file(i)
			if err != nil {
				return err
			}
			header, err := r.header(f)
			if r.first == "" {
				if err == nil {
					r.shape, _, err = r.preprocessing.plan(Shape{1, header.Height, header.Width})
				}
				if r.first = f.Path; err != nil {
					return fault.In(f.Path, err)
				}
			}
			switch colour := err == nil && !header.Grey; { // A later file's fault shows if it is used.
			case ctx.Err() != nil:
				return ctx.Err()
			case channels == 1:
				if colour && errors.Is(f.Parse(func(content []byte) error { _, err := r.decode(content); return err }), errColour) {
					r.shape.Channels = 3
				}
				return nil
			case colour || channels == 3:
				r.shape.Channels = 3
				return nil
			}
		}
	}
	return nil
}

func (r *pictureReader) header(f layout.File) (picture.Header, error) {
	if r.upright { // The tag may come last.
		content, err := f.Load()
		if err != nil {
			return picture.Header{}, err
		}
		header, err := picture.UprightHeader(content)
		return header, layout.Explain(content, err)
	}
	content, err := f.Open()
	if err != nil {
		return picture.Header{}, err
	}
	defer content.Close()
	header, err := picture.ReadHeader(content)
	return header, content.Explain(err)
}

var errColour = errors.New("this image is in colour, and the model takes grey ones; convert it")

func (r *pictureReader) decode(content []byte) ([]uint8, error) {
	decode := picture.Decode
	if r.upright {
		decode = picture.DecodeUpright
	}
	p, err := decode(content)
	if err != nil {
		return nil, err
	}
	if p.DeepGrey {
		r.noteDeepGrey()
	}
	shape, plan, err := r.preprocessing.plan(Shape{r.shape.Channels, p.Height, p.Width})
	if shape != r.shape {
		return nil, fmt.Errorf("images of mixed sizes: this is %d×%d and %s is %d×%d; %s", shape.Height, shape.Width, r.first, r.shape.Height, r.shape.Width, resizeAdvice)
	} else if err != nil {
		return nil, err
	}
	if plan != nil {
		p.Planes = plan.Bytes(p.Planes)
	}
	switch area := shape.Height * shape.Width; {
	case len(p.Planes) == shape.Size():
		return p.Planes, nil
	case p.Grey:
		return bytes.Repeat(p.Planes, 3), nil
	case bytes.Equal(p.Planes[area:], p.Planes[:2*area]): // grey that was saved as colour
		return bytes.Clone(p.Planes[:area]), nil
	}
	return nil, errColour
}
