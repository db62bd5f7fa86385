package onnx

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models/internal/program"
	"github.com/advgap/advgap/torch"
)

const maxChannels = 4 // of an input whose layout is told from its shape

// addImages adds the first step, and makes the file's input a view of it. An open batch size becomes 1, since a program
// runs on any. It reports whether it took side for want of a size.
func (r *reader) addImages(model message, side int) (guessed bool) {
	name, dtype, dims := r.input(model.child(modelGraph))
	batch, own := []int{1}, dims
	if len(dims) > 1 {
		dims[0] = max(dims[0], 1)
		batch, own = dims[:1], dims[1:]
	}
	var image []int // C, H, W
	if long := lists.Where(own, func(length int) bool { return length != 1 }); len(long) == 1 && long[0] > 0 {
		image = r.unflatten(long[0], name, model.text(modelProducer))
	} else {
		require(len(own) == 2 || len(own) == 3, "it takes %.80q of shape %v, where 0 is any size; export a model "+
			"that takes N×C×H×W or N×H×W×C images, or a row of a fixed length for each", name, dims)
		r.ChannelsLast = len(own) == 3 && r.isChannelsLast(own, name)
		if image = append(ones(3-len(own)), own...); r.ChannelsLast {
			image = []int{own[2], own[0], own[1]}
		}
		r.AnySize, guessed = slices.Contains(image, 0), slices.Contains(image[1:], 0) && r.Input.Height == 0
		image = []int{
			cmp.Or(image[0], r.Input.Channels, 3),
			cmp.Or(image[1], r.Input.Height, side), cmp.Or(image[2], r.Input.Width, side),
		}
		if copy(own, image[3-len(own):]); r.ChannelsLast {
			copy(own, []int{image[1], image[2], image[0]})
		}
	}
	x := &value{shape: slices.Concat(batch, image), dtype: torch.Float32}
	checkShape(x.shape)
	x.ref = r.Program.Add(program.Step{Op: program.Input, Shape: x.shape})
	if r.ChannelsLast {
		x = permuted(x, []int{0, 2, 3, 1})
	}
	r.values[name] = r.cast(x.reshaped(dims...), dtype)
	return guessed
}

// input returns a graph's one input, with 0 for each open size. Older files list their weights among the inputs.
func (r *reader) input(graph message) (name string, dtype torch.DType, dims []int) {
	inputs := lists.Where(graph.list(graphInputs), func(info message) bool {
		_, stored := r.initializers[info.text(infoName)]
		return !stored
	})
	if len(inputs) > 1 { // tf2onnx lists the statistics of Keras's Normalization, though no node reads them.
		read := map[string]bool{}
		for _, n := range r.nodes {
			for _, name := range n.inputs {
				read[name] = true
			}
		}
		inputs = lists.Where(inputs, func(info message) bool { return read[info.text(infoName)] })
	}
	require(len(inputs) == 1, "it has %d inputs (%s); export a model that takes only images, with its weights",
		len(inputs), listed(inputs))
	name = inputs[0].text(infoName)
	code, dims := declared(inputs[0])
	dtype = dtypeOf(code)
	require(isReal(dtype), "it takes %.80q in %v; export a model that takes its images as floats", name, dtype)
	checkShape(dims)
	return name, dtype, dims
}

// declared returns the type and the shape that a file gives for an input or an output.
func declared(info message) (code int, dims []int) {
	tensor := info.child(infoType).child(typeTensor)
	length := func(dim message) int { return max(dim.int(dimValue), 0) }
	return tensor.int(typeElement), lists.Each(tensor.child(typeShape).list(shapeDims), length)
}

// isChannelsLast tells an image's layout from its three sizes or, where they allow both, from how it is used.
func (r *reader) isChannelsLast(image []int, name string) bool {
	few := func(length int) bool { return length > 0 && length <= maxChannels }
	if few(image[0]) != few(image[2]) {
		return few(image[2])
	}
	last, _ := r.layoutInUse(name)
	return last
}

// layoutInUse follows the input to the first node that shows its layout: a convolution, or a change of layout.
func (r *reader) layoutInUse(name string) (channelsLast, found bool) {
	follows := map[string]bool{name: true}
	for _, n := range r.nodes {
		if n.operator == "Shape" || !slices.ContainsFunc(n.inputs, func(in string) bool { return follows[in] }) {
			continue
		}
		switch n.operator {
		case "Conv", "MaxPool", "AveragePool":
			return false, true
		case "Gemm", "MatMul":
			return false, false
		case "Transpose":
			order := lastOr(n.encoded.list(nodeAttributes), nil).ints(attributeInts)
			channelsLast = slices.Equal(order, []int{0, 3, 1, 2})
			return channelsLast, channelsLast
		}
		follows[lastOr(n.outputs, name)] = true
	}
	return false, false
}

// unflatten returns the image that a row of values stands for: the data's if that fits, or else a square one.
func (r *reader) unflatten(length int, name, producer string) (image []int) {
	r.AnySize, image = true, []int{1, 1, length}
	for _, channels := range []int{1, 3} {
		if side := int(math.Sqrt(float64(length / channels))); channels*side*side == length {
			image = []int{channels, side, side}
		}
	}
	if area := r.Input.Height * r.Input.Width; area > 0 && length%area == 0 {
		if channels := length / area; channels == cmp.Or(r.Input.Channels, channels) && channels <= maxChannels {
			image = []int{channels, r.Input.Height, r.Input.Width}
		}
	}
	if image[0] == 1 || number.Product(image[1:]) == 1 {
		return image
	}
	var found bool
	if r.ChannelsLast, found = r.layoutInUse(name); !found {
		r.ChannelsLast = strings.Contains(producer, "tf2onnx") || strings.Contains(producer, "keras")
		order := map[bool]string{false: "C, H, W order, as in PyTorch", true: "H, W, C order, as in TensorFlow"}
		r.note("it takes rows of %d values, and is given %v images in %s; check its clean accuracy",
			length, data.Shape{Channels: image[0], Height: image[1], Width: image[2]}, order[r.ChannelsLast])
	}
	return image
}

func (r *reader) note(format string, args ...any) {
	r.Program.Notes = append(r.Program.Notes, fmt.Sprintf(format, args...))
}

// liftNormalization finds the normalisation. One on the scale of 255, as Keras's Rescaling is, shows that the file
// takes pixels from 0 to 255. Images in [0,1] would be all but black to it.
func (r *reader) liftNormalization() {
	const white = 255
	floats := func(key string) []float64 { return r.stored[key].tensor.Floats() }
	r.Mean, r.Std = r.Program.LiftNormalization(floats, white)
	if r.InputScale = 1; r.Mean == nil || max(slices.Max(r.Mean), slices.Min(r.Std)) <= program.MaxShift {
		return
	}
	for c := range r.Mean {
		r.Mean[c], r.Std[c] = r.Mean[c]/white, r.Std[c]/white
	}
	r.InputScale = white
	r.note("its normalisation is for pixels from 0 to 255, so it is given the images times 255; budgets stay in [0,1]")
}
