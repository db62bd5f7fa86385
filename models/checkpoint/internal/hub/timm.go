package hub

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/models"
)

type timmConfig struct {
	Architecture string         `json:"architecture"`
	Arguments    map[string]any `json:"model_args"`
	GlobalPool   string         `json:"global_pool"`
	Labels       labels         `json:"label_names"`
	Pretrained   pretrained     `json:"pretrained_cfg"`
}

// pretrained is timm's PretrainedCfg.
type pretrained struct {
	Size          []int    `json:"input_size"`
	Mean          channels `json:"mean"`
	Std           channels `json:"std"`
	Interpolation string   `json:"interpolation"`
	CropShare     float64  `json:"crop_pct"`
	CropMode      string   `json:"crop_mode"`
	LabelOffset   int      `json:"label_offset"`
	Labels        labels   `json:"label_names"`
	OldLabels     labels   `json:"labels"`
}

// readTimm fills in what a config leaves out, as timm's resolve_data_config does.
func readTimm(config settings) (c timmConfig, err error) {
	p := &c.Pretrained
	if err = config.decode(&c); err == nil && !config.has("pretrained_cfg") { // An older config is flat.
		err = config.decode(p)
	}
	p.Size, p.Labels = firstGiven(p.Size, []int{3, 224, 224}), firstGiven(c.Labels, p.OldLabels, p.Labels)
	p.Mean, p.Std = firstGiven(p.Mean, imageNetMean), firstGiven(p.Std, imageNetStd)
	p.Interpolation, p.CropShare, p.CropMode = cmp.Or(p.Interpolation, "bicubic"), cmp.Or(p.CropShare, 0.875), cmp.Or(p.CropMode, "center")
	if err == nil && (len(p.Size) != 3 || slices.Min(p.Size) < 1) {
		err = errors.New("the input_size in its config.json is not channels, height and width")
	}
	return c, err
}

func firstGiven[S ~[]E, E any](lists ...S) S {
	for _, list := range lists {
		if len(list) > 0 {
			return list
		}
	}
	return nil
}

var imageNetMean, imageNetStd = channels{0.485, 0.456, 0.406}, channels{0.229, 0.224, 0.225}

// Other suffixes, such as _gn or _clip, change what the same keys compute.
var (
	timmResNet = regexp.MustCompile(`^(resnet\d+[cdst]?|wide_resnet\d+_2|resnext\d+d?_\d+x\d+d)$`)
	timmViT    = regexp.MustCompile(`^(?:vit|deit)_(tiny|small|base|large|huge)_patch\d+_\d+$`)

	timmHeads = map[string]int{"tiny": 3, "small": 6, "base": 12, "large": 16, "huge": 16}
)

func (r *Repository) fromTimm(config settings) error {
	c, err := readTimm(config)
	if err != nil {
		return err
	}
	p := c.Pretrained
	vit := timmViT.FindStringSubmatch(c.Architecture)
	switch {
	case len(c.Arguments) > 0:
		return r.timmRecipe("it changes its architecture's arguments")
	case p.LabelOffset != 0:
		return r.timmRecipe("it leaves out its first classes")
	case timmResNet.MatchString(c.Architecture) && cmp.Or(c.GlobalPool, "avg") == "avg":
		r.Declare = func(s Shapes) (models.Architecture, error) {
			if poolsOddSide(p.Size, s) {
				return models.Architecture{}, r.timmRecipe("its shortcuts pool an odd number of pixels, which advgap's own ResNets do not")
			}
			return resNet(c.Architecture, p.Size, s), nil
		}
	case vit != nil && cmp.Or(c.GlobalPool, "token") == "token":
		r.Declare = transformer{name: c.Architecture, input: p.Size, heads: timmHeads[vit[1]], eps: 1e-6, keys: timmKeys}.declare
	default:
		return r.timmRecipe(fmt.Sprintf("of timm's networks advgap builds the plain ResNets and ViTs, and this is %.60q", c.Architecture))
	}
	r.Normalization, r.Classes = models.Normalization{Mean: p.Mean.spread(p.Size[0]), Std: p.Std.spread(p.Size[0])}, p.Labels
	scaled := func(side int) int { return int(math.Floor(float64(side) / p.CropShare)) }
	r.Preprocessing = data.Preprocessing{Interpolation: p.Interpolation, CropHeight: p.Size[1], CropWidth: p.Size[2]}
	switch {
	case p.CropMode == "squash":
		r.Preprocessing.Height, r.Preprocessing.Width = scaled(p.Size[1]), scaled(p.Size[2])
	case p.CropMode == "center" && p.Size[1] == p.Size[2]:
		r.Preprocessing.ShortSide = scaled(p.Size[1])
	default:
		return r.timmRecipe("it crops its images in a way that advgap does not")
	}
	return nil
}

func (r *Repository) timmRecipe(reason string) error {
	source := "local-dir:" + r.name
	if isRemote(r.name) {
		source = "hf-hub:" + strings.TrimPrefix(r.name, prefix) // timm also writes a revision after an @.
	}
	return Unsupported{reason, append([]string{
		"import timm, torch, torchvision.transforms.v2",
		fmt.Sprintf("model = timm.create_model(%s, pretrained=True)", quote(source)),
		"config = timm.data.resolve_model_data_config(model)",
		`mean, std, size = (config[key] for key in ("mean", "std", "input_size"))`,
		"processor = timm.data.create_transform(**config)",
	}, exportLines...)}
}
