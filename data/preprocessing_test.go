package data

import (
	"encoding/json"
	"errors"
	"os"
	"testing"

	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/testkit"
)

func TestPreprocessingEqualsTorchvision(t *testing.T) {
	content, err := os.ReadFile("testdata/preprocessing.json")
	var cases []struct {
		File, Pixels  []byte
		Preprocessing Preprocessing
		Shape         Shape
	}
	testkit.OK(t, errors.Join(err, json.Unmarshal(content, &cases)))
	same(t, "cases", len(cases), 7)
	for _, c := range cases {
		folder, opts := tree{"a/1.png": c.File, "b/": {}}.folder(t), Options{Preprocessing: c.Preprocessing}
		want := &Images{Shape: c.Shape, Pixels: c.Pixels, Labels: []int{0}}
		same(t, c.Preprocessing.String(), open(t, folder, opts).Test, want)

		im := open(t, folder, Options{}).Test
		arrays := saved(t, array("x", im.Pixels, 1, 3, im.Shape.Height, im.Shape.Width), array("y", []int64{0}, 1))
		same(t, "an array", open(t, arrays.folder(t), opts).Test, want)
	}
}

func TestOptionsChangeAModelsPreprocessing(t *testing.T) {
	own := Preprocessing{ShortSide: 235, Interpolation: "bicubic", CropHeight: 224, CropWidth: 224}
	for want, opts := range map[string]Options{
		"taken as they are":            {},
		"resized to 32×32 (bilinear)":  {Resize: 32},
		"cropped to the centre 8×8":    {Resizing: Resizing{Crop: 8}},
		"resized to 224×224 (bicubic)": {Resize: 224, Preprocessing: own},
		"resized to a short side of 256 (bilinear) and cropped to the centre 224×224": {Resize: 256, Resizing: Resizing{Crop: 224}},
		"resized to a short side of 235 (bicubic) and cropped to the centre 224×224":  {Preprocessing: own},
		"resized to a short side of 235 (bilinear) and cropped to the centre 200×200": {Preprocessing: own, Resizing: Resizing{200, "Bilinear"}},
	} {
		p, err := opts.preprocessing()
		testkit.OK(t, err)
		same(t, "what is done", p.String(), want)
	}
	for want, opts := range map[string]Options{
		"smaller than their crop": {Resize: 8, Resizing: Resizing{Crop: 9}},
		"28×28 is smaller than":   {Resizing: Resizing{Crop: 29}},
		"has no effect":           {Resizing: Resizing{Interpolation: "bicubic"}},
		"bicubic":                 {Resize: 8, Resizing: Resizing{Interpolation: "lanczos"}},
		"or a height and a width": {Preprocessing: Preprocessing{Height: 8}},
	} {
		_, err := Open(t.Context(), datasets.Sample, opts)
		testkit.Refused(t, err, want)
	}
}
