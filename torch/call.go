package torch

// #include <stdlib.h>
// #include "native.h"
import "C"

import (
	"math"
	"slices"
	"strings"
	"sync"
	"unsafe"
)

var operators sync.Map // name → C.advgap_handle

func findOperator(name string) C.advgap_handle {
	if op, ok := operators.Load(name); ok {
		return op.(C.advgap_handle)
	}
	base, overload, _ := strings.Cut(name, ".")
	if !strings.Contains(base, "::") {
		base = "aten::" + base
	}
	cBase, cOverload := C.CString(base), C.CString(overload)
	defer C.free(unsafe.Pointer(cBase))
	defer C.free(unsafe.Pointer(cOverload))
	var op C.advgap_handle
	check(name, C.advgap_find(cBase, cOverload, &op))
	operators.Store(name, op)
	return op
}

// Call runs any of libtorch's operators by its schema name, such as
// "cumsum", "sum.dim_IntList" or "mkldnn::_linear_pointwise", and returns its
// results. Arguments go in the schema's order, and trailing ones may be left to
// their defaults. Each is nil, a *Tensor, int, float64, bool, string, DType or
// Device, or a slice of int, float64, bool or *Tensor.
func (s *Session) Call(name string, args ...any) []*Tensor {
	s.checkThread(name)
	words := s.words[:0]
	for _, arg := range args {
		words = s.encode(words, name, arg)
	}
	s.words = words
	s.calls++
	if slices.Contains(waitingOperators, name) {
		s.waits++
	}
	var out struct {
		handles [C.ADVGAP_MAX_RESULTS]C.advgap_handle
		count   C.int64_t
	}
	check(name, C.advgap_call(findOperator(name), (*C.int64_t)(unsafe.SliceData(words)), C.int64_t(len(words)), &out.handles[0], &out.count))
	results := make([]*Tensor, out.count)
	for i := range results {
		if out.handles[i] != 0 {
			results[i] = s.adopt(out.handles[i])
		}
	}
	return results
}

var argumentNames sync.Map // operator → []string

// CallNamed is [Session.Call] with the arguments by name. Any that has a default may be
// left out, and a device is the session's. It refuses an operator that changes an argument.
func (s *Session) CallNamed(name string, named map[string]any) []*Tensor {
	known, ok := argumentNames.Load(name)
	if !ok {
		text := C.advgap_arguments(findOperator(name))
		if text == nil {
			fail(name, "it changes one of its arguments")
		}
		known = strings.Fields(C.GoString(text))
		C.free(unsafe.Pointer(text))
		argumentNames.Store(name, known)
	}
	args, used := make([]any, len(known.([]string))), 0
	for i, key := range known.([]string) {
		if value, given := named[key]; given {
			args[i], used = value, used+1
		} else {
			args[i] = leftOut{}
		}
		if key == "device" {
			args[i] = s.device
		}
	}
	if used < len(named) {
		fail(name, "this libtorch has only the arguments %v for it; take a later one", known)
	}
	return s.Call(name, args...)
}

// leftOut stands for an argument's default in a call.
type leftOut struct{}

// generator stands for the session's random number generator in a call.
type generator struct{}

func (s *Session) encode(words []int64, op string, arg any) []int64 {
	switch v := arg.(type) {
	case nil:
		return append(words, C.ADVGAP_NONE)
	case *Tensor:
		if v == nil {
			return append(words, C.ADVGAP_NONE)
		}
		return append(words, C.ADVGAP_TENSOR, int64(v.live(op)))
	case int:
		return append(words, C.ADVGAP_INT, int64(v))
	case DType:
		return append(words, C.ADVGAP_INT, int64(v))
	case float64:
		return append(words, C.ADVGAP_FLOAT, int64(math.Float64bits(v)))
	case bool:
		return append(words, C.ADVGAP_BOOL, boolWord(v))
	case Device:
		return append(words, C.ADVGAP_DEVICE, v.index())
	case generator:
		return append(words, C.ADVGAP_GENERATOR, int64(s.generator))
	case string:
		return appendList(words, C.ADVGAP_STRING, []byte(v), func(b byte) int64 { return int64(b) })
	case []int:
		return appendList(words, C.ADVGAP_INTS, v, func(n int) int64 { return int64(n) })
	case []bool:
		return appendList(words, C.ADVGAP_BOOLS, v, boolWord)
	case []*Tensor:
		return appendList(words, C.ADVGAP_TENSORS, v, func(t *Tensor) int64 {
			if t == nil {
				return 0
			}
			return int64(t.live(op))
		})
	case []float64:
		return appendList(words, C.ADVGAP_FLOATS, v, func(f float64) int64 { return int64(math.Float64bits(f)) })
	case leftOut:
		return append(words, C.ADVGAP_DEFAULT)
	}
	fail(op, "an argument of type %T cannot be passed", arg)
	return nil
}

func appendList[T any](words []int64, tag int64, list []T, word func(T) int64) []int64 {
	words = append(words, tag, int64(len(list)))
	for _, item := range list {
		words = append(words, word(item))
	}
	return words
}

func boolWord(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// ops calls an operator whose first argument is t.
func (t *Tensor) ops(name string, args ...any) []*Tensor {
	t.live(name)
	return t.session.Call(name, append([]any{t}, args...)...)
}

func (t *Tensor) op(name string, args ...any) *Tensor { return t.ops(name, args...)[0] }
