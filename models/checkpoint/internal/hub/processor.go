package hub

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/models"
)

// A processor is an image processor of transformers. It resizes, crops, rescales and normalises, in that order.
type processor struct {
	Resize    bool `json:"do_resize"`
	Crop      bool `json:"do_center_crop"`
	Rescale   bool `json:"do_rescale"`
	Normalize bool `json:"do_normalize"`
	Pad       bool `json:"do_pad"`

	Size      size     `json:"size"`
	Square    bool     `json:"default_to_square"` // whether a Size of one number is a square, or else the short side
	OldSquare bool     `json:"use_square_size"`
	Resample  int      `json:"resample"` // Pillow's number of the filter
	CropSize  size     `json:"crop_size"`
	CropShare float64  `json:"crop_pct"`
	Factor    float64  `json:"rescale_factor"`
	Mean      channels `json:"image_mean"`
	Std       channels `json:"image_std"`
}

// A processorClass is what a class of transformers does with the keys that a file leaves out, and how it resizes.
type processorClass struct {
	defaults string
	resize   func(p processor) data.Preprocessing
}

const (
	commonDefaults = `"do_resize": true, "do_rescale": true, "do_normalize": true, "default_to_square": true, "size": [224, 224],
		"resample": 3, "rescale_factor": 0.00392156862745098, "image_mean": 0.5, "image_std": 0.5`
	shortSideDefaults = `"default_to_square": false, "do_center_crop": true, "crop_size": 224`
	clipDefaults      = shortSideDefaults + `, "size": {"shortest_edge": 224},
		"image_mean": [0.48145466, 0.4578275, 0.40821073], "image_std": [0.26862954, 0.26130258, 0.27577711]`
	mobileNetDefaults = shortSideDefaults + `, "size": {"shortest_edge": 256}, "resample": 2`
)

// Classes that are not here have steps of their own, which the same keys do not show.
var processorClasses = map[string]processorClass{
	"ViT":         {`"resample": 2`, plainResize},
	"DeiT":        {`"size": [256, 256], "do_center_crop": true, "crop_size": 224`, plainResize},
	"Beit":        {`"crop_size": 224`, plainResize},
	"Siglip":      {`"default_to_square": false`, plainResize},
	"CLIP":        {clipDefaults, plainResize},
	"Bit":         {clipDefaults, plainResize},
	"MobileNetV1": {mobileNetDefaults, plainResize},
	"MobileNetV2": {mobileNetDefaults, plainResize},
	"ConvNext":    {`"default_to_square": false, "size": {"shortest_edge": 384}`, convNextResize},
}

func plainResize(p processor) data.Preprocessing {
	if p.Size.Shortest != 0 {
		return data.Preprocessing{ShortSide: p.Size.Shortest}
	}
	height, width := p.Size.sides()
	return data.Preprocessing{Height: height, Width: width}
}

// convNextResize enlarges by 1/crop_pct and crops, but from 384 pixels on it resizes to a square.
func convNextResize(p processor) data.Preprocessing {
	side := p.Size.Shortest
	if side >= 384 {
		return data.Preprocessing{Height: side, Width: side}
	}
	return data.Preprocessing{ShortSide: int(float64(side) / cmp.Or(p.CropShare, 0.875)), CropHeight: side, CropWidth: side}
}

var pillowFilters = map[int]string{2: "bilinear", 3: "bicubic"}

// readProcessor sets the preprocessing and the normalisation. class is the one that serves if the file names none.
func (r *Repository) readProcessor(class string, channels int) error {
	file, err := r.processorSettings()
	if err != nil {
		return err
	}
	var named struct {
		Class    string         `json:"image_processor_type"`
		OldClass string         `json:"feature_extractor_type"`
		Code     map[string]any `json:"auto_map"`
	}
	if err := file.decode(&named); err != nil {
		return err
	}
	class = cmp.Or(named.Class, named.OldClass, class)
	known, ok := processorClasses[classSuffix.ReplaceAllString(class, "")]
	switch {
	case named.Code["AutoImageProcessor"] != nil, named.Code["AutoFeatureExtractor"] != nil:
		return r.transformersRecipe("its image processor is code of its own, which advgap does not run")
	case !ok:
		return r.transformersRecipe(fmt.Sprintf("advgap does not know how its image processor, %.60q, prepares images", class))
	}
	all := settings{file: file.file}
	if err := json.Unmarshal([]byte("{"+commonDefaults+", "+known.defaults+"}"), &all.values); err != nil {
		return err
	}
	maps.Copy(all.values, file.values) // A null takes the default's place too.
	var p processor
	if err := all.decode(&p); err != nil {
		return err
	}
	if r.Preprocessing, ok = p.preprocessing(known); !ok {
		return r.transformersRecipe("it resizes, crops or pads its images in a way that advgap does not")
	}
	if r.Normalization, ok = p.normalization(channels); !ok {
		return fmt.Errorf("its %s lacks the image_mean, image_std or rescale_factor that it asks for", file.file)
	}
	return nil
}

var classSuffix = regexp.MustCompile(`(ImageProcessor(Fast)?|FeatureExtractor)$`)

// processorSettings are a part of processor_config.json, where transformers 5 may put them, or else a file of their own.
func (r *Repository) processorSettings() (settings, error) {
	const own, key = "preprocessor_config.json", "image_processor"
	file, err := r.readSettings("processor_config.json", own)
	switch {
	case err != nil || file.file == own:
		return file, err
	case !file.has(key):
		return r.readSettings(own)
	}
	var nested struct {
		Values map[string]json.RawMessage `json:"image_processor"`
	}
	err = file.decode(&nested)
	return settings{file.file, nested.Values}, err
}

// preprocessing reports false for steps that no data.Preprocessing takes.
func (p processor) preprocessing(class processorClass) (steps data.Preprocessing, ok bool) {
	if p.Size.Side != 0 && !p.Square {
		p.Size = size{Shortest: p.Size.Side}
	}
	if p.Resize {
		steps = class.resize(p)
		steps.Interpolation = pillowFilters[p.Resample]
		if steps.Interpolation == "" || max(steps.ShortSide, min(steps.Height, steps.Width)) < 1 || p.Size.Longest != 0 || p.OldSquare {
			return steps, false
		}
	}
	if height, width := p.CropSize.sides(); p.Crop {
		if min(height, width) < 1 || steps.CropHeight != 0 && (steps.CropHeight != height || steps.CropWidth != width) {
			return steps, false
		}
		steps.CropHeight, steps.CropWidth = height, width
	}
	steps.CropRoundsDown = steps.CropHeight != 0
	pads := p.Resize && (steps.CropHeight > steps.ShortSide+steps.Height || steps.CropWidth > steps.ShortSide+steps.Width)
	return steps, !pads && !p.Pad
}

// normalization is for images in [0,1]. With k for their scale in the processor, (k·x − mean)/std = (x − mean/k)/(std/k).
func (p processor) normalization(n int) (models.Normalization, bool) {
	k := 255.0
	if p.Rescale {
		k *= p.Factor
	}
	if math.Abs(k-1) < 1e-6 {
		k = 1
	}
	if !p.Normalize {
		if k == 1 {
			return models.Normalization{}, true
		}
		p.Mean, p.Std = channels{0}, channels{1}
	}
	over := func(c channels) []float64 {
		values := c.spread(n)
		for i := range values {
			values[i] /= k
		}
		return values
	}
	return models.Normalization{Mean: over(p.Mean), Std: over(p.Std)}, k > 0 && len(p.Mean) > 0 && len(p.Std) > 0
}
