package onnx

import (
	"cmp"
	"strconv"

	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/torch"
)

var dtypes = map[int]torch.DType{
	1: torch.Float32, 2: torch.Uint8, 3: torch.Int8, 5: torch.Int16, 6: torch.Int32, 7: torch.Int64,
	9: torch.Bool, 10: torch.Float16, 11: torch.Float64, 16: torch.BFloat16,
}

func dtypeOf(code int) torch.DType {
	dtype, known := dtypes[code]
	require(known, "it uses ONNX's type %d, which advgap does not compute in; export the model in float32", code)
	return dtype
}

func isReal(dtype torch.DType) bool { return typeOf(dtype).IsReal() }

// readTensor returns a stored tensor as a constant.
func (r *reader) readTensor(tensor message) *value {
	name := tensor.text(tensorName)
	raw := tensorfile.Raw{DType: dtypeOf(tensor.int(tensorType)), Shape: tensor.ints(tensorDims)}
	checkShape(raw.Shape)
	size := number.Product(raw.Shape) * raw.DType.Size()
	switch raw.Bytes = tensor.bytes(tensorRaw); {
	case isExternal(tensor):
		raw.Bytes = r.readExternal(tensor, size)
	case raw.Bytes != nil:
	case raw.DType == torch.Float32:
		raw.Bytes = tensor.reals(tensorFloats)
	case raw.DType == torch.Float64:
		raw.Bytes = tensor.reals(tensorDoubles)
	case raw.DType == torch.Int64:
		raw.Bytes = littleEndian(tensor.ints(tensorInt64s), 8)
	default:
		raw.Bytes = littleEndian(tensor.ints(tensorInt32s), raw.DType.Size())
	}
	require(len(raw.Bytes) == size, "it is damaged: the tensor %.80q of shape %v has %d bytes, not %d",
		name, raw.Shape, len(raw.Bytes), size)
	r.charge(raw.Shape, raw.DType)
	return constant(name, raw)
}

func isExternal(tensor message) bool { return tensor.int(tensorDataLocation) == 1 }

func externalEntry(tensor message, key string) (text string) {
	for _, entry := range tensor.list(tensorExternalData) {
		if entry.text(entryKey) == key {
			text = entry.text(entryValue)
		}
	}
	return text
}

// externalFiles has a key for each file that the tensors of a graph lie in.
func externalFiles(graph message) map[string][]byte {
	files := map[string][]byte{}
	add := func(tensor message) {
		if isExternal(tensor) {
			files[externalEntry(tensor, "location")] = nil
		}
	}
	for _, tensor := range graph.list(graphInitializers) {
		add(tensor)
	}
	for _, n := range graph.list(graphNodes) {
		for _, attribute := range n.list(nodeAttributes) {
			add(attribute.child(attributeTensor))
		}
	}
	return files
}

func (r *reader) readExternal(tensor message, size int) []byte {
	name, location := tensor.text(tensorName), externalEntry(tensor, "location")
	content, listed := r.external[location]
	require(listed, "its tensor %.80q lies in a branch, and in a file of its own; save the weights in one file", name)
	if content == nil {
		var err error
		if content, err = r.External(location); err != nil {
			panic(refusal{err})
		}
		r.external[location], r.allowance = content, r.allowance+16*float64(len(content))
	}
	offset, err := strconv.Atoi(cmp.Or(externalEntry(tensor, "offset"), "0"))
	length := cmp.Or(externalEntry(tensor, "length"), strconv.Itoa(size))
	require(err == nil && offset >= 0 && offset <= len(content)-size && length == strconv.Itoa(size),
		"its tensor %.80q does not fit in %.120q, which is cut short or is another model's", name, location)
	return content[offset:][:size]
}

// charge counts a constant against the limit, before its memory is taken.
func (r *reader) charge(shape []int, dtype torch.DType) {
	r.allowance -= number.Volume(shape) * float64(dtype.Size())
	require(r.allowance >= 0, "its constants are over the limit of 16 times its size, and %d MiB more", spareBytes>>20)
}
