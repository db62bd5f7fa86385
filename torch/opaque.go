package torch

// #include "native.h"
// extern char* advgapPullback(uintptr_t, void*, size_t, void*, size_t);
// extern void advgapRelease(uintptr_t);
import "C"

import (
	"runtime/cgo"
	"unsafe"
)

// A Backward is the backward pass of a function that libtorch did not run. Its methods may be called on any thread,
// so they must not use the session.
type Backward interface {
	// Pullback fills input with the gradient by the input, given that by the output. Both hold float32 in row-major
	// order.
	Pullback(output, input []byte) error
	// Release says that no gradient will be asked for any more.
	Release()
}

// Opaque returns output as a function of x, which is differentiated by backward.
func Opaque(x, output *Tensor, backward Backward) *Tensor {
	var handle C.advgap_handle
	check("opaque", C.advgap_opaque(x.live("opaque"), output.live("opaque"),
		C.advgap_pullback(C.advgapPullback), C.advgap_release(C.advgapRelease), C.uintptr_t(cgo.NewHandle(backward)), &handle))
	return x.session.adopt(handle)
}

//export advgapPullback
func advgapPullback(id C.uintptr_t, output unsafe.Pointer, outputBytes C.size_t, input unsafe.Pointer, inputBytes C.size_t) *C.char {
	backward := cgo.Handle(id).Value().(Backward)
	if err := backward.Pullback(unsafe.Slice((*byte)(output), outputBytes),
		unsafe.Slice((*byte)(input), inputBytes)); err != nil {
		return C.CString(err.Error())
	}
	return nil
}

//export advgapRelease
func advgapRelease(id C.uintptr_t) {
	cgo.Handle(id).Value().(Backward).Release()
	cgo.Handle(id).Delete()
}
