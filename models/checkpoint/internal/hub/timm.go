package hub

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/models"
)

type timmConfig struct {
	Architecture string
	Arguments    map[string]any `json:"model_args"`
	GlobalPool   string         `json:"global_pool"`
	Labels       []string       `json:"label_names"`
	Pretrained   struct {
		Size          []int `json:"input_size"`
		Mean, Std     []float64
		Interpolation string
		CropShare     float64 `json:"crop_pct"`
		CropMode      string  `json:"crop_mode"`
	} `json:"pretrained_cfg"`
}

// Other suffixes, such as _gn or _clip, change what the same keys compute.
var (
	timmResNet = regexp.MustCompile(`^(resnet\d+[cdst]?|wide_resnet\d+_2|resnext\d+d?_\d+x\d+d)$`)
	timmViT    = regexp.MustCompile(`^(?:vit|deit)_(tiny|small|base|large|huge)_patch\d+_\d+$`)

	timmHeads = map[string]int{"tiny": 3, "small": 6, "base": 12, "large": 16, "huge": 16}
)

func (r *Repository) fromTimm(c timmConfig) error {
	p := c.Pretrained
	if len(p.Size) != 3 {
		return errors.New("its config.json has no input_size under pretrained_cfg; save it again with timm")
	}
	vit := timmViT.FindStringSubmatch(c.Architecture)
	switch {
	case len(c.Arguments) > 0:
		return r.timmRecipe("it changes its architecture's arguments")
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
	r.Normalization, r.Classes = models.Normalization{Mean: p.Mean, Std: p.Std}, c.Labels
	scaled := func(side int) int { return int(math.Floor(float64(side) / cmp.Or(p.CropShare, 0.875))) }
	r.Preprocessing = data.Preprocessing{Interpolation: cmp.Or(p.Interpolation, "bicubic"), CropHeight: p.Size[1], CropWidth: p.Size[2]}
	switch mode := cmp.Or(p.CropMode, "center"); {
	case mode == "squash":
		r.Preprocessing.Height, r.Preprocessing.Width = scaled(p.Size[1]), scaled(p.Size[2])
	case mode == "center" && p.Size[1] == p.Size[2]:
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
		`mean, std, size = (model.pretrained_cfg[key] for key in ("mean", "std", "input_size"))`,
		"processor = timm.data.create_transform(**timm.data.resolve_model_data_config(model))",
	}, exportLines...)}
}
