// Package tensorfile reads and writes safetensors files.
package tensorfile

import (
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/nlpodyssey/safetensors"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/torch"
)

var dtypes = map[safetensors.DType]torch.DType{
	safetensors.BOOL: torch.Bool, safetensors.U8: torch.Uint8, safetensors.I8: torch.Int8,
	safetensors.I16: torch.Int16, safetensors.I32: torch.Int32, safetensors.I64: torch.Int64,
	safetensors.F16: torch.Float16, safetensors.BF16: torch.BFloat16,
	safetensors.F32: torch.Float32, safetensors.F64: torch.Float64,
}

// A Raw is a tensor in host memory, row-major and little-endian.
type Raw struct {
	DType torch.DType
	Shape []int
	Bytes []byte
}

// Upload copies the tensor to the session's device.
func (r Raw) Upload(s *torch.Session) *torch.Tensor { return s.FromBytes(r.Bytes, r.DType, r.Shape...) }

// Sniff reports whether content begins as a safetensors file does: with the
// length of its header, and then that JSON object.
func Sniff(content []byte) bool {
	return len(content) > 8 && string(content[4:9]) == "\x00\x00\x00\x00{"
}

// Parse returns a file's tensors, which share content's memory, and its metadata.
func Parse(content []byte) (tensors map[string]Raw, metadata map[string]string, err error) {
	_, header, err := safetensors.ReadMetadata(content)
	if err != nil {
		return nil, nil, broken(err)
	}
	file, err := safetensors.Deserialize(content)
	if err != nil {
		return nil, nil, broken(err)
	}
	tensors = map[string]Raw{}
	for _, named := range file.Tensors() {
		view := named.TensorView
		dtype, ok := dtypes[view.DType()]
		if !ok {
			return nil, nil, fmt.Errorf("tensor %q has the unsupported type %v", named.Name, view.DType())
		}
		if slices.ContainsFunc(view.Shape(), func(length uint64) bool { return length > math.MaxInt32 }) {
			return nil, nil, fmt.Errorf("tensor %q has the impossible shape %v", named.Name, view.Shape())
		}
		tensors[named.Name] = Raw{DType: dtype, Shape: number.Convert[int](view.Shape()), Bytes: view.Data()}
	}
	return tensors, header.Metadata(), nil
}

func broken(err error) error {
	return fmt.Errorf("cut short or corrupt: not a whole safetensors file (%.200s); download or save it again", err.Error())
}

// Write stores tensors at path, whole or not at all.
func Write(path string, tensors map[string]*torch.Tensor, metadata map[string]string) error {
	views := map[string]view{}
	for name, t := range tensors {
		views[name] = view{t}
	}
	return atomicfile.Write(path, func(w io.Writer) error { return safetensors.SerializeToWriter(views, metadata, w) })
}

// view copies a tensor from the device only as it is written.
type view struct{ *torch.Tensor }

func (v view) Shape() []uint64 { return number.Convert[uint64](v.Tensor.Shape()) }
func (v view) Data() []byte    { return v.Bytes() }
func (v view) DataLen() uint64 { return uint64(v.Numel() * v.Tensor.DType().Size()) }

func (v view) DType() (stored safetensors.DType) {
	for candidate, dtype := range dtypes {
		if dtype == v.Tensor.DType() {
			stored = candidate
		}
	}
	return stored
}
