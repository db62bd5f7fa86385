// Package torch runs libtorch's operators from Go.
//
// All tensor work happens inside [Run], on one locked OS thread. A tensor
// belongs to the scope in which it was made and is freed when that scope ends;
// [Session.Compute] and [Tensor.Set] carry a value out. Operators return no
// errors: a failure unwinds to the nearest [Session.Scope] or [Run], which
// returns it.
//
// There is no gradient mode. Only what is computed from a [Tensor.Variable] is
// recorded, and [Grad] returns gradients without storing them anywhere.
package torch

// #cgo CFLAGS: -I${SRCDIR}/internal/native
// #include <stdlib.h>
// #include "native.h"
import "C"

import (
	"fmt"
	"runtime"
	"strings"
	"unsafe"
)

// Error is the failure of an operator, or a misuse of a tensor.
type Error struct {
	Op      string
	Message string
	cause   error
}

func (e *Error) Error() string { return e.Op + ": " + e.Message }

func (e *Error) Unwrap() error { return e.cause }

// Check unwinds to the nearest [Session.Scope] if err is not nil, as a failed operator does.
func Check(op string, err error) {
	if err != nil {
		panic(&Error{op, err.Error(), err})
	}
}

func fail(op, format string, args ...any) {
	panic(&Error{Op: op, Message: fmt.Sprintf(format, args...)})
}

func check(op string, message *C.char) {
	if message != nil {
		defer C.free(unsafe.Pointer(message))
		fail(op, "%s", strings.TrimSpace(C.GoString(message)))
	}
}

// A Session is one thread's use of one device: its scopes and its random
// numbers. It is valid only inside the function given to [Run], and only on
// that goroutine.
type Session struct {
	device    Device
	thread    C.advgap_handle
	generator C.advgap_handle
	owned     []resource // oldest first; a scope owns those added since it began
	words     []int64    // reused for every call's arguments
	waits     int
	calls     int // of operators
}

type resource interface{ free() }

// Run calls f with a new session on device, seeded with 0, and frees its
// tensors afterwards.
func Run(device Device, f func(*Session) error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	s := &Session{device: device, thread: C.advgap_thread()}
	defer func() {
		C.advgap_generator_free(s.generator)
		s.thread = 0
	}()
	return s.Scope(func() error {
		if device.cuda { // The settings are cuDNN's and the whole process's, so a session on the CPU leaves them alone.
			check("configure", C.advgap_configure(C.int(boolWord(device.options.Deterministic))))
		}
		var generator C.advgap_handle
		check("open "+device.String(), C.advgap_generator(C.int64_t(device.index()), &generator))
		s.generator = generator
		s.Seed(0)
		return f(s)
	})
}

// Device is where the session's tensors live.
func (s *Session) Device() Device { return s.device }

// Scope calls f and frees the tensors made in it. It returns f's error, or the
// [*Error] of an operator that failed.
func (s *Session) Scope(f func() error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *Error:
			err = cause
		default:
			panic(cause)
		}
	}()
	s.Do(func() { err = f() })
	return err
}

// Do calls f and frees the tensors made in it. An operator's failure unwinds
// further, to the nearest [Session.Scope].
func (s *Session) Do(f func()) {
	s.checkThread("scope")
	start := len(s.owned)
	defer func() {
		for _, r := range s.owned[start:] {
			r.free()
		}
		clear(s.owned[start:])
		s.owned = s.owned[:start]
	}()
	f()
}

// Compute is [Session.Do] that keeps f's result for the caller's scope.
func (s *Session) Compute(f func() *Tensor) *Tensor {
	result := s.Slot()
	s.Do(func() { result.Set(f()) })
	return result
}

func (s *Session) checkThread(op string) {
	if s.thread != C.advgap_thread() {
		fail(op, "the session has ended, or belongs to another goroutine")
	}
}

// Seed restarts the session's random numbers. Equal keys give equal numbers;
// further keys, such as an epoch, give unrelated streams of one seed.
func (s *Session) Seed(keys ...int) {
	s.checkThread("seed")
	var state uint64
	for _, key := range keys { // SplitMix64, since the CPU generator reads only 32 bits
		state += uint64(key) + 0x9e3779b97f4a7c15
		state = (state ^ state>>30) * 0xbf58476d1ce4e5b9
		state = (state ^ state>>27) * 0x94d049bb133111eb
		state ^= state >> 31
	}
	check("seed", C.advgap_seed(s.generator, C.uint64_t(state)))
}

// DrawSeed draws a seed for another generator.
func (s *Session) DrawSeed() (seed int) {
	s.Do(func() { seed = int(s.RandInt(1<<31, 1).Item()) })
	return seed
}
