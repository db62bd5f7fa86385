package torch

// DType is the type of a tensor's elements.
type DType int

// The values are libtorch's own.
const (
	Uint8    DType = 0
	Int8     DType = 1
	Int16    DType = 2
	Int32    DType = 3
	Int64    DType = 4
	Float16  DType = 5
	Float32  DType = 6
	Float64  DType = 7
	Bool     DType = 11
	BFloat16 DType = 15
)

var dtypes = map[DType]struct {
	name string
	size int
}{
	Uint8: {"uint8", 1}, Int8: {"int8", 1}, Int16: {"int16", 2}, Int32: {"int32", 4}, Int64: {"int64", 8},
	Float16: {"float16", 2}, Float32: {"float32", 4}, Float64: {"float64", 8},
	Bool: {"bool", 1}, BFloat16: {"bfloat16", 2},
}

func (d DType) String() string { return dtypes[d].name }

// Size is the number of bytes in one element.
func (d DType) Size() int { return dtypes[d].size }

// Element is a Go type that a tensor can be made from and read into.
type Element interface {
	uint8 | int | int64 | float32 | float64 | bool
}

func dtypeOf[T Element]() DType {
	switch any(*new(T)).(type) {
	case uint8:
		return Uint8
	case float32:
		return Float32
	case float64:
		return Float64
	case bool:
		return Bool
	default:
		return Int64
	}
}
