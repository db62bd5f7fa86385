package hub

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/advgap/advgap/models"
)

type vitConfig struct {
	Depth     int     `json:"num_hidden_layers"`
	Heads     int     `json:"num_attention_heads"`
	Eps       float64 `json:"layer_norm_eps"`
	Channels  int     `json:"num_channels"`
	ImageSize size    `json:"image_size"`
	Names     labels  `json:"id2label"`
	Processor string  `json:"image_processor_type"`
	Weights   string  `json:"transformers_weights"`
}

func (r *Repository) fromTransformers(config settings) error {
	var kind struct { // Other networks give other types to ViT's keys.
		Type       string `json:"model_type"`
		Activation any    `json:"hidden_act"`
	}
	if err := config.decode(&kind); err != nil {
		return err
	}
	if kind.Type != "vit" || kind.Activation != nil && kind.Activation != "gelu" {
		return r.transformersRecipe(fmt.Sprintf("of the networks of transformers advgap builds ViT with GELU, and this is %.60q", kind.Type))
	}
	c := vitConfig{Depth: 12, Heads: 12, Eps: 1e-12, Channels: 3, ImageSize: size{Side: 224}}
	if err := config.decode(&c); err != nil {
		return err
	}
	height, width := c.ImageSize.sides()
	switch {
	case min(c.Channels, height, width) < 1:
		return errors.New("the num_channels and image_size in its config.json are no size")
	case c.Weights != "":
		return r.transformersRecipe("it gives its file of weights a name of its own")
	}
	if err := r.readProcessor(cmp.Or(c.Processor, "ViTImageProcessor"), c.Channels); err != nil {
		return err
	}
	r.Classes = c.Names
	r.Declare = func(s Shapes) (models.Architecture, error) {
		keys := transformers4Keys
		if transformers5Keys.depth(s) > 0 {
			keys = transformers5Keys
		}
		if depth := keys.depth(s); depth > 0 && depth != c.Depth {
			return models.Architecture{}, r.transformersRecipe(fmt.Sprintf("its config.json has %d layers, and its weights %d", c.Depth, depth))
		}
		return transformer{name: "vit", input: []int{c.Channels, height, width}, heads: c.Heads, eps: c.Eps, keys: keys}.declare(s)
	}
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
