package data

import (
	"cmp"
	"fmt"
	"image"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/data/internal/resample"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
)

const resizeAdvice = "give `resize` N, or in a study the key data.resize"

// Preprocessing resizes each image and then crops its centre, as torchvision's
// Resize and CenterCrop do with a PIL image. The zero value does neither.
type Preprocessing struct {
	// ShortSide is what the shorter side becomes. The longer keeps its ratio to it, rounded down.
	ShortSide int `json:"short_side,omitempty"`
	// Height and Width are what the sides become, in place of a ShortSide.
	Height int `json:"height,omitempty"`
	Width  int `json:"width,omitempty"`
	// Interpolation is "bilinear" or "bicubic", both antialiased. "" is bilinear.
	Interpolation string `json:"interpolation,omitempty"`
	CropHeight    int    `json:"crop_height,omitempty"`
	CropWidth     int    `json:"crop_width,omitempty"`
	// CropRoundsDown rounds the crop's corner down, as transformers does. torchvision rounds half to even.
	CropRoundsDown bool `json:"crop_rounds_down,omitempty"`
}

// Resizing holds the settings that go with a Resize.
type Resizing struct {
	// Crop keeps the centre Crop×Crop. Resize is then of the short side, and keeps the aspect ratio.
	Crop int `json:"crop,omitempty" read:"positive"`
	// Interpolation is as in [Preprocessing].
	Interpolation string `json:"interpolation,omitempty"`
}

var kernels = map[string]resample.Kernel{"bilinear": resample.Bilinear, "bicubic": resample.Bicubic}

// preprocessing is the model's own, as the other options change it.
func (o Options) preprocessing() (p Preprocessing, err error) {
	switch p = o.Preprocessing; {
	case o.Resize != 0 && o.Crop != 0:
		p = Preprocessing{ShortSide: o.Resize}
	case o.Resize != 0:
		p = Preprocessing{Height: o.Resize, Width: o.Resize}
	}
	p.CropHeight, p.CropWidth = cmp.Or(o.Crop, p.CropHeight), cmp.Or(o.Crop, p.CropWidth)
	if p.resizes() {
		name := cmp.Or(o.Interpolation, o.Preprocessing.Interpolation, "bilinear")
		p.Interpolation, err = names.Find("interpolation", name, slices.Sorted(maps.Keys(kernels)))
	} else if o.Interpolation != "" {
		err = fault.Newf("`interpolation` has no effect, as nothing is resized; give `resize` too")
	}
	return p, cmp.Or(err, p.check())
}

func (p Preprocessing) resizes() bool { return p.ShortSide != 0 || p.Height != 0 }

func (p Preprocessing) check() error {
	sizes := []int{p.ShortSide, p.Height, p.Width, p.CropHeight, p.CropWidth}
	if i := slices.IndexFunc(sizes, func(n int) bool { return n < 0 || n > maxSide }); i >= 0 {
		return fault.Newf("cannot resize or crop to %d; the size must be from 1 to %d", sizes[i], maxSide)
	}
	switch {
	case (p.Height == 0) != (p.Width == 0) || (p.CropHeight == 0) != (p.CropWidth == 0) || p.ShortSide != 0 && p.Height != 0:
		return fault.Newf("preprocessing takes a short side, or a height and a width; and both sides of a crop, or neither")
	case p.resizes() && (p.CropHeight > p.ShortSide+p.Height || p.CropWidth > p.ShortSide+p.Width):
		return fault.Newf("images that are %v would be smaller than their crop; give a `resize` of at least the `crop`", p)
	}
	return nil
}

// String says what is done to an image, as in "resized to 32×32 (bilinear)".
func (p Preprocessing) String() string {
	var steps []string
	if how := cmp.Or(p.Interpolation, "bilinear"); p.ShortSide != 0 {
		steps = append(steps, fmt.Sprintf("resized to a short side of %d (%s)", p.ShortSide, how))
	} else if p.Height != 0 {
		steps = append(steps, fmt.Sprintf("resized to %d×%d (%s)", p.Height, p.Width, how))
	}
	if p.CropHeight != 0 {
		steps = append(steps, fmt.Sprintf("cropped to the centre %d×%d", p.CropHeight, p.CropWidth))
	}
	return cmp.Or(strings.Join(steps, " and "), "taken as they are")
}

// plan returns the shape that an image gets, and how; no plan is needed if it stays as it is.
func (p Preprocessing) plan(from Shape) (Shape, *resample.Plan, error) {
	stored := image.Pt(from.Width, from.Height)
	size := image.Pt(cmp.Or(p.Width, stored.X), cmp.Or(p.Height, stored.Y))
	if p.ShortSide != 0 {
		size = stored.Mul(p.ShortSide).Div(min(stored.X, stored.Y))
	}
	crop := image.Pt(cmp.Or(p.CropWidth, size.X), cmp.Or(p.CropHeight, size.Y))
	to := Shape{from.Channels, crop.Y, crop.X}
	switch {
	case crop.X > size.X || crop.Y > size.Y:
		return to, nil, fmt.Errorf("%d×%d is smaller than the crop, %d×%d; %s", size.Y, size.X, crop.Y, crop.X, resizeAdvice)
	case max(crop.X, crop.Y) > maxSide:
		return to, nil, fmt.Errorf("images of %v are past the limit of %d pixels a side; %s", to, maxSide, resizeAdvice)
	case size == stored && crop == stored:
		return to, nil, nil
	}
	half := func(n int) int { return int(math.RoundToEven(float64(n) / 2)) } // as Python rounds
	if p.CropRoundsDown {
		half = func(n int) int { return n / 2 }
	}
	corner := image.Pt(half(size.X-crop.X), half(size.Y-crop.Y))
	kernel := kernels[cmp.Or(p.Interpolation, "bilinear")]
	return to, new(resample.NewPlan(kernel, stored, size, image.Rectangle{corner, corner.Add(crop)})), nil
}

// apply returns images that are preprocessed as they are read.
func (p Preprocessing) apply(im *Images) (*Images, error) {
	shape, plan, err := p.plan(im.Shape)
	if plan == nil {
		return im, err
	}
	like := *im
	like.Shape = shape
	return Stream(&like, im.HasFloats(), func(i int) ([]uint8, []float32, error) {
		pixels, floats, err := im.image(i, false)
		switch {
		case err != nil:
			return nil, nil, err
		case floats != nil:
			return nil, plan.Floats(floats), nil
		}
		return plan.Bytes(pixels), nil, nil
	}).withCache(), nil
}
