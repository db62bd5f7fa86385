package torch

// #include <stdlib.h>
// #include "native.h"
import "C"

import "unsafe"

// A Script is a TorchScript module in evaluation mode. Like a tensor, it lasts
// until the scope that loaded it ends.
type Script struct {
	session *Session
	handle  C.advgap_handle
}

// LoadScript loads a traced or scripted module onto the session's device. Such
// a file is a program, and is to be trusted like one.
func (s *Session) LoadScript(path string) (*Script, error) {
	cPath := C.CString(path)
	defer C.free(unsafe.Pointer(cPath))
	var handle C.advgap_handle
	err := s.Scope(func() error {
		check("TorchScript", C.advgap_script_load(cPath, C.int64_t(s.device.index()), &handle))
		return nil
	})
	if err != nil {
		return nil, err
	}
	script := &Script{session: s, handle: handle}
	s.owned = append(s.owned, script)
	return script, nil
}

// Seed restarts the random numbers of the module, which draws them from the process's generators and not from the session's.
func (m *Script) Seed(seed int) {
	check("TorchScript", C.advgap_seed_default(C.int64_t(m.session.device.index()), C.uint64_t(seed)))
}

// Forward calls the module on a copy of x, which the module may change in place.
func (m *Script) Forward(x *Tensor) *Tensor {
	m.session.checkThread("TorchScript")
	if m.handle == 0 {
		fail("TorchScript", "a module was used after its scope ended")
	}
	m.session.waits++ // as far as anyone can tell
	var handle C.advgap_handle
	check("TorchScript", C.advgap_script_forward(m.handle, x.Clone().handle, &handle))
	return m.session.adopt(handle)
}

func (m *Script) free() {
	C.advgap_script_free(m.handle)
	m.handle = 0
}
