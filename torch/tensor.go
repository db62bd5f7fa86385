package torch

// #include "native.h"
import "C"

import (
	"unsafe"

	"github.com/advgap/advgap/internal/number"
)

// A Tensor is a reference to one of libtorch's tensors, valid until the scope
// that made it ends. Methods follow PyTorch's of the same name.
type Tensor struct {
	session *Session
	handle  C.advgap_handle // zero once freed, and in an empty slot
	freed   bool
}

func (s *Session) adopt(handle C.advgap_handle) *Tensor {
	t := &Tensor{session: s, handle: handle}
	s.owned = append(s.owned, t)
	return t
}

func (t *Tensor) free() {
	C.advgap_free(t.handle)
	t.handle, t.freed = 0, true
}

// live returns the handle of a tensor that may be used.
func (t *Tensor) live(op string) C.advgap_handle {
	switch {
	case t == nil:
		fail(op, "a tensor is nil")
	case t.freed:
		fail(op, "a tensor was used after its scope ended")
	case t.handle == 0:
		fail(op, "a slot was used before it was set")
	}
	t.session.checkThread(op)
	return t.handle
}

// Session is the session that t belongs to.
func (t *Tensor) Session() *Session {
	t.live("session")
	return t.session
}

// Slot returns a reference of the current scope with no value yet, for an inner
// scope to [Tensor.Set].
func (s *Session) Slot() *Tensor {
	s.checkThread("slot")
	return s.adopt(0)
}

// Set makes t refer to value for the rest of t's own scope, and lets go of what
// it held. Nothing is copied. It is how a loop's state outlives each step's scope.
func (t *Tensor) Set(value *Tensor) {
	if t == nil || t.freed {
		t.live("set")
	}
	t.session.checkThread("set")
	shared := C.advgap_share(value.live("set"))
	C.advgap_free(t.handle)
	t.handle = shared
}

// Ref returns a second reference to t's value, in the current scope, that can be
// [Tensor.Set] without changing t.
func (t *Tensor) Ref() *Tensor {
	handle := C.advgap_share(t.live("ref"))
	return t.session.adopt(handle)
}

func (t *Tensor) layout() (layout C.advgap_layout) {
	check("describe", C.advgap_describe(t.live("describe"), &layout))
	return layout
}

// DType is the type of t's elements.
func (t *Tensor) DType() DType { return DType(t.layout().dtype) }

// Shape is the length of each dimension.
func (t *Tensor) Shape() []int {
	layout := t.layout()
	shape := make([]int, layout.dims)
	for i := range shape {
		shape[i] = int(layout.shape[i])
	}
	return shape
}

// Len is the length of the first dimension: the number of images in a batch.
func (t *Tensor) Len() int { return int(t.layout().shape[0]) }

// Numel is the number of elements.
func (t *Tensor) Numel() int { return number.Product(t.Shape()) }

// FromBytes copies little-endian elements, in row-major order, to the device.
func (s *Session) FromBytes(bytes []byte, dtype DType, shape ...int) *Tensor {
	s.checkThread("new")
	if len(shape) > C.ADVGAP_MAX_DIMS || dtype.Size() == 0 || len(bytes) != number.Product(shape)*dtype.Size() {
		fail("new", "%d bytes do not make a %v tensor of shape %v", len(bytes), dtype, shape)
	}
	layout := C.advgap_layout{dtype: C.int64_t(dtype), dims: C.int64_t(len(shape))}
	for i, length := range shape {
		layout.shape[i] = C.int64_t(length)
	}
	s.waits++
	return s.Compute(func() *Tensor {
		var handle C.advgap_handle
		check("new", C.advgap_from_bytes(unsafe.Pointer(unsafe.SliceData(bytes)), &layout, &handle))
		return s.adopt(handle).op("to.device", s.device, dtype)
	})
}

// New copies values to the device. With no shape, the result is a vector.
func New[T Element](s *Session, values []T, shape ...int) *Tensor {
	if len(shape) == 0 {
		shape = []int{len(values)}
	}
	dtype := dtypeOf[T]()
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*dtype.Size())
	return s.FromBytes(bytes, dtype, shape...)
}

// Bytes copies t's elements from the device, as [Session.FromBytes] takes them.
func (t *Tensor) Bytes() []byte {
	bytes := make([]byte, t.Numel()*t.DType().Size())
	t.session.waits++
	check("read", C.advgap_to_bytes(t.live("read"), unsafe.Pointer(unsafe.SliceData(bytes))))
	return bytes
}

// Values copies t's elements from the device in row-major order, converted to T.
func Values[T Element](t *Tensor) []T {
	values := make([]T, t.Numel())
	t.session.waits++
	t.session.Do(func() {
		check("read", C.advgap_to_bytes(t.To(dtypeOf[T]()).handle, unsafe.Pointer(unsafe.SliceData(values))))
	})
	return values
}

// Item reads a tensor of one element from the device.
func (t *Tensor) Item() float64 {
	if n := t.Numel(); n != 1 {
		fail("item", "the tensor has %d elements, not one", n)
	}
	return Values[float64](t)[0]
}
