package importer

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/models"
)

// imageSize is a height and a width. The zero value means that they are not known.
type imageSize [2]int

func namesOf(candidates []models.Architecture) []string {
	return lists.Each(candidates, func(a models.Architecture) string { return a.Name })
}

// architectures returns the different functions that the tensors fit: the
// declared one, or the named one, or else those of all the built-in networks.
func (src *source) architectures(arch string, size imageSize) ([]models.Architecture, error) {
	find := func(size imageSize) ([]models.Architecture, error) { return src.builtIn(arch, size) }
	if declared := src.declared(arch); declared != nil {
		find = func(size imageSize) ([]models.Architecture, error) {
			a := *declared
			if size != (imageSize{}) {
				a.Input = []int{a.Input[0], size[0], size[1]}
			}
			if err := a.Validate(); err != nil {
				return nil, err
			}
			if err := src.check(a); err != nil {
				return nil, err
			}
			return []models.Architecture{a}, nil
		}
	}
	found, err := find(size)
	if err != nil && size != (imageSize{}) {
		if usual, _ := find(imageSize{}); usual != nil {
			return nil, fmt.Errorf("the weights do not fit images of %d×%d, but do fit %v; if the model was trained on resized images, give `resize` %d",
				size[0], size[1], usual[0].InputShape(), usual[0].Input[1])
		}
	}
	return found, err
}

// declared returns the architecture that the user or the file spells out, if any.
func (src *source) declared(arch string) *models.Architecture {
	if src.archFile == nil && src.own != nil && (arch == "" || arch == src.own.Architecture.Name) {
		return &src.own.Architecture
	}
	return src.archFile
}

const giveArchFile = "give an architecture file with `arch` FILE.yaml"

func (src *source) builtIn(arch string, size imageSize) ([]models.Architecture, error) {
	nearest, distance := src.nearest(arch)
	if nearest == nil {
		return nil, fmt.Errorf("a state dict does not show all the layers of %s; %s", arch, giveArchFile)
	}
	if arch == "" && distance > len(src.shapes)/2 {
		return nil, errors.New("its keys are those of no built-in network (advgap inspect lists them); " +
			giveArchFile + ", or save the model with torch.export")
	}
	var firstErr error
	for _, input := range src.inputs(nearest[0].skeleton, size) {
		found, err := src.fitAll(nearest, input)
		if found != nil {
			return found, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	if arch == "" && distance > 0 {
		firstErr = fmt.Errorf("it is no built-in network, and for the nearest one %w", firstErr)
	}
	advice := giveArchFile
	if size == (imageSize{}) && distance == 0 {
		advice = "if it takes images of another size give `size`, or else " + advice
	}
	return nil, fmt.Errorf("%w; %s", firstErr, advice)
}

// A variant is a built-in network, with or without its biases and batch norms.
type variant struct {
	spec     models.Spec
	skeleton models.Architecture // narrow, for the sake of its keys and its layers' order
}

// nearest returns the variants whose keys differ least from the file's, and in how many. It leaves out
// Lipschitz networks, whose weights do not show the size of their images or their layers without weights.
func (src *source) nearest(arch string) (nearest []variant, least int) {
	archs := append(models.Names(), src.wideResNets()...)
	if arch != "" {
		archs = []string{arch}
	}
	var variants []variant
	if mlp, ok := src.perceptron(); ok && slices.Contains(archs, "mlp") {
		archs, variants = nil, []variant{{skeleton: mlp}}
	}
	choices := []*bool{nil, new(true), new(false)}
	for _, name := range archs {
		for i := range len(choices) * len(choices) {
			spec := models.Spec{Arch: name, Width: 1.0 / 8, BatchNorm: choices[i/len(choices)], Bias: choices[i%len(choices)]}
			if skeleton, err := spec.Build(data.Shape{Channels: 3, Height: 32, Width: 32}, 2); err == nil && !skeleton.Constrained() {
				variants = append(variants, variant{spec, skeleton})
			}
		}
	}
	least = math.MaxInt
	for _, v := range variants {
		if distance := src.distance(v.skeleton); distance < least {
			nearest, least = []variant{v}, distance
		} else if distance == least {
			nearest = append(nearest, v)
		}
	}
	return nearest, least
}

// distance counts the keys that only one of a and the file has.
func (src *source) distance(a models.Architecture) int {
	distance := len(src.shapes)
	for _, p := range a.Params() {
		if _, ok := src.shapes[bare(p.Key)]; ok {
			distance--
		} else {
			distance++
		}
	}
	return distance
}

// length is one dimension of a layer's weight in the file, or 0.
func (src *source) length(layer string, dim int) int {
	if shape := src.shapes[layer+".weight"]; dim < len(shape) {
		return shape[dim]
	}
	return 0
}

// wideResNets names the wide ResNets of the depth and widening that the file suggests.
func (src *source) wideResNets() (archs []string) {
	for _, form := range [][3]string{
		{"block1.layer.%d.conv1", "", "conv1"}, {"layer1.%d.conv1", "-xiao", "conv1"}, {"layer.0.block.%d.conv_0", "-deepmind", "init_conv"},
	} {
		blocks := 0
		for src.length(fmt.Sprintf(form[0], blocks), 0) > 0 {
			blocks++
		}
		if stem := src.length(form[2], 0); blocks > 0 && stem > 0 {
			widen := (src.length(fmt.Sprintf(form[0], 0), 0) + stem - 1) / stem
			archs = append(archs, fmt.Sprintf("wrn-%d-%d%s", 6*blocks+4, widen, form[1]))
		}
	}
	return archs
}

// perceptron reads a file of nothing but matrices and their biases as linear
// layers, in its own order, with ReLU between.
func (src *source) perceptron() (a models.Architecture, ok bool) {
	a = models.Architecture{Name: "mlp", Layers: models.Sequence{graph.Flatten{}}}
	for _, t := range src.tensors {
		key := bare(t.Key)
		name, isWeight := strings.CutSuffix(key, ".weight")
		switch {
		case isWeight && len(t.Shape) == 2 && t.Shape[0] > 0:
			_, bias := src.shapes[name+".bias"]
			a.Layers = append(a.Layers, graph.Linear{Name: name, Out: t.Shape[0], Bias: bias}, graph.ReLU)
		case !strings.HasSuffix(key, ".bias"):
			return a, false
		}
	}
	a.Layers, a.Input = a.Layers[:len(a.Layers)-1], []int{1, 1, 1}
	return a, a.Validate() == nil
}

// inputs lists the shapes of image to try, the likeliest first.
func (src *source) inputs(skeleton models.Architecture, size imageSize) (shapes []data.Shape) {
	operators := skeleton.Operators()
	in := src.length(operators[0].Name, 1)
	channels, sides := []int{cmp.Or(in, 3)}, []int{32, 64, 96, 224}
	_, isLinear := operators[0].Layer.(graph.Linear)
	switch {
	case isLinear && size != imageSize{}:
		channels = []int{max(in/(size[0]*size[1]), 1)}
	case isLinear:
		channels, sides = []int{3, 1}, []int{int(math.Sqrt(float64(in / 3))), int(math.Sqrt(float64(in)))}
	case in == 1:
		sides = []int{28, 32}
	case src.length(operators[len(operators)-1].Name, 0) == 1000: // ImageNet's classes
		sides = append([]int{224}, sides...)
	}
	for _, c := range channels {
		if size != (imageSize{}) {
			return []data.Shape{{Channels: c, Height: size[0], Width: size[1]}}
		}
		for _, side := range sides {
			shapes = append(shapes, data.Shape{Channels: c, Height: max(side, 1), Width: max(side, 1)})
		}
	}
	return shapes
}

// fitAll returns the different functions among the variants that fit, each under
// the name that needs the least adjusting, or else the shortest list of faults.
func (src *source) fitAll(variants []variant, input data.Shape) (found []models.Architecture, _ error) {
	var invalid, misfit error
	for _, adjust := range []func(variant, data.Shape) (models.Architecture, error){src.asPublished, src.scaled, src.refitted} {
		for _, v := range variants {
			a, err := adjust(v, input)
			if err != nil {
				invalid = cmp.Or(invalid, err)
			} else if err := src.check(a); err != nil {
				if misfit == nil || len(err.Error()) < len(misfit.Error()) {
					misfit = err
				}
			} else if !slices.ContainsFunc(found, func(b models.Architecture) bool { return reflect.DeepEqual(a.Layers, b.Layers) }) {
				found = append(found, a)
			}
		}
	}
	slices.SortFunc(found, func(a, b models.Architecture) int { return strings.Compare(a.Name, b.Name) })
	return found, cmp.Or(misfit, invalid)
}

func (src *source) asPublished(v variant, input data.Shape) (models.Architecture, error) {
	return src.atWidth(v, input, 1)
}

// scaled takes the width from the first layer.
func (src *source) scaled(v variant, input data.Shape) (models.Architecture, error) {
	first := v.skeleton.Params()[0]
	width := v.spec.Width * float64(src.length(strings.TrimSuffix(first.Key, ".weight"), 0)) / float64(first.Shape[0])
	return src.atWidth(v, input, width)
}

func (src *source) atWidth(v variant, input data.Shape, width float64) (models.Architecture, error) {
	if v.spec.Width = width; v.spec.Arch == "" {
		return src.refitted(v, input)
	}
	operators := v.skeleton.Operators()
	return v.spec.Build(input, cmp.Or(src.length(operators[len(operators)-1].Name, 0), 10))
}

// refitted takes the size of every layer from the file.
func (src *source) refitted(v variant, input data.Shape) (models.Architecture, error) {
	a := v.skeleton
	a.Input, a.Layers = []int{input.Channels, input.Height, input.Width}, mapLayers(a.Layers, src.refit)
	return a, a.Validate()
}

func (src *source) refit(layer models.Layer) models.Layer {
	switch l := layer.(type) {
	case graph.Conv:
		l.Out = cmp.Or(src.length(l.Name, 0), l.Out)
		return l
	case graph.Linear:
		l.Out = cmp.Or(src.length(l.Name, 0), l.Out)
		return l
	case models.Sum:
		return src.repad(l)
	}
	return layer
}

// mapLayers returns a copy of a built-in network's layers with f applied to each, inner ones first.
func mapLayers(layers models.Sequence, f func(models.Layer) models.Layer) models.Sequence {
	branch := func(inner models.Sequence) models.Sequence { return mapLayers(inner, f) }
	layers = slices.Clone(layers)
	for i, layer := range layers {
		switch l := layer.(type) {
		case models.Concat:
			layer = models.Concat(lists.Each(l, branch))
		case models.Sum:
			layer = models.Sum(lists.Each(l, branch))
		}
		layers[i] = f(layer)
	}
	return layers
}

// repad makes a shortcut with no weights add as many channels as the block beside it does.
func (src *source) repad(block models.Sum) models.Sum {
	body, shortcut := block[0], block[1]
	if conv, ok := body[0].(graph.Conv); ok && len(shortcut) == 1 {
		if subsample, ok := shortcut[0].(graph.Subsample); ok {
			subsample.PadChannels = max(conv.Out-src.length(conv.Name, 1), 0) / 2
			shortcut[0] = subsample
		}
	}
	return block
}
