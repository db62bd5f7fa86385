package torchfile

import (
	"errors"
	"fmt"
	"slices"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/pickle"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/torch"
)

const (
	maxDims     = 8
	maxElements = 1 << 40 // so that no sum of products below overflows
)

var storageTypes = map[string]torch.DType{
	"FloatStorage": torch.Float32, "DoubleStorage": torch.Float64, "HalfStorage": torch.Float16,
	"BFloat16Storage": torch.BFloat16, "LongStorage": torch.Int64, "IntStorage": torch.Int32,
	"ShortStorage": torch.Int16, "CharStorage": torch.Int8, "ByteStorage": torch.Uint8, "BoolStorage": torch.Bool,
}

// otherWidths lets the reader step over storages that no weight of ours can have.
var otherWidths = map[string]int{"ComplexFloatStorage": 8, "ComplexDoubleStorage": 16, "QInt32Storage": 4}

// A storage is a run of elements that tensors are views of.
type storage struct {
	kind        string
	width, size int // in bytes: of an element, and as declared
	bytes       []byte
}

// A window is a storage from some element on.
type window struct {
	*storage
	offset int
}

type storages map[string]*storage

// resolve takes ("storage", type, key, device, elements[, view]) or, from a
// legacy file, ("module", class, file, source).
func (all storages) resolve(id any) (any, error) {
	fields := pickle.Items(id)
	if len(fields) > 1 && fields[0] == "module" {
		return fields[1], nil
	}
	class, _ := at(fields, 1).(pickle.Class)
	key, named := at(fields, 2).(string)
	elements, counted := natural(at(fields, 4))
	if !named || !counted {
		return nil, errors.New("corrupt: a storage has no name, or an impossible length")
	}
	if all[key] == nil {
		width := max(otherWidths[class.Name], 1)
		if dtype, ok := storageTypes[class.Name]; ok {
			width = dtype.Size()
		}
		all[key] = &storage{kind: class.Name, width: width, size: width * elements}
	}
	offset, _ := natural(at(pickle.Items(at(fields, 5)), 1))
	return window{all[key], offset}, nil
}

func at(items []any, i int) any {
	if i < len(items) {
		return items[i]
	}
	return nil
}

func natural(value any) (int, bool) {
	n, ok := value.(int)
	if !ok || n < 0 || n > maxElements {
		return 0, false
	}
	return n, true
}

func naturals(value any) ([]int, bool) {
	items := pickle.Items(value)
	if len(items) > maxDims {
		return nil, false
	}
	numbers := make([]int, len(items))
	for i, item := range items {
		var ok bool
		if numbers[i], ok = natural(item); !ok {
			return nil, false
		}
	}
	return numbers, true
}

// A Tensor is an entry of a state dict, checked to lie within its storage.
type Tensor struct {
	Key   string
	DType torch.DType
	Shape []int

	strides []int  // in elements; nil if row-major
	bytes   []byte // from its first element on
	negated bool   // whether PyTorch's lazy negation is still to be applied

	// Derive, if set, computes a weight of this shape that the file stores as several tensors.
	Derive func(*torch.Session) *torch.Tensor
}

// Float32 returns the tensor on the device, in float32.
func (t Tensor) Float32(s *torch.Session) *torch.Tensor {
	return s.Compute(func() *torch.Tensor {
		if t.Derive != nil {
			return t.Derive(s)
		}
		return t.Raw().Upload(s).To(torch.Float32)
	})
}

// FromRaw is the inverse of [Tensor.Raw].
func FromRaw(key string, raw tensorfile.Raw) Tensor {
	return Tensor{Key: key, DType: raw.DType, Shape: raw.Shape, bytes: raw.Bytes}
}

// rebuildArgs returns the arguments that PyTorch would make a tensor of, looking
// through parameters and subclasses, and whether value is any kind of tensor.
func rebuildArgs(value any) (args []any, isTensor bool) {
	for range 4 {
		object, ok := value.(*pickle.Object)
		if !ok {
			break
		}
		switch object.Name {
		case "_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_tensor_v3":
			return object.Args, true
		case "_rebuild_from_type", "_rebuild_from_type_v2":
			return pickle.Items(at(object.Args, 2)), true
		case "_rebuild_sparse_tensor", "_rebuild_qtensor", "_rebuild_meta_tensor_no_storage":
			return nil, true
		case "_rebuild_parameter", "_rebuild_parameter_with_state", "Parameter":
			value = at(object.Args, 0)
		default:
			return nil, false
		}
	}
	return nil, false
}

// newTensor takes (storage, offset, shape, strides, ...).
func newTensor(key string, args []any) (Tensor, error) {
	source, stored := at(args, 0).(window)
	if !stored {
		return Tensor{}, fmt.Errorf("tensor %s is sparse, quantised or without values; save plain floating-point weights", key)
	}
	dtype, known := storageTypes[source.kind]
	if !known {
		return Tensor{}, fmt.Errorf("tensor %s has an unsupported type (%.40s); save it as float32", key, source.kind)
	}
	offset, okOffset := natural(at(args, 1))
	shape, okShape := naturals(at(args, 2))
	strides, okStrides := naturals(at(args, 3))
	if !okOffset || !okShape || !okStrides || len(shape) != len(strides) {
		return Tensor{}, fmt.Errorf("corrupt: tensor %s has an impossible shape, stride or offset", key)
	}
	t := Tensor{Key: key, DType: dtype, Shape: shape}
	for _, flags := range args[min(len(args), 6):] {
		t.negated = t.negated || lookUp(flags, "neg") == true
	}
	if t.negated && !t.IsFloat() {
		return Tensor{}, fmt.Errorf("tensor %s is of whole numbers and lazily negated; save tensor.resolve_neg()", key)
	}
	return t.Over(source.bytes, source.offset+offset, strides)
}

// Over returns the tensor as a view of a storage. The offset and the strides are in elements.
func (t Tensor) Over(storage []byte, offset int, strides []int) (Tensor, error) {
	if len(strides) != len(t.Shape) || slices.Min(slices.Concat(strides, t.Shape, []int{offset})) < 0 {
		return Tensor{}, fmt.Errorf("corrupt: tensor %s has an impossible shape, stride or offset", t.Key)
	}
	if slices.Contains(t.Shape, 0) {
		return t, nil
	}
	last := float64(offset)
	for i, length := range t.Shape {
		last += float64(length-1) * float64(strides[i])
	}
	if last >= float64(len(storage)/t.DType.Size()) {
		return Tensor{}, fmt.Errorf("corrupt: tensor %s of shape %v reaches past the end of its storage", t.Key, t.Shape)
	}
	t.bytes = storage[offset*t.DType.Size():]
	if !slices.Equal(strides, rowMajor(t.Shape)) {
		t.strides = strides
	}
	return t, nil
}

func rowMajor(shape []int) []int {
	strides, step := make([]int, len(shape)), 1
	for i, length := range slices.Backward(shape) {
		strides[i], step = step, step*length
	}
	return strides
}

// size is the number of bytes in row-major form, in a type that cannot overflow.
func (t Tensor) size() float64 { return float64(t.DType.Size()) * number.Volume(t.Shape) }

// Raw returns the elements in row-major order, copying only if they are not.
func (t Tensor) Raw() tensorfile.Raw {
	raw, size := tensorfile.Raw{DType: t.DType, Shape: t.Shape}, int(t.size())
	if t.strides == nil {
		raw.Bytes = t.bytes[:size]
	} else {
		raw.Bytes = t.gather(make([]byte, 0, size), 0, 0)
	}
	if t.negated {
		raw.Bytes = slices.Clone(raw.Bytes)
		for last := t.DType.Size() - 1; last < size; last += t.DType.Size() {
			raw.Bytes[last] ^= 0x80 // Every floating-point type has its sign in its top bit.
		}
	}
	return raw
}

// IsFloat reports whether the elements are floating-point numbers.
func (t Tensor) IsFloat() bool {
	return slices.Contains([]torch.DType{torch.Float16, torch.BFloat16, torch.Float32, torch.Float64}, t.DType)
}

func (t Tensor) gather(out []byte, dim, offset int) []byte {
	if width := t.DType.Size(); dim == len(t.Shape) {
		return append(out, t.bytes[offset*width:][:width]...)
	}
	for i := range t.Shape[dim] {
		out = t.gather(out, dim+1, offset+i*t.strides[dim])
	}
	return out
}

// Floats returns the elements of a float32 or float64 tensor, and otherwise nil.
func (t Tensor) Floats() []float64 {
	switch t.DType {
	case torch.Float64:
		return number.Decode[float64](t.Raw().Bytes)
	case torch.Float32:
		return lists.Each(number.Decode[float32](t.Raw().Bytes), number.Widen)
	}
	return nil
}
