package hub

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/models"
)

// A field that is left out takes the default of ViTConfig or ViTImageProcessor.
type transformersConfig struct {
	ModelType  string            `json:"model_type"`
	Heads      int               `json:"num_attention_heads"`
	Eps        float64           `json:"layer_norm_eps"`
	Activation any               `json:"hidden_act"`
	Channels   int               `json:"num_channels"`
	ImageSize  json.RawMessage   `json:"image_size"`
	Names      map[string]string `json:"id2label"`
}

type processorConfig struct {
	Resize    bool `json:"do_resize"`
	Rescale   bool `json:"do_rescale"`
	Normalize bool `json:"do_normalize"`
	Crop      bool `json:"do_center_crop"`

	Size     sides
	CropSize sides     `json:"crop_size"`
	Resample int       // Pillow's number of the filter
	Factor   float64   `json:"rescale_factor"`
	Mean     []float64 `json:"image_mean"`
	Std      []float64 `json:"image_std"`
}

// sides is a height and a width, or 0 and 0 if it is written in another way.
type sides [2]int

func (s *sides) UnmarshalJSON(text []byte) error {
	var named struct{ Height, Width int }
	if side, err := strconv.Atoi(string(text)); err == nil {
		*s = sides{side, side}
	} else if json.Unmarshal(text, &named) == nil {
		*s = sides{named.Height, named.Width}
	} else {
		return json.Unmarshal(text, (*[2]int)(s))
	}
	return nil
}

var pillowFilters = map[int]string{2: "bilinear", 3: "bicubic"}

func (r *Repository) fromTransformers(c transformersConfig) error {
	if c.ModelType != "vit" || c.Activation != nil && c.Activation != "gelu" {
		return r.transformersRecipe(fmt.Sprintf("of the networks of transformers advgap builds ViT with GELU, and this is %.60q", c.ModelType))
	}
	size, half := sides{224, 224}, func() []float64 { return []float64{0.5, 0.5, 0.5} }
	p := processorConfig{Resize: true, Rescale: true, Normalize: true, Size: size, Resample: 2, Factor: 1.0 / 255, Mean: half(), Std: half()}
	if err := r.readJSON(processorFile, &p); err != nil {
		return err
	}
	if c.ImageSize != nil && json.Unmarshal(c.ImageSize, &size) != nil {
		return errors.New("the image_size in its config.json is no size")
	}
	if !p.Rescale || math.Abs(255*p.Factor-1) > 1e-6 || p.Resize && (p.Size[0] == 0 || pillowFilters[p.Resample] == "") {
		return r.transformersRecipe("it scales or resizes its images in a way that advgap does not")
	}
	if p.Normalize {
		r.Normalization = models.Normalization{Mean: p.Mean, Std: p.Std}
	}
	if p.Resize {
		r.Preprocessing = data.Preprocessing{Height: p.Size[0], Width: p.Size[1], Interpolation: pillowFilters[p.Resample]}
	}
	if p.Crop {
		r.Preprocessing.CropHeight, r.Preprocessing.CropWidth = p.CropSize[0], p.CropSize[1]
	}
	for i := range len(c.Names) {
		r.Classes = append(r.Classes, c.Names[strconv.Itoa(i)])
	}
	input := []int{cmp.Or(c.Channels, 3), size[0], size[1]}
	r.Declare = transformer{name: "vit", input: input, heads: cmp.Or(c.Heads, 12), eps: cmp.Or(c.Eps, 1e-12), keys: transformersKeys}.declare
	return nil
}

// Some processors ignore their image_mean, or scale twice, so the recipe measures what they make of black and white.
func (r *Repository) transformersRecipe(reason string) error {
	source := quote(r.name)
	if isRemote(r.name) {
		id, revision, _ := strings.Cut(strings.TrimPrefix(r.name, prefix), "@")
		source = quote(id) + ", revision=" + quote(cmp.Or(revision, "main"))
	}
	return Unsupported{reason, append([]string{
		"import PIL.Image, torch, torchvision.transforms.v2, transformers",
		fmt.Sprintf("model = transformers.AutoModelForImageClassification.from_pretrained(%s)", source),
		"model.register_forward_hook(lambda module, images, output: output.logits)",
		fmt.Sprintf("processor = transformers.AutoImageProcessor.from_pretrained(%s)", source),
		`bgr = getattr(processor, "do_flip_channel_order", False)`,
		"model.register_forward_pre_hook(lambda module, images: images[0].flip(1) if bgr else None)",
		`black, white = processor([PIL.Image.new("RGB", (512, 512), c) for c in ("black", "white")], return_tensors="pt").pixel_values`,
		"span = (white - black).amax((1, 2))", // A crop may pad with black.
		"mean, std, size = (-black[:, 0, 0] / span).tolist(), (1 / span).tolist(), black.shape",
	}, exportLines...)}
}
